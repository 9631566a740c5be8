"""GGUF files with the dimensions of popular models and a hole where the weights would be.

llama.cpp plans contexts for them as for the real ones, and they take no disk.
"""

import os
from dataclasses import dataclass, field
from math import prod

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type


@dataclass
class Sketch:
    """Shapes have the rows first. A tensor's name gets `.weight` unless it has an ending."""

    architecture: str
    keys: dict
    tensors: dict = field(default_factory=dict)

    def add(self, kind, layer=None, **shapes):
        for name, shape in shapes.items():
            name = name.replace("__", ".") if "__" in name or name == "ssm_a" else f"{name}.weight"
            prefix = "" if layer is None else f"blk.{layer}."
            self.tensors[prefix + name] = np.atleast_1d(shape).tolist(), kind

    def add_attention(self, kind, layer, width, queries, keys, gated=False):
        heights = {"attn_q": queries * (1 + gated), "attn_k": keys, "attn_v": keys}
        self.add(kind, layer, **{name: (height, width) for name, height in heights.items()})
        self.add(kind, layer, attn_output=(width, queries))
        self.add(Type.F32, layer, attn_norm=width, post_attention_norm=width)

    def add_feed_forward(self, kinds, layer, width, inner, ending="", experts=()):
        up, down = (*experts, inner, width), (*experts, width, inner)
        self.add(kinds[0], layer, **{f"ffn_gate{ending}": up, f"ffn_up{ending}": up})
        self.add(kinds[1], layer, **{f"ffn_down{ending}": down})

    def write(self, path):
        writer, size = gguf.GGUFWriter(path, self.architecture), 0
        for name, value in self.keys.items():
            kind = gguf.GGUFValueType.UINT32 if type(value) is int else None
            key = f"{self.architecture}.{name}"
            writer.add_key_value(key, value, kind or gguf.GGUFValueType.get_type(value))
        writer.add_tokenizer_model("none")
        writer.add_token_list([b"-"] * self.keys["vocab_size"])
        for name, (shape, kind) in self.tensors.items():
            length = prod(gguf.quant_shape_to_byte_shape(shape, kind))
            writer.add_tensor_info(name, shape, np.dtype(np.float32), length, kind)
            size += length + writer.data_alignment
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        writer.close()
        os.truncate(path, path.stat().st_size + size)
        return path


def _sketch(architecture, layers, width, heads, kv_heads, head, vocabulary, context=2**18):
    attention = {"head_count": heads, "head_count_kv": kv_heads, "layer_norm_rms_epsilon": 1e-6}
    attention |= {"key_length": head, "value_length": head}
    keys = {"block_count": layers, "embedding_length": width, "context_length": context}
    keys |= {f"attention.{name}": value for name, value in attention.items()}
    sketch = Sketch(architecture, keys | {"vocab_size": vocabulary})
    sketch.add(Type.F32, output_norm=width)
    return sketch


def _mixture(experts, used, inner):
    return {"expert_count": experts, "expert_used_count": used, "expert_feed_forward_length": inner}


def _q4_k_m(layer):
    return Type.Q4_K, Type.Q6_K if layer % 2 else Type.Q4_K


def _qwen35(layers, width, kv_heads, inner, tied=False, experts=0):
    words, values, channels = 248320, 4096, 8192
    sketch = _sketch("qwen35moe" if experts else "qwen35", layers, width, 16, kv_heads, 256, words)
    sketch.keys |= {
        "feed_forward_length": inner,
        "full_attention_interval": 4,
        "rope.dimension_count": 64,
        "rope.dimension_sections": [11, 11, 10, 0],
        "ssm.conv_kernel": 4,
        "ssm.group_count": 16,
        "ssm.state_size": 128,
        "ssm.time_step_rank": 32,
        "ssm.inner_size": values,
    }
    sketch.add(Type.Q6_K, **{"token_embd" if tied else "output": (words, width)})
    if not tied:
        sketch.add(Type.Q4_K, token_embd=(words, width))
    if experts:
        sketch.keys |= _mixture(experts, 8, inner) | {"expert_shared_feed_forward_length": inner}
    mixing = Type.Q8_0 if experts else Type.Q5_K
    for layer in range(layers):
        if layer % 4 == 3:
            sketch.add_attention(mixing, layer, width, 16 * 256, kv_heads * 256, gated=True)
            sketch.add(Type.F32, layer, attn_q_norm=256, attn_k_norm=256)
        else:
            sketch.add(mixing, layer, attn_qkv=(channels, width), attn_gate=(values, width))
            sketch.add(mixing, layer, ssm_out=(width, values))
            sketch.add(Type.Q8_0, layer, ssm_alpha=(32, width), ssm_beta=(32, width))
            sketch.add(Type.F32, layer, ssm_conv1d=(channels, 4), ssm_dt__bias=32, ssm_a=32)
            sketch.add(Type.F32, layer, ssm_norm=128, attn_norm=width, post_attention_norm=width)
        if experts:
            sketch.add_feed_forward((Type.Q4_K, Type.Q5_K), layer, width, inner, "_exps", [experts])
            sketch.add_feed_forward((mixing, mixing), layer, width, inner, "_shexp")
            sketch.add(Type.F32, layer, ffn_gate_inp=(experts, width), ffn_gate_inp_shexp=width)
        else:
            sketch.add_feed_forward(_q4_k_m(layer), layer, width, inner)
    return sketch


def _gemma4(layers, width, heads, window_kv_heads, inner, experts=0):
    slides = [layer % 6 < 5 for layer in range(layers)]
    kv_heads = [window_kv_heads if sliding else window_kv_heads // 4 for sliding in slides]
    sketch = _sketch("gemma4", layers, width, heads, kv_heads, 512, 2**18)
    sketch.keys |= {
        "feed_forward_length": inner,
        "embedding_length_per_layer_input": 0,
        "attention.sliding_window": 1024,
        "attention.sliding_window_pattern": slides,
        **{f"attention.{name}_length_swa": 256 for name in ("key", "value")},
        **(_mixture(experts, 8, 704) if experts else {}),
    }
    sketch.add(Type.Q6_K, token_embd=(2**18, width))
    sketch.add(Type.F32, rope_freqs=256)
    for layer, sliding in enumerate(slides):
        head = 256 if sliding else 512
        sketch.add_attention(Type.Q4_K, layer, width, heads * head, kv_heads[layer] * head)
        sketch.add(Type.F32, layer, attn_q_norm=head, attn_k_norm=head)
        sketch.add(Type.F32, layer, ffn_norm=width, post_ffw_norm=width)
        # The mixture's rows are too short for K-quants.
        kinds = (Type.Q4_K, Type.Q8_0 if layer % 2 else Type.Q5_0) if experts else _q4_k_m(layer)
        sketch.add_feed_forward(kinds, layer, width, inner)
        if experts:
            sketch.add_feed_forward(kinds, layer, width, 704, "_exps", [experts])
            norms = "pre_ffw_norm_2", "post_ffw_norm_1", "post_ffw_norm_2", "ffn_gate_inp__scale"
            sketch.add(
                Type.F32, layer, ffn_gate_inp=(experts, width), **dict.fromkeys(norms, width)
            )
    return sketch


def _gpt_oss():
    width, words, experts = 2880, 201088, 32
    sketch = _sketch("gpt-oss", 24, width, 64, 8, 64, words, context=2**17)
    sketch.keys |= _mixture(experts, 4, width)
    sketch.keys |= {"feed_forward_length": width, "attention.sliding_window": 128}
    sketch.add(Type.Q8_0, token_embd=(words, width), output=(words, width))
    biases = {f"ffn_{name}_exps__bias": (experts, width) for name in ("gate", "up", "down")}
    for layer in range(24):
        sketch.add_attention(Type.Q8_0, layer, width, 64 * 64, 8 * 64)
        sketch.add_feed_forward([Type.MXFP4] * 2, layer, width, width, "_exps", [experts])
        sketch.add(Type.F32, layer, ffn_gate_inp=(experts, width), ffn_gate_inp__bias=experts)
        sketch.add(Type.F32, layer, attn_sinks=64, attn_output__bias=width, **biases)
    return sketch


def _dense(layers, width, heads, kv_heads, head, inner, words, context=2**17):
    """Other models' dimensions, in Llama's architecture."""
    sketch = _sketch("llama", layers, width, heads, kv_heads, head, words, context)
    sketch.keys |= {"feed_forward_length": inner, "rope.dimension_count": head}
    sketch.add(Type.Q4_K, token_embd=(words, width))
    sketch.add(Type.Q6_K, output=(words, width))
    queries, keys = heads * head, kv_heads * head
    for layer in range(layers):
        sketch.add(Type.Q4_K, layer, attn_q=(queries, width), attn_output=(width, queries))
        sketch.add(Type.Q4_K, layer, attn_k=(keys, width), attn_v=(keys, width))
        sketch.add(Type.F32, layer, attn_norm=width, ffn_norm=width)
        sketch.add_feed_forward(_q4_k_m(layer), layer, width, inner)
    return sketch


SKETCHES = {
    "embedder": lambda: _dense(6, 512, 8, 8, 64, 1536, 30522, context=512),
    "llama-3.2-3b": lambda: _dense(28, 3072, 24, 8, 128, 8192, 128256),
    "other-3b": lambda: SKETCHES["llama-3.2-3b"](),
    "phi-3-mini": lambda: _dense(32, 3072, 32, 32, 96, 8192, 32064),
    "qwen3-4b": lambda: _dense(36, 2560, 32, 8, 128, 9728, 151936, context=40960),
    "qwen3.5-4b": lambda: _qwen35(32, 2560, 4, 9216, tied=True),
    "qwen3.5-9b": lambda: _qwen35(32, 4096, 4, 12288),
    "qwen3.6-35b-a3b": lambda: _qwen35(40, 2048, 2, 512, experts=256),
    "gemma-4-26b": lambda: _gemma4(30, 2816, 16, 8, 2112, experts=128),
    "gemma-4-31b": lambda: _gemma4(60, 5376, 32, 16, 21504),
    "gpt-oss-20b": _gpt_oss,
}


def hole(path, size):
    path.touch()
    os.truncate(path, size)
    return path
