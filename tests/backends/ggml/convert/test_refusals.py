"""What is damaged, or cannot be converted exactly, is refused by name."""

import filelock
import numpy as np
import pytest

from ingle.backends.ggml.convert import converted
from ingle.errors import LoadError, Unconvertible
from ingle.home import state_folder
from tests.support.backends.conversion import edit_json, edit_weights, keys_of, refusal, weights_of
from tests.support.backends.models import tiny_folder, write_json, write_safetensors

INDEX = "model.safetensors.index.json"


@pytest.fixture
def folder(tmp_path):
    return tiny_folder(tmp_path / "model")


@pytest.fixture
def sharded(tmp_path):
    folder = tiny_folder(tmp_path / "sharded")
    (folder / "model.safetensors").unlink()
    weights = list(weights_of(folder).items())
    shards = {f"part-{n}.safetensors": dict(weights[n::2]) for n in range(2)}
    for file, shard in shards.items():
        write_safetensors(folder / file, shard)
    places = {name: file for file, shard in shards.items() for name in shard}
    write_json(folder / INDEX, {"weight_map": places})
    return folder


@pytest.mark.parametrize(
    ("architecture", "change", "words"),
    [
        ("llama", {"model_type": "mamba"}, "the architecture 'mamba'"),
        ("llama", {"model_type": ["llama"]}, "the architecture"),
        ("llama", {"hidden_act": "relu"}, "hidden_act is 'relu'"),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 2}}, "rope scaling 'dynamic'"),
        ("qwen3", {"rope_parameters": {"rope_type": "yarn"}}, "rope scaling 'yarn'"),
        ("qwen2", {"rope_scaling": {"rope_type": "llama3"}}, "rope scaling 'llama3'"),
        ("llama", {"rope_scaling": {"rope_type": "llama3"}}, "low_freq_factor"),
        ("llama", {"rope_parameters": {"full_attention": {}}}, "rope parameters that differ"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ("llama", {"layer_types": ["linear_attention"] * 4}, "'linear_attention'"),
        ("llama", {"layer_types": ["full_attention"]}, "one entry for each layer"),
        ("llama", {"quantization_config": {"quant_method": "gptq"}}, "quantised (with 'gptq')"),
        ("llama", {"quantization": {"bits": 4, "group_size": 64}}, "already quantised"),
        ("llama", {"hidden_size": "wide"}, "hidden_size"),
        ("llama", {"num_attention_heads": 0}, "num_attention_heads"),
        ("llama", {"num_key_value_heads": 3}, "do not fit together"),
        ("llama", {"num_hidden_layers": 5}, "lacks the tensor 'model.layers.4."),
        ("llama", {"num_hidden_layers": 3}, "unexpected tensor 'model.layers.3."),
        ("llama", {"attention_bias": True}, "lacks the tensor 'model.layers.0.self_attn.q_proj.b"),
        ("llama", {"intermediate_size": 96}, "it is (128, 64), but config.json implies (96, 64)"),
        ("smollm3", {"no_rope_layer_interval": 2}, "not every fourth"),
        ("smollm3", {"no_rope_layers": [1, 1, 1, 1]}, "not every fourth"),
        ("smollm3", {"no_rope_layers": [1]}, "not every fourth"),
        ("smollm3", {"mlp_bias": True}, "mlp_bias is True"),
        ("smollm3", {"rope_scaling": {"type": "yarn", "factor": 2}}, "rope scaling 'yarn'"),
        ("gemma3", {"query_pre_attn_scalar": 64}, "query_pre_attn_scalar"),
        ("gemma3", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma3", {"sliding_window": None}, "no sliding_window"),
        ("gemma3", {"rope_parameters": {"sliding_attention": {"type": "linear"}}}, "'linear'"),
        ("lfm2", {"conv_bias": True}, "conv_bias"),
    ],
)
def test_configs(tmp_path, architecture, change, words):
    folder = tiny_folder(tmp_path / "model", architecture)
    edit_json(folder / "config.json", change)
    assert words in refusal(folder)


@pytest.mark.parametrize(
    ("architecture", "config", "key", "context"),
    [
        ("mistral", {"sliding_window": 512}, "llama", 512),
        ("smollm3", {"use_sliding_window": True, "sliding_window": 512}, "smollm3", 512),
        ("qwen2", {"sliding_window": 512}, "qwen2", 2048),
        ("qwen2", {"sliding_window": 512, "use_sliding_window": True}, "qwen2", 2048),
        (
            "qwen2",
            {"sliding_window": 512, "use_sliding_window": True, "max_window_layers": 2},
            "qwen2",
            512,
        ),
        ("gemma3", {}, "gemma3", 2048),
    ],
)
def test_the_context_ends_at_a_window_that_cannot_slide(
    tmp_path, architecture, config, key, context
):
    folder = tiny_folder(tmp_path / "model", architecture, **config)
    assert keys_of(folder)[f"{key}.context_length"] == context


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "tokenizer_config.json"])
@pytest.mark.parametrize("content", [b'{"model', b"[]", b"\xff\xfe", b"[" * 100_000], ids=len)
def test_malformed_json(folder, name, content):
    (folder / name).write_bytes(content)
    assert f"{name} is cut off or malformed" in refusal(folder)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_missing_files(folder, name):
    (folder / name).unlink()
    assert name in refusal(folder)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: b"", "no whole safetensors header"),
        (lambda data: data[:100], "no whole safetensors header"),
        (lambda data: b"version https://git-lfs", "no whole safetensors header"),
        (lambda data: data[:-1], "it ends before"),
        (lambda data: data.replace(b"{", b"?", 1), "not JSON"),
        (lambda data: data.replace(b"shape", b"shope", 1), "'shape': Field required"),
        (lambda data: data.replace(b"F32", b"F16", 1), "does not fit its shape"),
        (lambda data: data.replace(b"F32", b"U32", 1), "already quantised"),
    ],
)
def test_malformed_weights(folder, spoil, words):
    file = folder / "model.safetensors"
    file.write_bytes(spoil(file.read_bytes()))
    assert words in refusal(folder)


def test_weights_that_are_not_numbers(folder):
    edit_weights(folder, lambda weights: weights["lm_head.weight"].put(7, np.nan))
    assert "'lm_head.weight' holds NaN" in refusal(folder)


def test_an_untied_model_needs_its_head(folder):
    edit_weights(folder, lambda weights: weights.pop("lm_head.weight"))
    assert "lacks the tensor 'lm_head.weight'" in refusal(folder)


def test_saved_rotary_frequencies_are_not_unexpected(folder):
    before = converted(folder, "8bit").read_bytes()
    extra = {"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(16)}
    edit_weights(folder, lambda weights: weights.update(extra))
    assert converted(folder, "8bit").read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda f: edit_json(f / "config.json", {"model_type": "mamba"}), Unconvertible),
        (lambda f: edit_json(f / "config.json", lambda c: c.pop("hidden_size")), Unconvertible),
        (lambda f: edit_json(f / "config.json", {"quantization": {"bits": 4}}), Unconvertible),
        (lambda f: (f / "tokenizer.json").rename(f / "tokenizer.model"), Unconvertible),
        (lambda f: (f / "tokenizer.json").rename(f / "vocab.json"), Unconvertible),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), Unconvertible),
        (lambda f: edit_weights(f, lambda w: w.update(x=w.pop("lm_head.weight"))), Unconvertible),
        (lambda f: edit_weights(f, lambda w: w.pop("lm_head.weight")), LoadError),
        (lambda f: edit_json(f / "config.json", {"intermediate_size": 96}), LoadError),
        (lambda f: (f / "tokenizer.json").unlink(), LoadError),
    ],
)
def test_only_sound_files_are_unconvertible_and_none_waits_its_turn(folder, spoil, kind):
    spoil(folder)
    with filelock.FileLock(state_folder("converted") / "lock"), pytest.raises(LoadError) as failure:
        converted(folder, "8bit")
    assert failure.type is kind


def test_pickled_weights(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "has no model.safetensors" in refusal(folder)


def test_shards_give_the_same_file(folder, sharded):
    assert converted(sharded, "8bit").read_bytes() == converted(folder, "8bit").read_bytes()


def test_a_missing_shard(sharded):
    (sharded / "part-1.safetensors").unlink()
    assert "part-1.safetensors is missing" in refusal(sharded)


def test_a_shard_outside_the_folder(folder, sharded):
    write_json(sharded / INDEX, {"weight_map": {"lm_head.weight": "../model/model.safetensors"}})
    assert "is not the name of a file beside it" in refusal(sharded)


def test_a_tensor_in_two_shards(sharded):
    write_safetensors(sharded / "part-1.safetensors", weights_of(sharded))
    assert "in another shard too" in refusal(sharded)
