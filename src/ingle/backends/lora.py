"""Reads the LoRA adapters that PEFT and mlx-lm save, for any backend."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError

from ingle.errors import LoadError
from ingle.fileformats.safetensors import Floats, weights_in

_CONFIG, _PEFT_WEIGHTS, _MLX_WEIGHTS = (
    "adapter_config.json",
    "adapter_model.safetensors",
    "adapters.safetensors",
)
_PEFT_TENSOR = re.compile(r"(?:base_model\.model\.)?(.+)\.lora_([AB])\.weight")
_MLX_TENSOR = re.compile(r"(.+)\.lora_([ab])")
# With these, the product of two matrices is not all that training changed.
_VARIANTS = (
    "use_dora",
    "use_qalora",
    "use_bdlora",
    "alora_invocation_tokens",
    "layer_replication",
    "target_parameters",
    "arrow_config",
    "kasa_config",
)
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")
"""The other ways to start an adapter change the base model too."""

C = TypeVar("C", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Change:
    """A layer's output gains `input @ down.T @ up.T`. The adapter's scale is in `up`."""

    down: Floats
    up: Floats


@dataclass(frozen=True, slots=True)
class Lora:
    key: str
    """A digest of the changes."""
    changes: Mapping[str, Change]
    """By the layer's name in the base model, such as `model.layers.0.self_attn.q_proj`."""


class _PeftConfig(BaseModel):
    model_config = ConfigDict(extra="allow")

    peft_type: str = "LORA"
    lora_alpha: FiniteFloat = 8
    alpha_pattern: dict[re.Pattern[str], FiniteFloat] | None = None
    use_rslora: bool = False
    init_lora_weights: bool | str = True

    def scale(self, layer: str, rank: int) -> float:
        own = (
            alpha
            for pattern, alpha in (self.alpha_pattern or {}).items()
            if re.match(rf"(.*\.)?({pattern.pattern})$", layer)
        )
        return next(own, self.lora_alpha) / (math.sqrt(rank) if self.use_rslora else rank)

    def variant(self) -> str | None:
        settings: dict[str, Any] = self.model_extra or {}
        if self.peft_type != "LORA":
            return f"peft_type {self.peft_type}"
        if self.init_lora_weights not in _PLAIN_STARTS:
            return f"init_lora_weights {self.init_lora_weights}"
        return next((name for name in _VARIANTS if settings.get(name)), None)


class _MlxParameters(BaseModel):
    scale: FiniteFloat


class _MlxConfig(BaseModel):
    fine_tune_type: str = "lora"
    lora_parameters: _MlxParameters


def read_lora(path: Path) -> Lora:
    """`path` is the adapter's folder, or a safetensors file in it. Raises LoadError."""
    try:
        file = _weights_file(path)
        # mlx-lm's checkpoints have their step before the name.
        changes = _read_mlx(file) if file.name.endswith(_MLX_WEIGHTS) else _read_peft(file)
    except OSError as error:
        raise LoadError(f"Cannot read {error.filename}: {error.strerror}.") from error
    digest = hashlib.sha256()
    for layer, change in sorted(changes.items()):
        digest.update(ascii((layer, change.down.shape, change.up.shape)).encode())
        digest.update(change.down.data)
        digest.update(change.up.data)
    return Lora(digest.hexdigest(), changes)


def adapter_bytes(path: Path) -> int:
    """What it takes once loaded. 0 if it is unfit, which reading it will explain."""
    try:
        if path.is_file() and path.suffix != ".safetensors":
            return path.stat().st_size
        if path.is_dir() and not any(path.glob("*.safetensors")):
            return sum(file.stat().st_size for file in path.glob("*.gguf"))
        return sum(4 * math.prod(weight.shape) for weight in weights_in(_weights_file(path)))
    except (OSError, LoadError):
        return 0


def not_plain(path: Path, sign: str) -> LoadError:
    return LoadError(
        f"{path} is more than a plain LoRA on linear layers: it has {sign}. "
        "Merge it into the model, and serve that."
    )


def _weights_file(path: Path) -> Path:
    if path.suffix == ".safetensors":
        return path
    for name in (_PEFT_WEIGHTS, _MLX_WEIGHTS):
        if (path / name).is_file():
            return path / name
    if (path / "adapter_model.bin").is_file():
        raise LoadError(f"{path} has only pickled weights. Save the adapter as safetensors.")
    raise LoadError(f"{path} is not a folder with {_PEFT_WEIGHTS} or {_MLX_WEIGHTS} in it.")


def _read_peft(file: Path) -> dict[str, Change]:
    config = _config(_PeftConfig, file)
    if variant := config.variant():
        raise not_plain(file.parent, variant)
    return _changes(file, _PEFT_TENSOR, config.scale, transposed=False)


def _read_mlx(file: Path) -> dict[str, Change]:
    config = _config(_MlxConfig, file)
    if config.fine_tune_type != "lora":
        raise not_plain(file.parent, f"fine_tune_type {config.fine_tune_type}")
    return _changes(file, _MLX_TENSOR, lambda *_: config.lora_parameters.scale, transposed=True)


def _config(kind: type[C], weights: Path) -> C:
    file = weights.with_name(_CONFIG)
    try:
        return kind.model_validate_json(file.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its text"
        raise LoadError(f"Cannot use {file}. At {where}: {first['msg']}.") from error


def _changes(
    file: Path, naming: re.Pattern[str], scale: Callable[[str, int], float], *, transposed: bool
) -> dict[str, Change]:
    halves: dict[str, dict[str, Floats]] = {}
    for weight in weights_in(file):
        match = naming.fullmatch(weight.name)
        if not match or len(weight.shape) != 2 or match[1].endswith("embed_tokens"):
            raise not_plain(file.parent, f"the tensor {weight.name!r}")
        values = weight.rows(0, weight.shape[0])
        values = np.ascontiguousarray(values.T) if transposed else values
        halves.setdefault(match[1], {})[match[2].lower()] = values
    if not halves:
        raise LoadError(f"{file} holds no weights. Save the adapter again.")
    changes = {}
    for layer, pair in halves.items():
        if len(pair) < 2 or not 0 < len(pair["a"]) == pair["b"].shape[1]:
            raise LoadError(f"{file} has no matching pair of matrices for {layer!r}.")
        changes[layer] = Change(pair["a"], pair["b"] * np.float32(scale(layer, len(pair["a"]))))
    return changes
