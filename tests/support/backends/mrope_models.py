"""Tiny random Qwen models that see, written straight as GGUF: the converter has no M-RoPE.

An image gives a cell for each 8 by 8 pixels. The vocabulary is `tiny_folder`'s.
"""

import gguf
import numpy as np

from tests.support.backends.models import random_weights, tiny_gguf, with_biases

_WIDTH, _HEAD, _FFN, _VOCABULARY = 64, 32, 128, 271
_FEED_FORWARD = {"ffn_gate": (_FFN, _WIDTH), "ffn_up": (_FFN, _WIDTH), "ffn_down": (_WIDTH, _FFN)}
_ATTENTION = {"attn_k": (_HEAD, _WIDTH), "attn_v": (_HEAD, _WIDTH), "attn_output": (_WIDTH, _WIDTH)}
_KEYS = {
    "block_count": 4,
    "context_length": 2048,
    "embedding_length": _WIDTH,
    "feed_forward_length": _FFN,
    "attention.head_count": 2,
    "attention.head_count_kv": 1,
    "attention.layer_norm_rms_epsilon": 1e-6,
    "rope.dimension_sections": [6, 5, 5, 0],
}
_HYBRID_KEYS = {
    "full_attention_interval": 2,
    "ssm.conv_kernel": 4,
    "ssm.inner_size": 2 * _HEAD,
    "ssm.state_size": _HEAD,
    "ssm.time_step_rank": 2,
    "ssm.group_count": 1,
}


def tiny_mrope_gguf(folder, architecture):
    """The model and its projector. `qwen2vl` has attention alone, and `qwen35` is a hybrid."""
    hybrid = architecture == "qwen35"
    fields = gguf.GGUFReader(tiny_gguf(folder)).fields
    keys = {
        name: field.contents() for name, field in fields.items() if name.startswith("tokenizer")
    }
    own = _KEYS | (_HYBRID_KEYS if hybrid else {})
    keys |= {f"{architecture}.{name}": value for name, value in own.items()}
    shapes = {"token_embd": (_VOCABULARY, _WIDTH), "output_norm": (_WIDTH,)}
    shapes["output"] = shapes["token_embd"]
    for index in range(4):
        layer = _hybrid_layer(index) if hybrid else _attention_layer()
        shapes |= {f"blk.{index}.{name}": shape for name, shape in layer.items()}
    weights = random_weights({f"{name}.weight": shape for name, shape in shapes.items()})
    for index in (0, 2) if hybrid else ():
        weights[f"blk.{index}.ssm_a"] = np.full(2, -0.02, np.float32)  # it forgets slowly
        weights[f"blk.{index}.ssm_dt.bias"] = np.zeros(2, np.float32)
    model = _write(folder / "model.gguf", architecture, keys, weights)
    return model, _projector(folder / "mmproj.gguf")


def _attention_layer():
    norms = {"attn_norm": (_WIDTH,), "ffn_norm": (_WIDTH,)}
    return norms | _FEED_FORWARD | _ATTENTION | {"attn_q": (_WIDTH, _WIDTH)}


def _hybrid_layer(index):
    shared = {"attn_norm": (_WIDTH,), "post_attention_norm": (_WIDTH,), **_FEED_FORWARD}
    if index % 2:
        queries = {"attn_q": (2 * _WIDTH, _WIDTH), "attn_q_norm": (_HEAD,), "attn_k_norm": (_HEAD,)}
        return shared | _ATTENTION | queries
    return shared | {
        "attn_qkv": (4 * _HEAD, _WIDTH),
        "attn_gate": (2 * _HEAD, _WIDTH),
        "ssm_conv1d": (4 * _HEAD, 4),
        "ssm_beta": (2, _WIDTH),
        "ssm_alpha": (2, _WIDTH),
        "ssm_norm": (_HEAD,),
        "ssm_out": (_WIDTH, 2 * _HEAD),
    }


def _projector(path):
    vision = {
        "image_size": 32,
        "patch_size": 4,
        "embedding_length": 32,
        "feed_forward_length": 64,
        "projection_dim": _WIDTH,
        "block_count": 1,
        "attention.head_count": 2,
        "attention.layer_norm_epsilon": 1e-6,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    keys = {"clip.has_vision_encoder": True, "clip.projector_type": "qwen2vl_merger"}
    keys |= {f"clip.vision.{name}": value for name, value in vision.items()}
    modules = {f"v.blk.0.attn_{name}": (32, 32) for name in ("q", "k", "v", "out")}
    modules |= {"v.blk.0.ffn_up": (64, 32), "v.blk.0.ffn_down": (32, 64)}
    modules |= {"v.blk.0.ln1": (32,), "v.blk.0.ln2": (32,), "mm.0": (128, 128), "mm.2": (64, 128)}
    patches = dict.fromkeys(("v.patch_embd.weight", "v.patch_embd.weight.1"), (32, 3, 4, 4))
    return _write(path, "clip", keys, random_weights(with_biases(modules) | patches))


def _write(path, architecture, keys, weights):
    writer = gguf.GGUFWriter(path, architecture)
    for name, value in keys.items():
        kind = gguf.GGUFValueType.get_type(value)
        writer.add_key_value(name, value, gguf.GGUFValueType.UINT32 if type(value) is int else kind)
    for name, values in weights.items():
        writer.add_tensor(name, values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
