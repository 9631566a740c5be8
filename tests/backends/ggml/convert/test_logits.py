"""Unquantised, a converted model computes what transformers computes."""

import json
from contextlib import closing

import numpy as np
import pytest

from ingle.backends.ggml.convert import converted, converted_projector
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.multimodal.mtmd import Cut, Projector
from tests.support.backends.logits import gguf_logits
from tests.support.backends.models import (
    ARCHITECTURES,
    smol_folder,
    tiny_folder,
    tiny_vision_folder,
    write_json,
)

pytestmark = pytest.mark.reference

TOKENS = np.random.default_rng(0).integers(3, 259, 80).tolist()
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
VARIANTS = {
    **{name: (name, {}) for name in ARCHITECTURES},
    **{f"{name} tied": (name, {"tie_word_embeddings": True}) for name in ARCHITECTURES},
    "llama 3 scaling": ("llama", {"rope_scaling": LLAMA3, "rope_theta": 500.0}),
    "linear scaling": ("llama", {"rope_scaling": {"type": "linear", "factor": 4.0}}),
    "biases": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "own head size": ("llama", {"head_dim": 48, "num_attention_heads": 4}),
    "grouped heads": ("llama", {"num_attention_heads": 4, "num_key_value_heads": 2}),
    "coarse epsilon": ("llama", {"rms_norm_eps": 0.1}),
    "mistral within its window": ("mistral", {"sliding_window": 80}),
    "smollm3 as published": (
        "smollm3",
        {"num_hidden_layers": 8, "no_rope_layers": [1, 1, 1, 0] * 2, "rope_theta": 5e6},
    ),
    "smollm3 within its window": ("smollm3", {"use_sliding_window": True, "sliding_window": 80}),
    "qwen2 scaled": ("qwen2", {"rope_scaling": {"rope_type": "linear", "factor": 2.0}}),
    "gemma3 scaled": (
        "gemma3",
        {"rope_scaling": {"rope_type": "linear", "factor": 8.0}, "rope_local_base_freq": 100.0},
    ),
    "gemma3 irregular": (
        "gemma3",
        {"layer_types": ["full_attention", *["sliding_attention"] * 2, "full_attention"]},
    ),
    "gemma3 without windows": ("gemma3", {"sliding_window_pattern": 1}),
    "gemma3 capped": ("gemma3", {"final_logit_softcapping": 2.0}),
    "lfm2 wide kernel": ("lfm2", {"conv_L_cache": 4, "norm_eps": 0.1}),
}


def reference_model(folder, kind="AutoModelForCausalLM"):
    import torch
    import transformers

    torch.set_num_threads(1)
    model, report = getattr(transformers, kind).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"] and not report["unexpected_keys"]
    return model


def assert_agrees(folder, model, tokens=TOKENS, quantize="none", tolerance=1e-4):
    import torch

    with torch.no_grad():
        expected = model(input_ids=torch.tensor([tokens])).logits[0].numpy()
    assert expected.std() > 0.5
    # ggml looks GELU up in a table of float16 values.
    tolerance = 5e-3 if "gemma" in model.config.model_type else tolerance
    actual = gguf_logits(converted(folder, quantize), tokens)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("variant", VARIANTS)
def test_tiny_models_in_old_and_new_spelling(tmp_path, variant):
    architecture, config = VARIANTS[variant]
    folder = tiny_folder(tmp_path / "old", architecture, **config)
    model = reference_model(folder)
    assert_agrees(folder, model)

    saved = tiny_folder(tmp_path / "new")
    (saved / "model.safetensors").unlink()
    model.save_pretrained(saved, max_shard_size="200KB")
    assert "rope_parameters" in json.loads((saved / "config.json").read_text())
    assert len(list(saved.glob("*.safetensors"))) > 1
    assert_agrees(saved, model)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_sources(tmp_path, dtype):
    folder = tiny_folder(tmp_path / "model", dtype=dtype)
    assert_agrees(folder, reference_model(folder), quantize="f32")


def test_lfm2_derives_its_feed_forward_size(tmp_path):
    folder = tiny_folder(tmp_path / "model", "lfm2")
    config = json.loads((folder / "config.json").read_text())
    del config["intermediate_size"]
    config |= {"block_ff_dim": 150, "block_auto_adjust_ff_dim": True, "block_multiple_of": 32}
    write_json(folder / "config.json", config)
    assert_agrees(folder, reference_model(folder))


def assert_sees_alike(folder, model):
    """On the first tile of an image that needs no scaling."""
    import torch

    gemma = model.config.model_type == "gemma3"
    side = 32 if gemma else 64
    image = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    settings = json.loads((folder / "preprocessor_config.json").read_text())
    tile = (image[:32, :32] / 255 - settings["image_mean"]) / settings["image_std"]
    pixels = torch.tensor(tile).float().permute(2, 0, 1)[None]
    with torch.no_grad():
        features = model.model.get_image_features(pixels if gemma else pixels[None])
    path = converted_projector(folder, "none")
    with (
        closing(GgmlModel(converted(folder, "none"))) as text,
        closing(Projector(path, text, threads=1, most_cells=None)) as projector,
    ):
        cut = next(piece for piece in projector.lay_out(side, side) if isinstance(piece, Cut))
        actual = projector.encode(image, cut)
    assert actual.std() > 0.5
    np.testing.assert_allclose(actual, features.pooler_output[0], rtol=0, atol=5e-3)


@pytest.mark.parametrize("kind", ["idefics3", "smolvlm", "gemma3"])
def test_both_halves_of_a_vision_model(tmp_path, kind):
    folder = tiny_vision_folder(tmp_path / "old", kind)
    model = reference_model(folder, "AutoModelForImageTextToText")
    saved = tiny_vision_folder(tmp_path / "new", kind)
    (saved / "model.safetensors").unlink()
    model.save_pretrained(saved, max_shard_size="200KB")
    for each in (folder, saved):
        assert_agrees(each, model)
        assert_sees_alike(each, model)


def test_smollm2():
    from tokenizers import Tokenizer

    folder = smol_folder()
    text = "<|im_start|>user\nName three rivers of Europe, and the seas that they reach.<|im_end|>"
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    model = reference_model(folder)
    assert_agrees(folder, model, tokens, "f32", tolerance=1e-3)
    # The weights stay bfloat16, and ggml rounds the activations to match them.
    assert_agrees(folder, model, tokens, "none", tolerance=0.5)
