import gguf
import numpy as np
import pytest

from ingle.backends.ggml.convert import converted, writer
from ingle.models.details import read_details
from ingle.types import ModelSource
from tests.support.backends.conversion import edit_weights, refusal, weights_of
from tests.support.backends.logits import gguf_logits
from tests.support.backends.models import ARCHITECTURES, tiny_folder, tiny_gguf

TOKENS = list(range(3, 40))
UP, DOWN = "blk.0.ffn_up.weight", "blk.0.ffn_down.weight"


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def values_of(tensor):
    return gguf.dequantize(tensor.data, tensor.tensor_type)


@pytest.mark.parametrize(
    ("quantize", "long_rows", "short_rows", "vocabulary", "error"),
    [
        ("8bit", "Q8_0", "Q8_0", "Q8_0", 0.01),
        ("4bit", "Q4_0", "Q4_0", "Q6_K", 0.1),
        ("F32", "F32", "F32", "F32", 0),
        ("f16", "F16", "F16", "F16", 0.001),
        ("bf16", "BF16", "BF16", "BF16", 0.002),
        ("Q6_K", "Q6_K", "Q8_0", "Q6_K", 0.02),
        ("q5_k", "Q5_K", "Q5_1", "Q6_K", 0.05),
        ("q5_1", "Q5_1", "Q5_1", "Q6_K", 0.05),
        ("q5_0", "Q5_0", "Q5_0", "Q6_K", 0.05),
        ("q4_K", "Q4_K", "Q5_0", "Q6_K", 0.1),
        ("q4_1", "Q4_1", "Q4_1", "Q6_K", 0.1),
        ("iq4_nl", "IQ4_NL", "IQ4_NL", "Q6_K", 0.1),
        ("iq4_xs", "IQ4_XS", "IQ4_NL", "Q6_K", 0.1),
        ("q3_k", "Q3_K", "Q4_0", "Q6_K", 0.2),
        ("q2_k", "Q2_K", "Q4_0", "Q6_K", 0.35),
    ],
)
def test_each_recipe(tmp_path, quantize, long_rows, short_rows, vocabulary, error):
    folder = tiny_folder(tmp_path / "model", hidden_size=256, num_hidden_layers=1)
    path = converted(folder, quantize)
    tensors, weights = tensors_of(path), weights_of(folder)
    names = (UP, DOWN, "token_embd.weight", "output.weight", "output_norm.weight")
    types = [tensors[name].tensor_type.name for name in names]
    assert types == [long_rows, short_rows, vocabulary, vocabulary, "F32"]
    details = read_details(ModelSource("tiny", path))
    assert "general.file_type" in details.metadata
    assert details.quantisation.removesuffix("_S") == long_rows
    for name, source in ((UP, "up"), (DOWN, "down")):
        exact = weights[f"model.layers.0.mlp.{source}_proj.weight"]
        assert (values_of(tensors[name]) - exact).std() <= error * exact.std()
    assert gguf_logits(path, TOKENS).std() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_eight_bits_stay_near_the_exact_logits(tmp_path, architecture):
    exact = gguf_logits(tiny_gguf(tmp_path / "exact", architecture), TOKENS)
    rounded = gguf_logits(tiny_gguf(tmp_path / "rounded", architecture, quantize="8bit"), TOKENS)
    assert 0 < (rounded - exact).std() < 0.1 * exact.std()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_none_keeps_every_bit(tmp_path, dtype):
    folder = tiny_folder(tmp_path / "model", dtype=dtype)
    stored = tensors_of(converted(folder, "none"))[UP].data.tobytes()
    assert stored in (folder / "model.safetensors").read_bytes()


def test_rows_that_fit_no_block_stay_as_they_are(tmp_path):
    path = tiny_gguf(tmp_path, quantize="4bit", intermediate_size=100, dtype="bfloat16")
    tensors = tensors_of(path)
    assert [tensors[name].tensor_type.name for name in (UP, DOWN)] == ["Q4_0", "BF16"]
    assert np.isfinite(gguf_logits(path, TOKENS)).all()


def test_the_size_of_the_slices_makes_no_difference(tmp_path, monkeypatch):
    config = {"quantize": "8bit", "attention_bias": True, "num_hidden_layers": 1}
    whole = tiny_gguf(tmp_path / "whole", **config)
    monkeypatch.setattr(writer, "_SLICE_VALUES", 50)
    assert tiny_gguf(tmp_path / "sliced", **config).read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("quantize", ["Q4_K_M", "3bit", "iq1_s", ""])
def test_an_unknown_value_lists_the_known_ones(tmp_path, quantize):
    assert "Choose one of: 8bit, 4bit, none" in refusal(tmp_path, quantize)


def test_values_that_the_type_cannot_hold(tmp_path):
    folder = tiny_folder(tmp_path / "model")
    edit_weights(folder, lambda weights: weights["lm_head.weight"].fill(-1e6))
    assert "output.weight holds values too large for F16" in refusal(folder, "f16")
    assert converted(folder, "none").exists()
