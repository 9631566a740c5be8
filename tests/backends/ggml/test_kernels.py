"""Ingle's kernels inside ggml. tests/kernels holds each one to a reference."""

import functools
import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from gguf import GGMLQuantizationType, dequantize

from ingle.backends.ggml import kernels, loading
from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.convert import writer
from ingle.backends.ggml.kernels import selftest
from ingle.backends.ggml.kernels.graph import Graph
from ingle.backends.ggml.kernels.hook import Hook
from ingle.engine.runner import Chunk
from ingle.engine.sampling.logprobs import log_softmax
from ingle.kernels import FOLDER as BUILT
from ingle.settings import ModelOptions
from ingle.settings import quantize as recipes
from tests.support.backends import models
from tests.support.backends.logits import gguf_tokens
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.runner_contract import text
from tests.support.server.process import ROOT

WIDE = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4}


@pytest.fixture(autouse=True)
def ours_afterwards():
    yield
    kernels.use("auto")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return models.tiny_gguf(tmp_path_factory.mktemp("model"), quantize="q4_k", **WIDE)


def run(path, steps, **options):
    """The logits of all tokens, and what was opened."""
    opened = loading.open_model(path, ModelOptions(context=2048, **options), Unbounded())
    with closing(opened.model), closing(opened.runner):
        rows, start = [], 0
        for step in steps:
            rows.append(opened.runner.forward([Chunk(0, start, step, len(step))])[0].copy())
            start += len(step)
    return np.concatenate(rows), opened


STEPS = [text(60), text(1, 1), text(3, 2), text(7, 3)]


def test_they_are_in_use_by_default_and_one_setting_turns_them_off(model):
    ours, with_ours = run(model, STEPS)
    assert kernels.in_use().name.startswith("Ingle")
    assert "FLASH_ATTN_EXT" in kernels.in_use().operations
    theirs, with_theirs = run(model, STEPS, kernels="ggml")
    assert kernels.in_use() == kernels.Kernels("ggml")
    assert 0 < np.linalg.norm(ours - theirs) < 0.05 * np.linalg.norm(theirs)
    assert with_ours.state_key != with_theirs.state_key


@pytest.mark.parametrize("threads", [2, 3, 17])
def test_the_number_of_threads_changes_no_bit(model, threads):
    assert np.array_equal(run(model, STEPS, threads=threads)[0], run(model, STEPS, threads=1)[0])


def test_a_model_that_is_too_large_to_copy_runs_from_its_mapping(model, monkeypatch):
    if not kernels.use("auto").read_weights_as_stored:
        pytest.skip("ggml multiplies on this CPU")
    copied, opened = run(model, STEPS)
    assert not opened.model.is_repacked
    monkeypatch.setattr(loading.machine, "free_memory", lambda: model.stat().st_size // 2)
    mapped = loading.open_model(model, ModelOptions(context=2048), Unbounded())
    with closing(mapped.model), closing(mapped.runner):
        assert str(model) in Path("/proc/self/maps").read_text()
        (rows,) = mapped.runner.forward([Chunk(0, 0, STEPS[0], 60)])
        assert np.array_equal(rows, copied[:60])


def failed_build(folder, patch):
    (folder / "build.json").write_text(json.dumps({"error": "they did not compile (no space)"}))
    return "did not compile (no space)"


def lost_library(folder, patch):
    shutil.copy(BUILT / "build.json", folder)
    return "install Ingle again"


def unknown_cpu(folder, patch):
    shutil.copy(BUILT / "build.json", folder)
    patch.setattr(library(), "features", ["SSE3"])
    return "they need a CPU and llama.cpp with"


def wrong_results(folder, patch):
    hook, compute, calls = kernels._tested_hook(), Graph.compute, iter(range(1000))
    patch.setattr(kernels, "Hook", lambda ggml: hook)
    patch.setattr(Graph, "compute", lambda *call: compute(*call) * (1 + next(calls) % 2 / 20))
    return "FLASH_ATTN_EXT on F16 failed its self-test"


@pytest.mark.parametrize("fault", [failed_build, lost_library, unknown_cpu, wrong_results])
def test_a_fault_leaves_ggmls_kernels_with_one_line(fault, model, tmp_path, caplog):
    expected, _ = run(model, STEPS, kernels="ggml")
    with pytest.MonkeyPatch.context() as patch:
        kernels._tested_hook()
        patch.setattr(kernels, "Hook", functools.partial(Hook, folder=tmp_path))
        cause = fault(tmp_path, patch)
        patch.setattr(kernels, "_tested_hook", functools.cache(kernels._tested_hook.__wrapped__))
        for _ in range(2):
            assert np.array_equal(run(model, STEPS)[0], expected)
        assert kernels.in_use().name == "ggml"
        assert cause in kernels.in_use().failure
    (line,) = caplog.messages
    assert line.startswith("Using ggml's slower CPU kernels")
    assert cause in line


def test_every_kernel_has_a_self_test():
    assert set(kernels.use("auto").operations) <= selftest._CASES.keys()


@pytest.fixture(scope="module")
def widened(tmp_path_factory):
    """SmolLM2-135M with zeros that make its rows 768 long, since K types need multiples of 256."""
    source, folder = models.smol_folder(), tmp_path_factory.mktemp("widened")
    for file in source.glob("*.json"):
        shutil.copy(file, folder)
    config = json.loads((source / "config.json").read_text())
    share = 576 / 768
    config |= {"hidden_size": 768, "head_dim": 64, "rms_norm_eps": config["rms_norm_eps"] * share}
    models.write_json(folder / "config.json", config | {"torch_dtype": "float32"})
    data = (source / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    weights = {}
    for name, entry in json.loads(data[8:start]).items():
        if name == "__metadata__":
            continue
        stored = np.frombuffer(data, np.uint8, offset=start)[slice(*entry["data_offsets"])]
        values = dequantize(stored, GGMLQuantizationType.BF16).reshape(entry["shape"])
        padding = [(0, 0)] * values.ndim
        padding[0 if "o_proj" in name or "down_proj" in name else -1] = (0, 768 - 576)
        weights[name] = np.pad(values * (share**0.5 if "norm" in name else 1), padding)
    models.write_safetensors(folder / "model.safetensors", weights)
    exact = models.converted_in(folder / "state", folder, "none")
    (tokens,) = gguf_tokens(exact, [" ".join((ROOT / "LICENSE").read_text().split())])
    # Mostly large steps, and then those of replies and drafts.
    sizes = [64] * 12 + [1, 2, 4, 8] * 4
    steps = np.split(np.array(tokens[: sum(sizes)]), np.cumsum(sizes)[:-1])
    steps = [step.tolist() for step in steps]
    return folder, steps, run(exact, steps, kernels="ggml", kv_type="f32")[0]


def divergence(exact, logits):
    pairs = zip(map(log_softmax, exact), map(log_softmax, logits), strict=True)
    return np.mean([np.exp(right) @ (right - other) for right, other in pairs])


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    ["Q8_0", "Q4_0", "Q5_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS", "MXFP4"],
)
def test_real_text_strays_no_further_from_the_unquantised_model(widened, kind, monkeypatch):
    folder, steps, exact = widened
    recipe = recipes.Recipe(kind.lower(), (kind, "Q8_0"), ("Q8_0",))
    monkeypatch.setitem(recipes._RECIPES, recipe.name, recipe)
    monkeypatch.setattr(writer, "_file_type", lambda tensors: 0)  # there is none for dense MXFP4
    path = models.converted_in(folder / "state", folder, recipe.name)
    ours, theirs = (divergence(exact, run(path, steps, kernels=k)[0]) for k in ("auto", "ggml"))
    print(f"{kind}: {ours:.5f} against ggml's {theirs:.5f}")
    assert ours <= 1.05 * theirs
