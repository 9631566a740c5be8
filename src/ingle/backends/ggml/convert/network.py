"""Reads config.json: which architecture a model has, and the GGUF keys that describe it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ingle.backends.ggml.convert.architectures import ARCHITECTURES, FULL, SLIDING, Architecture
from ingle.fileformats.configs import Config, Llama3Rope, Rope, checked, require_values
from ingle.fileformats.model_folder import damaged, read_json, unsupported
from ingle.fileformats.safetensors import Floats, already_quantised


@dataclass(frozen=True)
class NetworkConfig:
    architecture: Architecture
    config: Config
    layers: list[str]
    """The kind of each layer."""
    metadata: dict[str, Any]
    rope_divisors: Floats | None
    """By how much each rotary frequency is slowed. llama.cpp takes that as a tensor."""


def read_network(folder: Path) -> NetworkConfig:
    file = folder / "config.json"
    architecture, config = _read_config(file)
    layers = config.layer_types or [
        architecture.layer_type(config, index) for index in range(config.num_hidden_layers)
    ]
    if len(layers) != config.num_hidden_layers:
        raise damaged(file, "layer_types does not have one entry for each layer")
    if unknown := set(layers) - set(architecture.layers):
        raise unsupported(f"{architecture.name} layers of the type {min(unknown)!r}")
    if config.num_attention_heads % config.kv_heads or config.head_size % 2:
        raise damaged(file, "its numbers and size of heads do not fit together")

    rope = _full_rope(config, architecture, file)
    keys: dict[str, Any] = {
        "vocab_size": config.vocab_size,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "block_count": len(layers),
        "feed_forward_length": architecture.feed_forward(config),
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.kv_heads,
        "attention.key_length": config.head_size,
        "attention.value_length": config.head_size,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "rope.dimension_count": config.head_size,
        "rope.freq_base": rope.rope_theta,
    }
    if rope.rope_type == "linear":
        keys |= {"rope.scaling.type": "linear", "rope.scaling.factor": rope.factor}
    if SLIDING in layers:
        keys |= _window_keys(config, architecture, layers, file)
    keys |= architecture.keys(config, layers)
    metadata = {f"{architecture.name}.{key}": value for key, value in keys.items()}
    divisors = _llama3_divisors(rope, config.head_size) if isinstance(rope, Llama3Rope) else None
    return NetworkConfig(architecture, config, layers, metadata, divisors)


def read_config(file: Path) -> dict[str, Any]:
    """config.json, or its part for the text model if it wraps one with a vision tower."""
    raw = read_json(file)
    for key in ("quantization_config", "quantization"):
        if scheme := raw.get(key):
            method = scheme.get("quant_method") if isinstance(scheme, dict) else None
            raise already_quantised(f"with {method!r}" if method else f"its config has {key}")
    match raw:
        case {"model_type": "gemma3", "text_config": dict(text)}:
            return raw | text | {"model_type": "gemma3_text"}
        case {"model_type": "idefics3" | "smolvlm", "text_config": dict(text)}:
            return raw | {"model_type": "llama"} | text
    return raw


def _read_config(file: Path) -> tuple[Architecture, Config]:
    raw = read_config(file)
    model_type = str(raw.get("model_type"))
    if model_type not in ARCHITECTURES:
        raise unsupported(f"the architecture {model_type!r}")
    architecture = ARCHITECTURES[model_type]
    require_values(raw, architecture.fixed, f"a {model_type} model")
    if raw.get("partial_rotary_factor") not in (None, 1):
        raise unsupported("a model with a partial_rotary_factor")
    respelled = {usual: raw[own] for own, usual in architecture.spellings.items() if own in raw}
    values = {**architecture.defaults, **raw, **respelled}
    for key, field in Config.model_fields.items():
        if field.is_required() and key not in values:
            raise unsupported(f"a {model_type} model whose config leaves out {key}")
    return architecture, checked(Config, values, file)


def _full_rope(config: Config, architecture: Architecture, file: Path) -> Rope:
    given = config.rope_parameters or {}
    if architecture.windows:
        given = given.get(FULL) or {}
    return _rope(config.rope_scaling or given, config.rope_theta, architecture.rope_types, file)


def _rope(given: object, theta: float, types: tuple[str, ...], file: Path) -> Rope:
    if not isinstance(given, dict):
        raise damaged(file, "its rope_parameters are not an object")
    if any(isinstance(value, dict) for value in given.values()):
        raise unsupported("rope parameters that differ between this architecture's layers")
    given = {"rope_type": given.get("type", "default"), "rope_theta": theta, **given}
    if given["rope_type"] not in types:
        raise unsupported(f"the rope scaling {given['rope_type']!r} of this architecture")
    rope = checked(Llama3Rope if given["rope_type"] == "llama3" else Rope, given, file)
    if rope.partial_rotary_factor != 1:
        raise unsupported("a model with a partial_rotary_factor")
    return rope


def _window_keys(
    config: Config, architecture: Architecture, layers: list[str], file: Path
) -> dict[str, Any]:
    if config.sliding_window is None:
        raise damaged(file, "it has sliding layers but no sliding_window")
    if not architecture.windows:
        return {"context_length": min(config.max_position_embeddings, config.sliding_window)}
    given = (config.rope_parameters or {}).get(SLIDING) or {}
    rope = _rope(given, config.rope_local_base_freq, ("default",), file)
    return {
        "attention.sliding_window": config.sliding_window,
        "attention.sliding_window_pattern": [kind == SLIDING for kind in layers],
        "rope.freq_base_swa": rope.rope_theta,
    }


def _llama3_divisors(rope: Llama3Rope, head_size: int) -> Floats:
    """Fast rotations keep their speed, slow ones are slowed by `factor`, the rest are blended."""
    frequencies = rope.rope_theta ** -(np.arange(0, head_size, 2) / head_size)
    turns = rope.original_max_position_embeddings * frequencies / (2 * np.pi)
    speed = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [1 / rope.factor, 1])
    return np.asarray(1 / speed, np.float32)
