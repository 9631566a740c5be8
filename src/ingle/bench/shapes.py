"""GGUF files with the shapes of popular models and random weights.

Such a model takes the time and memory of the real one at Q4_K_M, and needs no download.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGMLQuantizationType as Type
from gguf import GGUFReader, GGUFWriter, TokenType, quant_shape_to_byte_shape
from numpy.typing import NDArray

from ingle.backends.ggml.binding.libllama import library
from ingle.errors import SettingsError

_BLOCK = 256
_LOGIT_DEVIATION = 3.0
# Qwen3.5's gated delta layers
_STATE, _KEY_HEADS, _VALUE_HEADS, _CONVOLUTION, _ATTENTION_EVERY = 128, 16, 32, 4, 4


@dataclass(frozen=True, slots=True)
class ModelShape:
    architecture: str
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    tied: bool = False
    experts: int = 0
    experts_used: int = 0


SHAPES = {
    "llama-3.2-1b": ModelShape("llama", 16, 2048, 8192, 32, 8, 64, 128256, tied=True),
    "llama-3.1-8b": ModelShape("llama", 32, 4096, 14336, 32, 8, 128, 128256),
    "qwen3.5-4b": ModelShape("qwen35", 32, 2560, 9216, 16, 4, 256, 248320, tied=True),
    "qwen3-30b-a3b": ModelShape("qwen3moe", 48, 2048, 768, 32, 4, 128, 151936, False, 128, 8),
    # Nearly free to compute, so that the work around a step shows, as it does on a GPU.
    "vocabulary-only": ModelShape("llama", 1, 256, 256, 4, 1, 64, 248320),
}


def shape_named(text: str) -> ModelShape:
    """`text` is NAME or NAME:LAYERS."""
    name, has_layers, layers = text.partition(":")
    if name not in SHAPES:
        raise SettingsError(f"{name!r} is not a shape. Choose from {', '.join(SHAPES)}.")
    shape = SHAPES[name]
    if has_layers and layers not in map(str, range(1, shape.layers + 1)):
        raise SettingsError(f"{name} can have from 1 to {shape.layers} layers, not {layers!r}.")
    return replace(shape, layers=int(layers or shape.layers))


def write_model(shape: ModelShape, tokenizer: Path, path: Path) -> None:
    """The vocabulary and the chat template come from the GGUF file `tokenizer`."""
    writer = GGUFWriter(path, shape.architecture, use_temp_file=False)
    _add_sizes(writer, shape)
    words = _add_vocabulary(writer, tokenizer, shape.vocabulary)
    random = np.random.default_rng(0)
    tensors = list(_tensors(shape))
    for name, size, kind in tensors:
        stored = quant_shape_to_byte_shape(size, kind)
        writer.add_tensor_info(name, stored, np.dtype(np.uint8), int(np.prod(stored)), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, size, kind in tensors:
        if kind == Type.F32:
            writer.write_tensor_data(_floats(name, size, random).astype(np.float32))
            continue
        makes_logits = name == ("token_embd.weight" if shape.tied else "output.weight")
        blocks = _blocks(kind, (_LOGIT_DEVIATION if makes_logits else 1) / size[-1] ** 0.5)
        rows = random.choice(blocks, (int(np.prod(size[:-1])), size[-1] // _BLOCK))
        if makes_logits:
            rows[~words] = 0  # so a reply never ends by itself, and is valid text
        writer.write_tensor_data(rows)
    writer.close()


@cache
def _blocks(kind: Type, deviation: float) -> NDArray[np.uint8]:
    """Quantised Gaussian noise to draw from, since quantising a whole model takes minutes."""
    values = np.random.default_rng(0).normal(0, deviation, (4096, _BLOCK)).astype(np.float32)
    blocks = np.empty(quant_shape_to_byte_shape(values.shape, kind), np.uint8)
    quantize = library().ggml_quantize_chunk
    quantize(kind, values.ctypes.data, blocks.ctypes.data, 0, *values.shape, None)
    return blocks


def _floats(name: str, size: tuple[int, ...], random: np.random.Generator) -> NDArray[Any]:
    if len(size) > 1:
        return random.normal(0, size[-1] ** -0.5, size)
    return np.ones(size) if "norm" in name else -random.uniform(0.5, 2, size)


def _add_sizes(writer: GGUFWriter, shape: ModelShape) -> None:
    is_hybrid = shape.architecture == "qwen35"
    sizes = {
        "block_count": shape.layers,
        "context_length": 2**17,
        "embedding_length": shape.width,
        "feed_forward_length": shape.feed_forward,
        "attention.head_count": shape.heads,
        "attention.head_count_kv": shape.kv_heads,
        "attention.key_length": shape.head_size,
        "attention.value_length": shape.head_size,
        "rope.dimension_count": shape.head_size // (4 if is_hybrid else 1),
    }
    if shape.experts:
        sizes["expert_count"], sizes["expert_used_count"] = shape.experts, shape.experts_used
        sizes["expert_feed_forward_length"] = shape.feed_forward
    if is_hybrid:
        writer.add_rope_dimension_sections([11, 11, 10, 0])
        sizes |= {
            "full_attention_interval": _ATTENTION_EVERY,
            "ssm.conv_kernel": _CONVOLUTION,
            "ssm.state_size": _STATE,
            "ssm.group_count": _KEY_HEADS,
            "ssm.time_step_rank": _VALUE_HEADS,
            "ssm.inner_size": _STATE * _VALUE_HEADS,
        }
    for key, size in sizes.items():
        writer.add_uint32(f"{shape.architecture}.{key}", size)
    writer.add_layer_norm_rms_eps(1e-6)


def _add_vocabulary(writer: GGUFWriter, source: Path, size: int) -> NDArray[np.bool_]:
    """Fills it up with made-up words. Returns which tokens are plain words."""
    fields = GGUFReader(source).fields
    if fields["tokenizer.ggml.model"].contents() != "gpt2":
        raise SettingsError(f"--shape needs a byte-level BPE vocabulary, and {source} has none.")
    tokens, kinds = (fields[f"tokenizer.ggml.{key}"].contents() for key in ("tokens", "token_type"))
    if len(tokens) > size:
        raise SettingsError(f"{source} has more tokens than the {size} of this shape.")
    made_up = [f"Ġ{number:x}q" for number in range(len(tokens), size)]
    tokens, kinds = tokens + made_up, kinds + [int(TokenType.NORMAL)] * len(made_up)
    own = {"tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": kinds}
    for key, field in fields.items():
        if key.startswith("tokenizer."):
            writer.add_key_value(key, own.get(key) or field.contents(), *field.types)
    is_text = [token[:1] == "Ġ" and token[1:].isascii() for token in tokens]
    return np.array(
        [text and kind == TokenType.NORMAL for text, kind in zip(is_text, kinds, strict=True)]
    )


def _tensors(shape: ModelShape) -> Iterator[tuple[str, tuple[int, ...], Type]]:
    embedding = shape.vocabulary, shape.width
    yield "token_embd.weight", embedding, Type.Q6_K if shape.tied else Type.Q4_K
    if not shape.tied:
        yield "output.weight", embedding, Type.Q6_K
    yield "output_norm.weight", (shape.width,), Type.F32
    for layer in range(shape.layers):
        matrices, floats = _layer(shape, layer)
        for name, size in matrices.items():
            # Q4_K_M gives these more bits in half of the layers.
            is_finer = layer % 2 and name.startswith(("attn_v", "attn_qkv", "ffn_down"))
            yield f"blk.{layer}.{name}.weight", size, Type.Q6_K if is_finer else Type.Q4_K
        yield from ((f"blk.{layer}.{name}", size, Type.F32) for name, size in floats.items())


def _layer(shape: ModelShape, layer: int) -> tuple[dict[str, tuple[int, ...]], ...]:
    """The sizes of its quantised matrices, and of its other tensors."""
    width, is_hybrid = shape.width, shape.architecture == "qwen35"
    norms = {"attn_norm": width, "post_attention_norm" if is_hybrid else "ffn_norm": width}
    floats: dict[str, tuple[int, ...]] = {}
    matrices: dict[str, tuple[int, ...]]
    if is_hybrid and (layer + 1) % _ATTENTION_EVERY:
        values = _STATE * _VALUE_HEADS
        channels = values + 2 * _STATE * _KEY_HEADS
        heights = {"attn_qkv": channels, "attn_gate": values}
        heights |= dict.fromkeys(("ssm_alpha", "ssm_beta"), _VALUE_HEADS)
        matrices = {"ssm_out": (width, values)}
        floats |= dict.fromkeys(("ssm_a", "ssm_dt.bias"), (_VALUE_HEADS,))
        floats["ssm_conv1d.weight"] = channels, _CONVOLUTION
        norms["ssm_norm"] = _STATE
    else:
        queries, keys = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
        heights = {"attn_q": 2 * queries if is_hybrid else queries, "attn_k": keys, "attn_v": keys}
        matrices = {"attn_output": (width, queries)}
        if shape.architecture != "llama":
            norms |= dict.fromkeys(("attn_q_norm", "attn_k_norm"), shape.head_size)
    matrices |= {name: (height, width) for name, height in heights.items()}
    up, down = (shape.feed_forward, width), (width, shape.feed_forward)
    for name, size in (("ffn_gate", up), ("ffn_up", up), ("ffn_down", down)):
        matrices |= {f"{name}_exps": (shape.experts, *size)} if shape.experts else {name: size}
    if shape.experts:
        floats["ffn_gate_inp.weight"] = shape.experts, width
    return matrices, floats | {f"{name}.weight": (size,) for name, size in norms.items()}
