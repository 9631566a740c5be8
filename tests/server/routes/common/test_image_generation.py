"""The routes that make images, on the scripted painter."""

import base64
import io
import json
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import openai
import PIL.Image
import pytest

from tests.support.server.process import error_of, serving, user, wait_until
from tests.support.worker.scripted_generator import colour_of, scripted_pipeline
from tests.support.worker.scripted_worker import scripted_model

GENERATIONS, EDITS, EXO = "/v1/images/generations", "/v1/images/edits", "/v1/image/generations"
KEY = "none"  # what the tests' SDK client sends


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("painting")
    flags = (
        *("--model", scripted_pipeline(folder / "pipeline"), "--api-key", KEY),
        *("--alias", f"talker={scripted_model(folder / 'talker.gguf')}"),
        *("--allow-image-urls", "127.0.0.1"),
    )
    with serving(folder, *flags, scripted=True) as server:
        server.http.headers["x-api-key"] = KEY
        yield server


def file_of(colour, size=(80, 64), kind="png"):
    file = io.BytesIO()
    PIL.Image.new("RGB", size, colour).save(file, kind)
    return file.getvalue()


def opened(content):
    return PIL.Image.open(
        io.BytesIO(base64.b64decode(content) if isinstance(content, str) else content)
    )


def stored(server):
    return set((server.folder / "home" / "images").glob("*"))


def lines_of(response):
    assert response.status_code == 200, response.text
    return [json.loads(line) for line in response.text.splitlines()]


def test_the_sdk_gets_each_image_as_a_url_and_as_base64(server):
    reply = server.openai.images.generate(prompt="warn", n=2, size="96x64", extra_body={"seed": 7})
    assert (reply.size, reply.warnings) == ("96x64", ["The prompt asked for a warning."])
    for seed, entry in zip((7, 8), reply.data, strict=True):
        fetched = server.http.get(entry.url)
        assert fetched.headers["content-type"] == "image/png"
        assert fetched.content == base64.b64decode(entry.b64_json)
        assert (entry.seed, opened(fetched.content).getpixel((0, 0))) == (seed, colour_of(seed))


def test_base64_alone_stores_nothing(server):
    before = stored(server)
    reply = server.openai.images.generate(
        prompt="a", response_format="b64_json", output_format="webp"
    )
    assert (reply.data[0].url, opened(reply.data[0].b64_json).format) == (None, "WEBP")
    assert stored(server) == before


def test_a_stored_image_needs_the_key(server):
    url = server.openai.images.generate(prompt="a", response_format="url").data[0].url
    error_of(server.http.get(url, headers={"x-api-key": "other"}), 401)
    assert error_of(server.http.get(f"/images/{'0' * 32}.png"), 404)["code"] == "image_not_found"


def test_a_player_may_ask_for_a_part_of_a_file(server):
    [image] = server.openai.images.generate(prompt="a").data
    whole = base64.b64decode(image.b64_json)

    def part(asked):
        response = server.http.get(image.url, headers={"range": f"bytes={asked}"})
        return response.status_code, response.headers.get("content-range"), response.content

    assert part("0-1") == (206, f"bytes 0-1/{len(whole)}", whole[:2])
    assert part("9-") == (206, f"bytes 9-{len(whole) - 1}/{len(whole)}", whole[9:])
    assert part("5-2") == part("0-1,4-5") == (200, None, whole)


@pytest.mark.parametrize("wrap", [lambda file: file, lambda file: [file]])
def test_the_sdk_edits_a_file(server, wrap):
    # Its bytes are commas, more than a JSON body may have.
    file = ("in.bmp", file_of((44, 44, 44), (700, 600), "bmp"))
    extra = {"seed": 3, "strength": 0.5, "truncate": True}
    reply = server.openai.images.edit(image=wrap(file), prompt="1984", n=2, extra_body=extra)
    assert [entry.seed for entry in reply.data] == [3, 4]
    assert opened(reply.data[0].b64_json).getcolors() == [(700 * 600, (44, 44, 44))]


def test_the_sdk_reads_streams(server):
    made = list(server.openai.images.generate(prompt="a", n=2, stream=True))
    assert [event.type for event in made] == ["image_generation.completed"] * 2
    [edited] = server.openai.images.edit(image=file_of("red"), prompt="a", stream=True)
    assert (edited.type, opened(edited.b64_json).size) == ("image_edit.completed", (80, 64))
    with pytest.raises(openai.APIError, match="says to fail"):
        list(server.openai.images.generate(prompt="fail", stream=True))


def test_exo_gets_a_line_for_each_step_of_all_images(server):
    *steps, last = lines_of(server.http.post(EXO, json={"prompt": "a", "steps": 2, "n": 2}))
    assert steps == [{"progress": f"Step {n} of 4", "step": n, "total": 4} for n in range(5)]
    assert (len(last["images"]), last["warnings"]) == (2, [])
    image = last["images"][1]
    assert opened(server.http.get(image["url"]).content).getpixel((0, 0)) == colour_of(
        image["seed"]
    )
    assert "fail" in lines_of(server.http.post(EXO, json={"prompt": "fail"}))[-1]["detail"]


def test_an_input_may_be_base64_or_on_an_allowed_host(server):
    class Host(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(file_of("blue"))

    body = {"prompt": "a", "image_url": base64.b64encode(file_of("red")).decode()}
    url = lines_of(server.http.post(EXO, json=body))[-1]["images"][0]["url"]
    assert opened(server.http.get(url).content).getpixel((0, 0)) == (255, 0, 0)
    with HTTPServer(("127.0.0.1", 0), Host) as host:

        def edit(name):
            images = [{"image_url": f"http://{name}:{host.server_port}/a.png"}]
            return server.http.post(EDITS, json={"prompt": "a", "images": images})

        assert "--allow-image-urls" in error_of(edit("localhost"))["message"]
        Thread(target=host.handle_request, daemon=True).start()
        reply = edit("127.0.0.1").json()
    assert opened(reply["data"][0]["b64_json"]).getpixel((0, 0)) == (0, 0, 255)


@pytest.mark.parametrize(
    ("path", "field", "value"),
    [
        (GENERATIONS, "prompt", ""),
        (GENERATIONS, "size", "4096x512"),
        (GENERATIONS, "size", "large"),
        (GENERATIONS, "steps", 201),
        (GENERATIONS, "n", 11),
        (GENERATIONS, "seed", -1),
        (GENERATIONS, "guidance", 51),
        (GENERATIONS, "strength", 0.5),
        (GENERATIONS, "quality", "hd"),
        (GENERATIONS, "style", "vivid"),
        (GENERATIONS, "background", "transparent"),
        (GENERATIONS, "partial_images", 2),
        (GENERATIONS, "output_compression", 50),
        (GENERATIONS, "model", "talker"),
        (EDITS, "image", None),
        (EXO, "image_url", "bm8gaW1hZ2U="),
    ],
)
def test_a_refusal_names_its_field(server, path, field, value):
    assert error_of(server.http.post(path, json={"prompt": "a", field: value}))["param"] == field


@pytest.mark.parametrize(
    ("field", "files", "data"),
    [
        ("mask", ["image", "mask"], {}),
        ("image", ["image[]", "image[]"], {}),
        ("n", ["image"], {"n": "two"}),
        ("strength", ["image"], {"strength": "NaN"}),
        ("prompt", ["image", "prompt"], {}),
    ],
)
def test_a_refusal_of_a_form_names_its_field(server, field, files, data):
    parts = [(name, file_of("red")) for name in files]
    response = server.http.post(EDITS, files=parts, data={"prompt": "a"} | data)
    assert error_of(response)["param"] == field


@pytest.mark.parametrize("kind", ["multipart/form-data", "multipart/form-data; boundary=x"])
def test_a_broken_form_is_refused(server, kind):
    response = server.http.post(EDITS, content=b"no form", headers={"content-type": kind})
    assert "not a valid form" in error_of(response)["message"]


def test_an_image_model_does_not_chat(server):
    assert "`chat`" in error_of(server.post(messages=user("Hello")))["message"]
    assert server.http.get("/v1/models").json()["data"][0]["capabilities"] == ["image"]


def test_leaving_cancels_the_running_and_the_queued(server):
    def begin(path):
        connection = HTTPConnection(server.url.removeprefix("http://"), timeout=60)
        body = {"prompt": "slowly", "steps": 200, "n": 10}
        connection.request("POST", path, json.dumps(body), {"x-api-key": KEY})
        return connection

    before, running = stored(server), begin(EXO)
    response = running.getresponse()
    assert json.loads(response.readline())["total"] == 2000
    queued = begin(GENERATIONS)
    wait_until(lambda: server.metric("ingle_waiting") == 1)
    queued.close()
    wait_until(lambda: server.metric("ingle_waiting") == 0)
    assert server.metric("ingle_running") == 1
    response.close()
    running.close()
    wait_until(lambda: server.metric("ingle_running") == 0)
    assert stored(server) == before


def test_a_request_for_many_images_takes_turns_with_others(server):
    connection = HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    body = {"prompt": "slowly", "steps": 20, "n": 10}
    connection.request("POST", EXO, json.dumps(body), {"x-api-key": KEY})
    with closing(connection), connection.getresponse() as response:
        response.readline()
        assert server.http.post(GENERATIONS, json={"prompt": "quickly"}).status_code == 200
        assert server.metric("ingle_running") == 1
    wait_until(lambda: server.metric("ingle_running") == 0)
