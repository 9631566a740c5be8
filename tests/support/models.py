"""Models to test with: real SmolLM2, and tiny random ones of each architecture. No torch."""

import functools
import json
import os
from pathlib import Path
from unittest import mock

import numpy as np
import platformdirs

from ingle.backends.ggml.convert import converted

CONTROL_TOKENS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
CHATML = (
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_MERGES = ("Ġ t", "h e", "i n", "e r", "Ġ a", "o n", "r e", "Ġt he", "Ġ s", "a t", "e n", "o r")

_COMMON = {
    "vocab_size": len(CONTROL_TOKENS) + 256 + len(_MERGES),
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 2048,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
    "dtype": "float32",
}
_OWN = {
    "llama": {},
    "mistral": {"sliding_window": None},
    "qwen2": {},
    "qwen3": {"head_dim": 64},
    "gemma3": {
        "model_type": "gemma3_text",
        "head_dim": 32,
        "query_pre_attn_scalar": 32,
        "sliding_window": 16,
        "sliding_window_pattern": 2,
    },
    "lfm2": {"full_attn_idxs": [1, 3], "conv_L_cache": 3, "block_auto_adjust_ff_dim": False},
}
ARCHITECTURES = tuple(_OWN)


@functools.cache
def smol_folder(size="135M") -> Path:
    from huggingface_hub import snapshot_download

    repo = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    names = ["config", "generation_config", "tokenizer", "tokenizer_config", "special_tokens_map"]
    files = ["model.safetensors", *(f"{name}.json" for name in names)]
    try:
        folder = Path(snapshot_download(repo, allow_patterns=files, local_files_only=True))
        if all((folder / file).exists() for file in files):
            return folder
    except FileNotFoundError:
        pass
    return Path(snapshot_download(repo, allow_patterns=files))


def smol_gguf(quantize="8bit", size="135M") -> Path:
    """The real model, converted once into a cache that outlasts the test run."""
    return _converted_in(platformdirs.user_cache_path("ingle-tests"), smol_folder(size), quantize)


def tiny_gguf(folder: Path, architecture="llama", seed=0, quantize="none", **config) -> Path:
    """`tiny_folder`, converted. The file lies within `folder` too."""
    source = tiny_folder(folder, architecture, seed, **config)
    return _converted_in(folder / "state", source, quantize)


def _converted_in(home, folder, quantize):
    with mock.patch.dict(os.environ, INGLE_HOME=str(home)):
        return converted(folder, quantize)


def tiny_folder(folder: Path, architecture="llama", seed=0, **config) -> Path:
    """Write a random model into `folder`, as transformers would. `config` goes into config.json.

    Tokens 0 to 2 are CONTROL_TOKENS, byte B is token 3 + B, and a few merges follow.
    """
    config = {"model_type": architecture, **_COMMON, **_OWN[architecture], **config}
    folder.mkdir(parents=True, exist_ok=True)
    settings = {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>", "chat_template": CHATML}
    write_json(folder / "config.json", config)
    write_json(folder / "tokenizer.json", tiny_tokenizer())
    write_json(folder / "tokenizer_config.json", settings)
    weights = tiny_weights(config, seed)
    write_safetensors(folder / "model.safetensors", weights, config["dtype"])
    return folder


def write_json(file, value):
    file.write_text(json.dumps(value))


def byte_spellings():
    """How byte-level vocabularies spell each byte: as itself if visible, else from U+0100 on."""
    visible = {*range(0x21, 0x7F), *range(0xA1, 0x100)} - {0xAD}
    others = iter(range(0x100, 0x200))
    return [chr(byte if byte in visible else next(others)) for byte in range(256)]


def added_token(index, content, special=True):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": index, "content": content, "special": special, **flags}


def tiny_tokenizer():
    tokens = [*CONTROL_TOKENS, *byte_spellings(), *(merge.replace(" ", "") for merge in _MERGES)]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    return {
        "version": "1.0",
        "added_tokens": [added_token(*entry) for entry in enumerate(CONTROL_TOKENS)],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": None,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {token: index for index, token in enumerate(tokens)},
            "merges": list(_MERGES),
        },
    }


def tiny_weights(config, seed=0):
    """Large enough that attention is sharp and every norm and bias moves the logits."""
    random = np.random.default_rng(seed)
    weights = {}
    for name, shape in _shapes(config).items():
        values = random.standard_normal(shape, np.float32)
        if name.endswith("norm.weight"):
            weights[name] = 0.25 * values + (config["model_type"] != "gemma3_text")
        else:
            weights[name] = values * (0.25 if name.endswith("bias") else shape[-1] ** -0.5)
    return weights


def _shapes(config):
    hidden, vocabulary = config["hidden_size"], config["vocab_size"]
    final_norm = "embedding_norm" if config["model_type"] == "lfm2" else "norm"
    shapes = {
        "model.embed_tokens.weight": (vocabulary, hidden),
        f"model.{final_norm}.weight": (hidden,),
    }
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = (vocabulary, hidden)
    for index in range(config["num_hidden_layers"]):
        for module, shape in _modules(config, index).items():
            shapes[f"model.layers.{index}.{module}.weight"] = shape
            if _has_bias(config, module):
                shapes[f"model.layers.{index}.{module}.bias"] = shape[:1]
    return shapes


def _has_bias(config, module):
    if config["model_type"] == "qwen2":
        return module.endswith(("q_proj", "k_proj", "v_proj"))
    flag = "mlp_bias" if module.startswith("mlp") else "attention_bias"
    return module.endswith("_proj") and config.get(flag, False)


def _modules(config, index):
    kind, hidden, inner = config["model_type"], config["hidden_size"], config["intermediate_size"]
    head = config.get("head_dim") or hidden // config["num_attention_heads"]
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    attention = {
        "self_attn.q_proj": (queries, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
    }
    if kind == "lfm2":
        attention["self_attn.out_proj"] = (hidden, queries)
        attention |= {"self_attn.q_layernorm": (head,), "self_attn.k_layernorm": (head,)}
        convolution = {
            "conv.conv": (hidden, 1, config["conv_L_cache"]),
            "conv.in_proj": (3 * hidden, hidden),
            "conv.out_proj": (hidden, hidden),
        }
        return {
            **(attention if index in config["full_attn_idxs"] else convolution),
            "operator_norm": (hidden,),
            "ffn_norm": (hidden,),
            "feed_forward.w1": (inner, hidden),
            "feed_forward.w3": (inner, hidden),
            "feed_forward.w2": (hidden, inner),
        }
    modules = {
        **attention,
        "self_attn.o_proj": (hidden, queries),
        "input_layernorm": (hidden,),
        "post_attention_layernorm": (hidden,),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
    }
    if kind in ("qwen3", "gemma3_text"):
        modules |= {"self_attn.q_norm": (head,), "self_attn.k_norm": (head,)}
    if kind == "gemma3_text":
        modules |= {"pre_feedforward_layernorm": (hidden,), "post_feedforward_layernorm": (hidden,)}
    return modules


def write_safetensors(file, weights, dtype="float32"):
    code, encode = {
        "float32": ("F32", lambda values: values.astype("<f4")),
        "float16": ("F16", lambda values: values.astype("<f2")),
        "bfloat16": ("BF16", lambda values: (values.astype("<f4").view("<u4") >> 16).astype("<u2")),
    }[dtype]
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, values in weights.items():
        start = len(data)
        data += encode(values).tobytes()
        header[name] = {"dtype": code, "shape": values.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    file.write_bytes(len(text).to_bytes(8, "little") + text + data)
