"""Models to test with: real SmolLM2, and tiny random ones of each architecture. No torch."""

import functools
import json
import os
from pathlib import Path
from unittest import mock

import numpy as np
import platformdirs

from ingle.backends.ggml.convert import converted, converted_projector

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
    "smollm3": {},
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

IMAGE_TOKENS = (
    "<image>",
    "<fake_token_around_image>",
    "<global-img>",
    *(f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2)),
    "<start_of_image>",
    "<end_of_image>",
)
VISION_CHATML = CHATML.replace(
    "{{ message.content }}",
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}"
    "{% endfor %}{% endif %}",
)
_TOWER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
}
_CACHE = platformdirs.user_cache_path("ingle-tests")


@functools.cache
def hub_folder(repo, *further) -> Path:
    """A real model with the `further` files that it needs. The hub is asked only the first time."""
    from huggingface_hub import snapshot_download

    names = ["config", "tokenizer", "tokenizer_config", "special_tokens_map"]
    files = ["model.safetensors", *(f"{name}.json" for name in names), *further]
    try:
        folder = Path(snapshot_download(repo, allow_patterns=files, local_files_only=True))
        if all((folder / file).exists() for file in files):
            return folder
    except FileNotFoundError:
        pass
    return Path(snapshot_download(repo, allow_patterns=files))


def smol_folder(size="135M") -> Path:
    return hub_folder(f"HuggingFaceTB/SmolLM2-{size}-Instruct", "generation_config.json")


def smolvlm_folder() -> Path:
    names = ["generation_config", "chat_template", "preprocessor_config", "processor_config"]
    return hub_folder("HuggingFaceTB/SmolVLM-256M-Instruct", *(f"{name}.json" for name in names))


def smolvlm_gguf(quantize="8bit") -> tuple[Path, Path]:
    """The real model and its projector, in the same cache as `smol_gguf`."""
    return _converted_with_projector(_CACHE, smolvlm_folder(), quantize)


def smol_gguf(quantize="8bit", size="135M") -> Path:
    return cached_gguf(smol_folder(size), quantize)


def cached_gguf(folder: Path, quantize: str) -> Path:
    """A real model, converted once into a cache that outlasts the test run."""
    return converted_in(_CACHE, folder, quantize)


def tiny_gguf(folder: Path, architecture="llama", seed=0, quantize="none", **config) -> Path:
    """`tiny_folder`, converted. The file lies within `folder` too."""
    source = tiny_folder(folder, architecture, seed, **config)
    return converted_in(folder / "state", source, quantize)


def tiny_vision_gguf(folder: Path, kind="idefics3", seed=0, **config) -> tuple[Path, Path]:
    """`tiny_vision_folder`, converted: the model and its projector."""
    source = tiny_vision_folder(folder, kind, seed, **config)
    return _converted_with_projector(folder / "state", source, "none")


def converted_in(home, folder, quantize, convert=converted):
    with mock.patch.dict(os.environ, INGLE_HOME=str(home)):
        return convert(folder, quantize)


def _converted_with_projector(home, folder, quantize):
    return tuple(converted_in(home, folder, quantize, c) for c in (converted, converted_projector))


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


def tiny_vision_folder(folder: Path, kind="idefics3", seed=0, **config) -> Path:
    """A random `idefics3`, `smolvlm` or `gemma3`. `config` goes to its text model.

    A tile has 32 by 32 pixels and gives 4 tokens. The first two kinds cut up to 2 by 2 tiles.
    """
    gemma = kind == "gemma3"
    tokenizer = tiny_tokenizer(further_merges=["Ċ Ċ"])
    first = len(tokenizer["model"]["vocab"])
    tokenizer["added_tokens"] += [added_token(*entry) for entry in enumerate(IMAGE_TOKENS, first)]
    config = {"vocab_size": first + len(IMAGE_TOKENS), "tie_word_embeddings": gemma, **config}
    tiny_folder(folder, "gemma3" if gemma else "llama", seed, **config)
    text = json.loads((folder / "config.json").read_text())
    whole = {"model_type": kind, "text_config": text, "vision_config": _TOWER}
    if gemma:
        whole["vision_config"] = _TOWER | {"vision_use_head": False}
        whole |= {"image_token_index": first, "mm_tokens_per_image": 4}
        pixels = {"size": {"height": 32, "width": 32}}
    else:
        whole |= {"image_token_id": first, "scale_factor": 2}
        pixels = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
    pixels |= {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
    write_json(folder / "config.json", whole)
    write_json(folder / "preprocessor_config.json", pixels)
    write_json(folder / "tokenizer.json", tokenizer)
    (folder / "chat_template.jinja").write_text(VISION_CHATML)

    inner = "language_model.model." if gemma else "model.text_model."
    weights = {name.replace("model.", inner): w for name, w in tiny_weights(text, seed).items()}
    weights |= random_weights(_tower_shapes(gemma, text["hidden_size"]), seed)
    write_safetensors(folder / "model.safetensors", weights, text["dtype"])
    return folder


def _tower_shapes(gemma, text_width):
    hidden, inner = _TOWER["hidden_size"], _TOWER["intermediate_size"]
    layer = {
        **{f"self_attn.{name}_proj": (hidden, hidden) for name in ("q", "k", "v", "out")},
        "layer_norm1": (hidden,),
        "layer_norm2": (hidden,),
        "mlp.fc1": (inner, hidden),
        "mlp.fc2": (hidden, inner),
    }
    modules = {"embeddings.patch_embedding": (hidden, 3, 8, 8), "post_layernorm": (hidden,)}
    for index in range(_TOWER["num_hidden_layers"]):
        modules |= {f"encoder.layers.{index}.{name}": shape for name, shape in layer.items()}
    encoder = with_biases(modules) | {"embeddings.position_embedding.weight": (16, hidden)}
    if gemma:
        return {
            **{f"vision_tower.vision_model.{name}": shape for name, shape in encoder.items()},
            "multi_modal_projector.mm_soft_emb_norm.weight": (hidden,),
            "multi_modal_projector.mm_input_projection_weight": (hidden, text_width),
        }
    return {
        **{f"model.vision_model.{name}": shape for name, shape in encoder.items()},
        "model.connector.modality_projection.proj.weight": (text_width, 4 * hidden),
    }


def with_biases(modules):
    """The shapes of the tensors of modules, from those of their weights."""
    weights = {f"{name}.weight": shape for name, shape in modules.items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in modules.items()}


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


def tiny_tokenizer(further_merges=()):
    merges = [*_MERGES, *further_merges]
    tokens = [*CONTROL_TOKENS, *byte_spellings(), *(merge.replace(" ", "") for merge in merges)]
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
            "merges": merges,
        },
    }


def tiny_weights(config, seed=0):
    return random_weights(_shapes(config), seed, norm=config["model_type"] != "gemma3_text")


def random_weights(shapes, seed=0, norm=1):
    """Large enough that attention is sharp and every norm and bias moves the logits."""
    random = np.random.default_rng(seed)
    weights = {}
    for name, shape in shapes.items():
        values = random.standard_normal(shape, np.float32)
        if "norm" in name.lower() and name.endswith("weight"):
            weights[name] = 0.25 * values + norm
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
