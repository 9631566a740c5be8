"""Stable Diffusion 2.1's architecture, pulled from a hub and served, against diffusers itself."""

import base64
import io
import json

import PIL.Image
import pytest

from tests.support.backends.pipelines import (
    as_published_in_2022,
    painted_by_diffusers,
    tiny_pipeline,
)
from tests.support.images import base64_of, file_of, quarters
from tests.support.models.hub import listening_hub
from tests.support.server.process import error_of, serving, wait_until

pytestmark = pytest.mark.reference

REPO = "tiny/stable-diffusion-2-1"
GENERATIONS, EXO = "/v1/images/generations", "/v1/image/generations"
PROMPT = "a harbour at dusk"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return as_published_in_2022(tiny_pipeline(tmp_path_factory.mktemp("pipeline"), "sd-2.1"))


@pytest.fixture(scope="module")
def server(folder, tmp_path_factory):
    files = (file for file in folder.rglob("*") if file.is_file())
    with listening_hub() as hub:
        hub.publish(REPO, {str(file.relative_to(folder)): file.read_bytes() for file in files})
        flags = "--model", REPO, "--threads", 1
        with serving(tmp_path_factory.mktemp("served"), *flags, variables=hub.variables) as server:
            yield server


@pytest.fixture
def expected(folder):
    """As a PNG file."""
    return lambda seed, **arguments: file_of(
        painted_by_diffusers(folder, seed, variant="fp16", prompt=PROMPT, **arguments)
    )


def test_one_copy_of_the_weights_is_downloaded(server):
    [snapshot] = (server.folder / "hub").glob("*/snapshots/*")
    weights = [file for file in snapshot.rglob("*") if file.suffix in (".safetensors", ".bin")]
    assert sorted(str(file.relative_to(snapshot)) for file in weights) == [
        "text_encoder/model.fp16.safetensors",
        "unet/diffusion_pytorch_model.fp16.safetensors",
        "vae/diffusion_pytorch_model.fp16.safetensors",
    ]


def test_text_to_image_with_the_models_own_defaults(server, expected):
    [image] = server.openai.images.generate(prompt=PROMPT).data
    assert server.http.get(image.url).content == expected(image.seed)


def test_text_to_image_with_every_field(server, expected):
    fields = {"seed": 0, "steps": 3, "guidance": 4.5, "negative_prompt": "fog"}
    reply = server.openai.images.generate(prompt=PROMPT, n=2, size="96x64", extra_body=fields)
    first, second = (base64.b64decode(image.b64_json) for image in reply.data)
    same = {"num_inference_steps": 3, "guidance_scale": 4.5, "negative_prompt": "fog"}
    assert first == expected(0, width=96, height=64, **same)
    assert second == expected(1, width=96, height=64, **same) != first
    assert reply.warnings == []


def test_image_to_image_on_both_routes(server, expected):
    start, fields = quarters((96, 64)), {"seed": 5, "steps": 10, "strength": 0.4}
    wanted = expected(5, image=start, num_inference_steps=10, strength=0.4)
    reply = server.openai.images.edit(image=file_of(start), prompt=PROMPT, extra_body=fields)
    assert base64.b64decode(reply.data[0].b64_json) == wanted

    body = {"model": REPO, "prompt": PROMPT, "image_url": base64_of(start), **fields}
    *steps, last = map(json.loads, server.http.post(EXO, json=body).text.splitlines())
    steps = [line["progress"] for line in steps if line["total"]]
    assert list(dict.fromkeys(steps)) == [f"Step {done} of 4" for done in range(5)]
    assert server.http.get(last["images"][0]["url"]).content == wanted


@pytest.mark.parametrize(("size", "result"), [("auto", (72, 96)), ("64x128", (64, 128))])
def test_a_turned_photo_of_any_size_is_edited_upright(server, size, result):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    photo = file_of(quarters((101, 75)), "JPEG", exif=exif)
    reply = server.openai.images.edit(image=photo, prompt="a", size=size, extra_body={"steps": 2})
    assert PIL.Image.open(io.BytesIO(base64.b64decode(reply.data[0].b64_json))).size == result


def test_a_long_prompt_is_refused_or_cut_with_a_warning(server):
    body = {"prompt": "a " * 80, "steps": 1}
    error = error_of(server.http.post(GENERATIONS, json=body))
    assert (error["param"], error["code"]) == ("prompt", "context_length_exceeded")
    reply = server.http.post(GENERATIONS, json=body | {"truncate": True}).json()
    assert reply["warnings"] == ["prompt was cut from 82 tokens to 77."]
    assert "a a a" not in server.log


@pytest.mark.parametrize(
    ("field", "body"),
    [
        ("size", {"size": "100x64"}),
        ("negative_prompt", {"negative_prompt": "fog", "guidance": 1}),
        ("negative_prompt", {"negative_prompt": "fog " * 30}),
        ("strength", {"image_url": base64_of(quarters()), "strength": 0.1, "steps": 4}),
    ],
)
def test_what_would_be_ignored_is_refused(server, field, body):
    assert error_of(server.http.post(EXO, json={"prompt": "a"} | body))["param"] == field


def test_leaving_stops_the_steps_and_leaves_no_trace_in_the_next_image(server, expected):
    # Left alone, this would take far longer than the test waits.
    body = {"prompt": "a", "steps": 200, "n": 10, "size": "512x512"}
    with server.http.stream("POST", EXO, json=body) as response:
        lines = map(json.loads, response.iter_lines())
        assert next(line for line in lines if line["step"])["total"] == 2000
        assert server.metric("ingle_running") == 1
    wait_until(lambda: server.metric("ingle_running") == 0)
    [image] = server.openai.images.generate(prompt=PROMPT, extra_body={"steps": 2}).data
    assert base64.b64decode(image.b64_json) == expected(image.seed, num_inference_steps=2)
