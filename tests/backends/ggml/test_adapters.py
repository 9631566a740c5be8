import gc
from contextlib import closing, contextmanager

import gguf
import numpy as np
import pytest

from ingle.backends.ggml import adapter_files
from ingle.backends.ggml.convert import converted
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.runner import ContextLayout, GgmlRunner
from ingle.backends.lora import adapter_bytes
from ingle.engine.runner import Chunk
from ingle.errors import LoadError
from tests.support.backends.adapters import merge, mlx_adapter, peft_adapter, random_changes
from tests.support.backends.logits import gguf_logits
from tests.support.backends.models import ARCHITECTURES, tiny_folder

TOKENS = np.random.default_rng(0).integers(3, 259, 24).tolist()


@contextmanager
def running(folder, quantize="none"):
    layout = ContextLayout(
        cells=256, slots=2, step_tokens=32, step_outputs=32, rollback=0, threads=1, kv_type="f32"
    )
    with (
        closing(GgmlModel(converted(folder, quantize))) as model,
        closing(GgmlRunner(model, layout)) as runner,
    ):
        yield runner


def logits(runner, adapter):
    runner.bind(0, adapter, ())
    [rows] = runner.forward([Chunk(0, 0, TOKENS, len(TOKENS))])
    runner.drop(0)
    return rows.copy()


def refusal(folder, adapter):
    with running(folder) as runner, pytest.raises(LoadError) as failure:
        runner.adapters.read(adapter)
    return failure.value.message


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_an_adapter_computes_what_its_merged_model_does(tmp_path, architecture):
    base = tiny_folder(tmp_path / "base", architecture)
    changes = random_changes(base)
    merged = merge(tiny_folder(tmp_path / "merged", architecture), changes)
    with running(base) as runner:
        plain = logits(runner, None)
        adapted = logits(runner, runner.adapters.read(peft_adapter(tmp_path / "peft", changes)))
        assert (logits(runner, None) == plain).all()
    assert abs(adapted - plain).max() > 0.5
    np.testing.assert_allclose(adapted, gguf_logits(converted(merged, "none"), TOKENS), atol=0.02)


@pytest.mark.parametrize("quantize", ["none", "4bit"])
def test_peft_mlx_and_gguf_files_give_the_same(tmp_path, quantize):
    base = tiny_folder(tmp_path / "base")
    changes, as_gguf = random_changes(base), tmp_path / "gguf" / "adapter.gguf"
    paths = [peft_adapter(tmp_path / "peft", changes), mlx_adapter(tmp_path / "mlx", changes)]
    as_gguf.parent.mkdir()
    with closing(GgmlModel(converted(base, quantize))) as model:
        adapter_files.convert(paths[0], model.metadata, as_gguf)
    with running(base, quantize) as runner:
        adapters = [None, *map(runner.adapters.read, [*paths, as_gguf, as_gguf.parent])]
        plain, first, *others = (logits(runner, adapter) for adapter in adapters)
    assert abs(first - plain).max() > 0.5
    assert all((each == first).all() for each in others)


def test_an_adapter_that_nobody_holds_is_freed(tmp_path, monkeypatch):
    base = tiny_folder(tmp_path / "base")
    adapter, freed = peft_adapter(tmp_path / "peft", random_changes(base)), []
    with running(base) as runner:
        library = runner.adapters._model.library
        free = library.llama_adapter_lora_free
        monkeypatch.setattr(
            library, "llama_adapter_lora_free", lambda h: (freed.append(h), free(h))
        )
        first = logits(runner, runner.adapters.read(adapter))
        gc.collect()
        second = runner.adapters.read(adapter)
        assert freed == []  # the context still has the first one set
        assert (logits(runner, second) == first).all()
        runner.adapters.read(adapter)
        assert len(freed) == 1 and freed != [second.handle]


def test_an_adapter_for_another_model_is_refused(tmp_path):
    base = tiny_folder(tmp_path / "base")
    others = {
        "incorrect shape": tiny_folder(tmp_path / "wide", hidden_size=96),
        "does not exist": tiny_folder(tmp_path / "deep", num_hidden_layers=5),
        "does not have": tiny_folder(tmp_path / "hybrid", "lfm2"),
    }
    for sign, other in others.items():
        assert sign in refusal(base, peft_adapter(tmp_path / "peft", random_changes(other)))
    assert "not an adapter" in refusal(base, converted(base, "none"))
    (tmp_path / "cut.gguf").write_bytes(converted(base, "none").read_bytes()[:200])
    assert "not a whole" in refusal(base, tmp_path / "cut.gguf")


@pytest.mark.parametrize("tensor", ["output_norm.weight", "token_embd.weight.lora_a"])
def test_a_gguf_adapter_that_llama_cpp_would_misapply_is_refused(tmp_path, tensor):
    writer = gguf.GGUFWriter(tmp_path / "adapter.gguf", "llama")
    writer.add_type("adapter")
    writer.add_tensor(tensor, np.ones(64, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert tensor in refusal(tiny_folder(tmp_path / "base"), tmp_path / "adapter.gguf")


@pytest.mark.reference
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_logits_match_peft(tmp_path, architecture):
    import peft
    import torch
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    base = tiny_folder(tmp_path / "base", architecture)
    config = peft.LoraConfig(
        r=4,
        lora_alpha=2,
        target_modules="all-linear",
        init_lora_weights=False,
        use_rslora=architecture.startswith("qwen"),
        rank_pattern={"k_proj": 2},
        alpha_pattern={"v_proj": 3},
    )
    model = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(base), config).eval()
    model.save_pretrained(tmp_path / "peft")
    with torch.no_grad():
        expected = model(input_ids=torch.tensor([TOKENS])).logits[0].numpy()
    with running(base) as runner:
        assert abs(logits(runner, None) - expected).max() > 0.5
        adapted = logits(runner, runner.adapters.read(tmp_path / "peft"))
    np.testing.assert_allclose(adapted, expected, atol=0.02)


@pytest.mark.reference
def test_logits_match_mlx_lm(tmp_path):
    import mlx.core as mx
    from mlx_lm import load

    base = tiny_folder(tmp_path / "base", rms_norm_eps=1e-6)
    changes = {name: pair for name, pair in random_changes(base).items() if name != "lm_head"}
    adapter = mlx_adapter(tmp_path / "mlx", changes, num_layers=4)
    model, _ = load(str(base), adapter_path=str(adapter))
    with running(base) as runner:
        adapted = logits(runner, runner.adapters.read(adapter))
    np.testing.assert_allclose(adapted, np.array(model(mx.array([TOKENS]))[0]), atol=0.02)


def test_an_adapters_memory_is_known_before_it_is_read(tmp_path):
    changes = random_changes(tiny_folder(tmp_path / "base"))
    size = sum(half.nbytes for pair in changes.values() for half in pair)
    assert adapter_bytes(peft_adapter(tmp_path / "peft", changes)) == size
    assert adapter_bytes(mlx_adapter(tmp_path / "mlx", changes) / "adapters.safetensors") == size
    assert adapter_bytes(tmp_path / "absent") == 0
