"""Pipelines of several families, against diffusers itself."""

import functools
import json

import huggingface_hub.constants
import pytest

from ingle.backends.choice import open_model
from ingle.errors import ContextOverflow, DoesNotFit, InvalidRequest, LoadError
from ingle.settings import ModelOptions
from ingle.types import GenerateImage, Image, Memory, ModelSource
from tests.support.backends.memory_budget import Limited, Unbounded
from tests.support.backends.pipelines import (
    as_published_in_2022,
    painted_by_diffusers,
    tiny_pipeline,
)
from tests.support.images import quarters

pytestmark = pytest.mark.reference

PROMPT = "a harbour at dusk"
START = quarters((96, 64))
SIZE = {"width": 96, "height": 64}


@pytest.fixture(autouse=True)
def hub_for_later_tests(monkeypatch):
    """Opening a model turns the hub off for its whole process."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return functools.cache(functools.partial(tiny_pipeline, tmp_path_factory.mktemp("pipelines")))


def opened(folder, budget=None, **options):
    source = ModelSource("tiny", folder)
    return open_model(source, ModelOptions(threads=1, **options), budget or Unbounded())


def generate(folder, start=None, prompt=PROMPT, **fields):
    """The image of seed 3, its warnings, and the progress on the way."""
    task = GenerateImage(prompt, image=start and Image(b"", "image"), **{"steps": 4} | fields)
    steps = []
    image, warnings = opened(folder).generator.generate(
        task, start, 3, lambda *step: steps.append(step)
    )
    return image.tobytes(), warnings, steps


def expected(folder, **arguments):
    image = painted_by_diffusers(folder, 3, prompt=PROMPT, num_inference_steps=4, **arguments)
    return image.tobytes()


def counted(total):
    return [(done, total) for done in range(total + 1)]


@pytest.mark.parametrize("kind", ["sdxl", "sd-3", "flux.1", "flux.2-klein"])
def test_text_to_image(made, kind):
    assert generate(made(kind), size=(96, 64)) == (expected(made(kind), **SIZE), [], counted(4))


@pytest.mark.parametrize(("kind", "size"), [("sdxl", {}), ("sd-3", SIZE), ("flux.1", SIZE)])
def test_image_to_image(made, kind, size):
    wanted = expected(made(kind), image=START, strength=0.5, guidance_scale=2, **size)
    assert generate(made(kind), START, strength=0.5, guidance=2) == (wanted, [], counted(2))


@pytest.mark.parametrize("kind", ["flux.2-klein", "instruct-pix2pix"])
def test_an_edit_by_instruction(made, kind):
    wanted = expected(made(kind), kind="DiffusionPipeline", image=START)
    assert generate(made(kind), START) == (wanted, [], counted(4))


@pytest.mark.parametrize(
    ("kind", "field", "fields"),
    [
        ("sd-3", "size", {"size": (72, 64)}),
        ("sd-3", "size", {"size": (256, 64)}),  # beyond its table of positions
        ("flux.1", "size", {"size": (72, 64)}),
        ("flux.1", "negative_prompt", {"negative_prompt": "fog"}),
        ("flux.2-klein", "guidance", {"guidance": 4}),
        ("flux.2-klein", "negative_prompt", {"negative_prompt": "fog"}),
        ("flux.2-klein", "strength", {"start": START, "strength": 0.5}),
        ("flux.2-klein", "image", {"start": quarters((48, 48))}),
        ("instruct-pix2pix", "image", {}),
    ],
)
def test_what_a_pipeline_cannot_honour_is_refused_by_name(made, kind, field, fields):
    with pytest.raises(InvalidRequest) as refusal:
        generate(made(kind), **fields)
    assert refusal.value.param == field


def test_an_editor_that_calls_its_image_optional_asks_for_one():
    from diffusers import QwenImageEditPipeline

    from ingle.backends.diffusers.generator import PipelineGenerator

    generator = PipelineGenerator(QwenImageEditPipeline(*[None] * 6))
    with pytest.raises(InvalidRequest, match="needs an image"):
        generator.generate(GenerateImage(PROMPT), None, 3, lambda *_: None)


def test_a_prompt_is_too_long_only_if_no_encoder_reads_it_all(made):
    [warning] = generate(made("flux.1"), prompt="a " * 80, size=(64, 64))[1]
    assert "read only 77 of the 82 tokens" in warning
    for kind in ("sdxl", "flux.1", "flux.2-klein"):
        with pytest.raises(ContextOverflow):
            generate(made(kind), prompt="q " * 600, size=(64, 64))


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("unconditional", "from a prompt"), ("inpainting", "a mask"), ("controlnet", "control image")],
)
def test_a_pipeline_for_another_task_does_not_load(made, kind, cause):
    with pytest.raises(LoadError, match=cause):
        opened(made(kind))


def test_an_image_that_the_safety_checker_blacks_out_is_an_error(made):
    with pytest.raises(InvalidRequest, match="seed 3 was blacked out by the model's safety"):
        generate(as_published_in_2022(made("safety-checker")))


def test_weights_in_shards(tmp_path):
    folder = tiny_pipeline(tmp_path, "flux.2-klein", max_shard_size="30KB")
    assert len(list(folder.glob("*/*.index.json"))) == 3
    # On some CPUs, diffusers itself rounds a few pixels differently for shards and for one file.
    assert generate(folder, size=(96, 64))[0] == expected(folder, **SIZE)


def test_short_of_memory_it_runs_in_half_the_bytes_or_not_at_all(made):
    folder = made("sd-2.1")
    half = opened(folder).placement.memory.host // 2
    backend = opened(folder, Limited(Memory(half)))
    image, warnings = backend.generator.generate(
        GenerateImage(PROMPT, steps=2), None, 3, lambda *_: None
    )
    assert (backend.placement.memory.host, image.size, warnings) == (half, (64, 64), [])
    with pytest.raises(DoesNotFit):
        opened(folder, Limited(Memory(half - 1)))


def test_a_missing_weight_is_not_made_up(tmp_path):
    from safetensors.torch import load_file, save_file

    folder = tiny_pipeline(tmp_path, "sd-2.1")
    [file] = folder.glob("text_encoder/*.safetensors")
    save_file({name: one.clone() for name, one in [*load_file(file).items()][1:]}, file)
    with pytest.raises(LoadError, match="text_encoder lacks the weight"):
        opened(folder)


def test_pickled_weights_are_read_only_when_trusted(tmp_path):
    import torch
    from safetensors.torch import load_file

    folder = tiny_pipeline(tmp_path, "sd-2.1")
    [file] = folder.glob("vae/*.safetensors")
    torch.save(load_file(file), file.with_suffix(".bin"))
    file.unlink()
    with pytest.raises(LoadError, match="--trust-remote-code"):
        opened(folder)
    assert opened(folder, trust_remote_code=True).longest_prompt == 77


def test_a_pipelines_own_code_runs_only_when_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr("diffusers.utils.dynamic_modules_utils.HF_MODULES_CACHE", str(tmp_path))
    folder, trace = tiny_pipeline(tmp_path, "sd-2.1"), tmp_path / "ran"
    (folder / "scheduler" / "own.py").write_text(
        f"from diffusers import DDIMScheduler\nopen({str(trace)!r}, 'w').close()\n"
        "class Own(DDIMScheduler): pass\n"
    )
    index = json.loads((folder / "model_index.json").read_text())
    (folder / "model_index.json").write_text(json.dumps(index | {"scheduler": ["own", "Own"]}))
    with pytest.raises(LoadError, match="--trust-remote-code"):
        opened(folder)
    assert not trace.exists()
    opened(folder, trust_remote_code=True)
    assert trace.exists()
