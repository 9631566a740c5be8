"""Kinds of GGUF file that people download, and that Ingle's converter never writes."""

import re
from contextlib import closing
from dataclasses import replace

import gguf
import pytest

from ingle.backends.ggml import opening
from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.memory.footprint import MemoryPlan
from ingle.backends.ggml.memory.survey import survey
from ingle.backends.ggml.model import GgmlModel, outline_of
from ingle.backends.ggml.runner import ContextLayout, GgmlRunner
from ingle.engine.runner import Chunk, PoolFull
from ingle.fileformats.gguf_header import read_header
from ingle.settings import ModelOptions
from ingle.types import Completion, ModelSource, Request, Sampling
from ingle.worker.defaults import Defaults
from tests.backends.ggml.test_runner import opened, serving, subject_of
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import random_weights, tiny_gguf
from tests.support.backends.mrope_models import tiny_mrope_gguf
from tests.support.backends.runner_contract import (
    VOCABULARY,
    RunnerContract,
    asked,
    guess_with_slips,
    text,
)

WIDTH, FFN = 64, 128
KEYS = {
    "context_length": 2048,
    "embedding_length": WIDTH,
    "feed_forward_length": FFN,
    "attention.head_count": 2,
    "attention.head_count_kv": 1,
    "attention.layer_norm_rms_epsilon": 1e-6,
}
LAYER = {
    "attn_norm": (WIDTH,),
    "ffn_norm": (WIDTH,),
    "ffn_gate": (FFN, WIDTH),
    "ffn_up": (FFN, WIDTH),
    "ffn_down": (WIDTH, FFN),
}


def contents(path):
    reader = gguf.GGUFReader(path)
    keys = {name: field.contents() for name, field in reader.fields.items()}
    keys = {name: value for name, value in keys.items() if not name.startswith("GGUF.")}
    return keys, {tensor.name: tensor.data for tensor in reader.tensors}


def write(path, keys, weights, **splitting):
    writer = gguf.GGUFWriter(path, keys["general.architecture"], **splitting)
    for name, value in keys.items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else None
        if name != "general.architecture":
            writer.add_key_value(name, value, kind or gguf.GGUFValueType.get_type(value))
    for name, values in weights.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def random_model(folder, architecture, own_keys, layers, further):
    """The keys and weights of a model with `tiny_folder`'s vocabulary."""
    keys = {k: value for k, value in contents(tiny_gguf(folder))[0].items() if "tokenizer" in k}
    own_keys = KEYS | {"block_count": len(layers)} | own_keys
    keys |= {f"{architecture}.{name}": value for name, value in own_keys.items()}
    shapes = {"token_embd": (VOCABULARY, WIDTH), "output_norm": (WIDTH,), **further}
    for index, layer in enumerate(layers):
        shapes |= {f"blk.{index}.{name}": shape for name, shape in (LAYER | layer).items()}
    weights = random_weights({f"{name}.weight": shape for name, shape in shapes.items()})
    return keys | {"general.architecture": architecture}, weights


def tiny_gemma4(folder):
    """Heads differ between its kinds of layer, and the last two read the state of the first two."""
    slides, own_width = [True, False, True, False], 16

    def layer(head):
        return {
            "attn_q": (2 * head, WIDTH),
            "attn_output": (WIDTH, 2 * head),
            "inp_gate": (own_width, WIDTH),
            "proj": (WIDTH, own_width),
            **dict.fromkeys(("attn_k", "attn_v"), (head, WIDTH)),
            **dict.fromkeys(("attn_q_norm", "attn_k_norm"), (head,)),
            **dict.fromkeys(("post_attention_norm", "post_ffw_norm", "post_norm"), (WIDTH,)),
        }

    own_keys = {
        "attention.sliding_window": 16,
        "attention.sliding_window_pattern": slides,
        "attention.shared_kv_layers": 2,
        "embedding_length_per_layer_input": own_width,
    }
    for name in ("attention.key_length", "attention.value_length", "rope.dimension_count"):
        own_keys |= {name: 64, f"{name}_swa": 32}
    further = {
        "rope_freqs": (32,),
        "per_layer_token_embd": (VOCABULARY, 4 * own_width),
        "per_layer_model_proj": (4 * own_width, WIDTH),
        "per_layer_proj_norm": (own_width,),
    }
    layers = [layer(32 if sliding else 64) for sliding in slides]
    keys, weights = random_model(folder, "gemma4", own_keys, layers, further)
    weights["rope_freqs.weight"][:] = 1
    for index in range(len(layers)):
        weights[f"blk.{index}.attn_q_norm.weight"] /= 8  # Gemma 4 does not scale its scores
    return write(folder / "gemma4.gguf", keys, weights)


def tiny_mamba(folder):
    inner, state, rank = 2 * WIDTH, 256, 4
    sizes = {"conv_kernel": 4, "inner_size": inner, "state_size": state, "time_step_rank": rank}
    layer = {
        "ssm_in": (2 * inner, WIDTH),
        "ssm_conv1d": (inner, 4),
        "ssm_x": (rank + 2 * state, inner),
        "ssm_dt": (inner, rank),
        "ssm_out": (WIDTH, inner),
    }
    own_keys = {f"ssm.{name}": size for name, size in sizes.items()}
    keys, weights = random_model(folder, "mamba", own_keys, [layer] * 2, {})
    weights = {name: values for name, values in weights.items() if "ffn" not in name}
    rest = dict.fromkeys(("conv1d.bias", "dt.bias", "d"), (inner,)) | {"a": (inner, state)}
    weights |= random_weights({f"blk.{n}.ssm_{k}": v for n in (0, 1) for k, v in rest.items()})
    return write(folder / "mamba.gguf", keys, weights)


@pytest.fixture(scope="module", params=["gemma4", "qwen35"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    if request.param == "gemma4":
        return tiny_gemma4(folder)
    return tiny_mrope_gguf(folder, request.param)[0]


class TestContract(RunnerContract):
    @pytest.fixture
    def subject(self, model):
        return subject_of(model)


@pytest.mark.parametrize("hybrid", [False, True])
def test_the_footprint_of_many_recurrent_sequences(tmp_path, hybrid):
    path = tiny_mrope_gguf(tmp_path, "qwen35")[0] if hybrid else tiny_mamba(tmp_path)
    layout = ContextLayout(
        cells=256, slots=63, step_tokens=64, step_outputs=64, rollback=8, threads=1
    )
    header = read_header(path)
    with closing(outline_of(path, header)) as outline:
        footprint = survey(outline, header, layout)
    with closing(GgmlModel(path)) as model, library().listening() as lines:
        GgmlRunner(model, layout).close()
    sizes = re.findall(r"(?:KV|RS|compute) buffer size = ([\d.]+) MiB", "\n".join(lines))
    total = footprint.of(MemoryPlan(layout)).host - footprint.weights - footprint.overhead
    assert total == pytest.approx(sum(map(float, sizes)) * 2**20, rel=0.15)


def test_drafts_take_no_recurrent_state(tmp_path):
    path, sizes = tiny_mrope_gguf(tmp_path, "qwen35")[0], []
    layout = ContextLayout(
        cells=256, slots=32, step_tokens=128, step_outputs=96, rollback=64, threads=1
    )
    with closing(GgmlModel(path)) as model:
        for rollback in (0, 64):
            with library().listening() as lines:
                runner = GgmlRunner(model, replace(layout, rollback=rollback))
            runner.close()
            assert runner.limits.rollback == rollback
            sizes.append(re.findall(r"(RS|compute) buffer size = ([\d.]+)", "\n".join(lines)))
    assert sizes[0] == sizes[1] != []


def test_a_model_that_is_recurrent_throughout_drafts_too(tmp_path, monkeypatch):
    path = tiny_mamba(tmp_path)
    with serving(path) as engine:
        plain, drafted = asked(text(30), 40, keep=False), asked(text(30), 40, draft_tokens=8)
        engine.run(plain)
        guess_with_slips(monkeypatch, lambda _: plain.tokens)
        engine.run(drafted)
    assert 0 < drafted.accepted < drafted.drafted
    subject_of(path).assert_fresh(engine, drafted)


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_a_file_in_parts_is_the_same_model(tmp_path, small_first_shard):
    whole = tiny_gguf(tmp_path)
    splitting = {"split_max_tensors": 20, "small_first_shard": small_first_shard}
    write(tmp_path / "big.gguf", *contents(whole), **splitting)
    first, *others = sorted(tmp_path.glob("big-*.gguf"))
    assert len(others) == 1 + small_first_shard
    with opened(first) as parts, opened(whole) as one:
        assert parts.placement == one.placement
    with serving(first) as engine:
        each = asked(text(20))
        engine.run(each)
        subject_of(whole).assert_fresh(engine, each)


@pytest.mark.parametrize("suppressed", [[], [5, 270]])
def test_suppressed_tokens_are_among_what_the_file_recommends(tmp_path, suppressed):
    keys, weights = contents(tiny_gguf(tmp_path))
    del keys["ingle.own_tokenizer"]  # as in the files of llama.cpp's converter
    keys |= {"tokenizer.ggml.suppress_tokens": suppressed} if suppressed else {}
    source = ModelSource("model", write(tmp_path / "model.gguf", keys, weights))
    backend = opening.open_model(source, ModelOptions(threads=1, context=256), Unbounded())
    backend.close()
    assert backend.sampling.logit_bias == dict.fromkeys(suppressed, -1e9)
    request = Request(Completion("Hi"), Sampling(logit_bias={5: 2, 6: 1}))
    merged = Defaults(ModelOptions(), backend.sampling).fill(request).sampling
    assert merged.logit_bias == {**backend.sampling.logit_bias, 5: 2, 6: 1}


def test_windows_that_fill_their_pool_are_not_overwritten_within_a_step(tmp_path):
    path = tiny_gguf(tmp_path, "gemma3", sliding_window=100)
    with opened(path, context=256) as loaded:
        runner = loaded.runner
        runner.forward([Chunk(0, 0, text(110), 0)])
        for slot in range(1, 5):
            runner.fork(0, slot, 110)
        # 17 of the pool's 512 cells are free. llama.cpp would cut the step up to find more.
        with pytest.raises(PoolFull):
            runner.forward([Chunk(0, 110, text(8), 8), Chunk(1, 110, text(12), 12)])
        runner.drop(4)
        runner.forward([Chunk(0, 110, text(8), 8), Chunk(1, 110, text(12), 12)])
        assert runner.can_fork(0, 110)


def test_latent_attention_runs_deterministic(tmp_path):
    own_keys = {
        "leading_dense_block_count": 2,
        "expert_feed_forward_length": FFN,
        "expert_shared_count": 0,
        "rope.dimension_count": 32,
        "attention.q_lora_rank": 0,
        "attention.kv_lora_rank": 32,
        **{f"attention.key_length{kind}": 64 for kind in ("", "_mla")},
        **{f"attention.value_length{kind}": 32 for kind in ("", "_mla")},
    }
    layer = {
        "attn_q": (128, WIDTH),
        "attn_kv_a_mqa": (64, WIDTH),
        "attn_kv_a_norm": (32,),
        "attn_output": (WIDTH, 64),
        **dict.fromkeys(("attn_k_b", "attn_v_b"), (2, 32, 32)),
    }
    model = random_model(tmp_path, "deepseek2", own_keys, [layer] * 2, {})
    path = write(tmp_path / "latent.gguf", *model)
    with serving(path, deterministic=True) as engine:
        each = asked(text(20))
        engine.run(each)
        subject_of(path).assert_fresh(engine, each)


def test_contexts_that_rotate_keys_differently_share_no_state(tmp_path):
    keys, weights = contents(tiny_gguf(tmp_path))
    scaling = {"type": "longrope", "original_context_length": 1024}
    keys |= {f"llama.rope.scaling.{name}": value for name, value in scaling.items()}
    weights |= random_weights({f"rope_factors_{kind}.weight": (16,) for kind in ("long", "short")})
    path = write(tmp_path / "longrope.gguf", keys, weights)
    found = []
    for context in (512, 768, 769, 2048):
        with opened(path, context=context) as loaded:
            (rows,) = loaded.runner.forward([Chunk(0, 0, text(20), 1)])
            found.append((loaded.state_key, rows.tobytes()))
    assert found[0] == found[1]
    assert found[2] == found[3]
    assert all(short != long for short, long in zip(found[1], found[2], strict=True))
