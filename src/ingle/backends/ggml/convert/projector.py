"""The vision tower of SmolVLM, Idefics3 or Gemma 3, as the GGUF file that mtmd loads.

All three are a SigLIP encoder. They differ in how its patches become the text model's tokens.
"""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ingle.backends.ggml.convert.tensors import ConversionPlan, Tensor, biased, matched
from ingle.fileformats.configs import Layers, Scale, Size, checked, require_values
from ingle.fileformats.model_folder import damaged, read_json, unsupported
from ingle.fileformats.safetensors import Weight

_TOWER = re.compile(
    r"(model\.)?(vision_tower\.vision_model|vision_tower|vision_model|connector"
    r"|multi_modal_projector)\."
)
_LAYER = {
    "layer_norm1": ("ln1", "hidden"),
    "self_attn.q_proj": ("attn_q", "hidden hidden"),
    "self_attn.k_proj": ("attn_k", "hidden hidden"),
    "self_attn.v_proj": ("attn_v", "hidden hidden"),
    "self_attn.out_proj": ("attn_out", "hidden hidden"),
    "layer_norm2": ("ln2", "hidden"),
    "mlp.fc1": ("ffn_up", "ffn hidden"),
    "mlp.fc2": ("ffn_down", "hidden ffn"),
}
_CONNECTORS = {
    "idefics3": [("modality_projection.proj.weight", "mm.model.fc.weight", "text merged")],
    "gemma3": [
        ("mm_soft_emb_norm.weight", "mm.soft_emb_norm.weight", "hidden"),
        ("mm_input_projection_weight", "mm.input_projection.weight", "hidden text"),
    ],
}
# What transformers assumes where the two kinds differ.
_DEFAULTS = {
    "idefics3": {"hidden_size": 1152, "num_attention_heads": 16, "patch_size": 32},
    "gemma3": {"hidden_size": 768, "num_attention_heads": 12, "patch_size": 16},
}
_FIXED_ENCODER = {"hidden_act": ("gelu_pytorch_tanh",), "num_channels": (3,)}
_FIXED_PIXELS = {"do_normalize": (True,), "do_rescale": (True,), "rescale_factor": (1 / 255,)}
# mtmd adds or transposes these, which it cannot do with quantised values.
_UNQUANTISED = ("v.position_embd.weight", "mm.input_projection.weight")


class _Encoder(BaseModel):
    hidden_size: Size
    intermediate_size: Size = 3072
    num_hidden_layers: Layers = 12
    num_attention_heads: Size
    image_size: Size = 224
    patch_size: Size
    layer_norm_eps: Scale = 1e-6


class _Connector(BaseModel):
    scale_factor: Size = 2
    mm_tokens_per_image: Size = 256
    vision_config: dict[str, Any] = {}


class _Edge(BaseModel):
    longest_edge: Size | None = None


class _Pixels(BaseModel):
    """preprocessor_config.json."""

    image_mean: Annotated[list[float], Field(min_length=3, max_length=3)] = [0.5] * 3
    image_std: Annotated[list[Scale], Field(min_length=3, max_length=3)] = [0.5] * 3
    size: _Edge = _Edge(longest_edge=4 * 364)
    max_image_size: _Edge = _Edge(longest_edge=364)


def split_tower(weights: Mapping[str, Weight]) -> tuple[dict[str, Weight], dict[str, Weight]]:
    """The text model's weights, and the tower's by their names within it."""
    text, tower = {}, {}
    for name, weight in weights.items():
        if not (prefix := _TOWER.match(name)):
            text[name] = weight
        # SigLIP's pooling head plays no part in what the text model is given.
        elif not name.startswith("head.", prefix.end()):
            tower[name[prefix.end() :]] = weight
    return text, tower


def plan_tower(folder: Path, weights: Mapping[str, Weight], text_width: int) -> ConversionPlan:
    file = folder / "config.json"
    raw = read_json(file)
    kind = "gemma3" if raw.get("model_type") == "gemma3" else "idefics3"
    connector = checked(_Connector, raw, file)
    require_values(connector.vision_config, _FIXED_ENCODER, "a vision tower")
    encoder = checked(_Encoder, _DEFAULTS[kind] | connector.vision_config, file)
    side = encoder.image_size // encoder.patch_size
    merge = connector.scale_factor
    if kind == "gemma3":
        merge = side // math.isqrt(connector.mm_tokens_per_image)
    if not side or not merge or encoder.hidden_size % encoder.num_attention_heads:
        raise damaged(file, "the sizes of its vision tower do not fit together")
    if side % merge or encoder.image_size % encoder.patch_size:
        raise unsupported("a vision tower whose patches do not divide its images evenly")
    if encoder.intermediate_size == encoder.hidden_size:
        # mtmd would take it for an old file, and swap the two matrices.
        raise unsupported("a vision tower whose intermediate_size is its hidden_size")

    sizes = {
        "hidden": encoder.hidden_size,
        "ffn": encoder.intermediate_size,
        "rgb": 3,
        "patch": encoder.patch_size,
        "patches": side**2,
        "merged": encoder.hidden_size * merge**2,
        "text": text_width,
    }
    pairs = matched(_expected(encoder, kind), weights, sizes, folder)
    keys = {
        "image_size": encoder.image_size,
        "patch_size": encoder.patch_size,
        "embedding_length": encoder.hidden_size,
        "feed_forward_length": encoder.intermediate_size,
        "projection_dim": text_width,
        "block_count": encoder.num_hidden_layers,
        "attention.head_count": encoder.num_attention_heads,
        "attention.layer_norm_epsilon": encoder.layer_norm_eps,
        "projector.scale_factor": merge,
        **_pixel_keys(folder / "preprocessor_config.json", kind, encoder),
    }
    metadata = {
        "general.type": "mmproj",
        "clip.has_vision_encoder": True,
        "clip.projector_type": kind,
        "clip.use_gelu": True,
        **{f"clip.vision.{key}": value for key, value in keys.items()},
    }
    return ConversionPlan("clip", metadata, [_tensor(name, weight) for name, weight in pairs])


def _pixel_keys(file: Path, kind: str, encoder: _Encoder) -> dict[str, Any]:
    # Gemma's file says no more than its config does, so a folder without it can still see.
    raw = read_json(file, optional=kind == "gemma3")
    require_values(raw, _FIXED_PIXELS, "an image processor")
    pixels = checked(_Pixels, raw, file)
    keys = {"image_mean": pixels.image_mean, "image_std": pixels.image_std}
    if kind == "gemma3":
        return keys
    if pixels.max_image_size.longest_edge != encoder.image_size:
        raise unsupported("an image processor whose tiles are not of its vision tower's size")
    return keys | {"preproc_image_size": pixels.size.longest_edge or encoder.image_size}


def _expected(encoder: _Encoder, kind: str) -> Iterator[tuple[str, str, str]]:
    yield "embeddings.patch_embedding.weight", "v.patch_embd.weight", "hidden rgb patch patch"
    yield "embeddings.patch_embedding.bias", "v.patch_embd.bias", "hidden"
    yield "embeddings.position_embedding.weight", "v.position_embd.weight", "patches hidden"
    for index in range(encoder.num_hidden_layers):
        for source, (name, axes) in _LAYER.items():
            yield from biased(f"encoder.layers.{index}.{source}", f"v.blk.{index}.{name}", axes)
    yield from biased("post_layernorm", "v.post_ln", "hidden")
    yield from _CONNECTORS[kind]


def _tensor(name: str, weight: Weight) -> Tensor:
    if name == "mm.soft_emb_norm.weight":
        # Gemma's norms keep their weights less one.
        return Tensor(name, weight.shape, lambda start, stop: weight.rows(start, stop) + 1)
    quantisable = len(weight.shape) == 2 and name not in _UNQUANTISED
    return Tensor(name, weight.shape, weight.rows, weight.dtype if quantisable else None)
