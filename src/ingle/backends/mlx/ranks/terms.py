"""What the ranks must have in common, before and after each has loaded its part."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from ingle import __version__
from ingle.backends.mlx.opening import MlxModel
from ingle.backends.mlx.ranks.launch import Launch
from ingle.backends.mlx.runner import Size
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from ingle.types import ModelSource
from ingle.watch import samples

_SAMPLES, _SAMPLE_BYTES = 64, 4096
_ABILITIES = ("rolls_back", "restores", "batches")

Terms: TypeAlias = dict[str, Any]


def setup(source: ModelSource, options: ModelOptions, launch: Launch) -> Terms:
    """Ranks that differ in any of this could still run together, and give wrong tokens."""
    if not (source.path / "config.json").is_file():
        raise LoadError(f"Ranks need a folder that mlx-lm can load, and {source.name} is none.")
    return {
        "Ingle's version": __version__,
        "mlx's version": version("mlx"),
        "mlx-lm's version": version("mlx-lm"),
        "the number of ranks": launch.size,
        "--pipeline": launch.pipeline,
        "--quantize": options.quantize.lower(),
        "the digest of the model's files": _digest(source.path),
    }


def offer(part: MlxModel) -> Terms:
    """In a pipeline, ranks hold different kinds of layer. And each has its own memory."""
    abilities = {name: getattr(part.anatomy, name) for name in _ABILITIES}
    needs = {"needs_checkpoints": part.anatomy.needs_checkpoints, "key": part.key}
    return asdict(part.size) | abilities | needs


def settle(offers: Sequence[Terms]) -> Terms:
    least = {name: min(each[name] for each in offers) for name in offers[0]}
    return least | {
        "needs_checkpoints": any(each["needs_checkpoints"] for each in offers),
        "key": hashlib.sha256(ascii([each["key"] for each in offers]).encode()).hexdigest(),
    }


def adopt(part: MlxModel, terms: Terms) -> MlxModel:
    """Runners then decide alike from the same calls, so their passes meet in the same order."""
    for name in (*_ABILITIES, "needs_checkpoints"):
        setattr(part.anatomy, name, terms[name])
    return replace(part, size=Size(terms["context"], terms["slots"], terms["capacity"]))


def _digest(folder: Path) -> str:
    """The same for a copy on another machine, and without reading gigabytes."""
    digest = hashlib.sha256((folder / "config.json").read_bytes())
    for path in sorted(folder.glob("model*.safetensors")):
        size = path.stat().st_size
        digest.update(f"{path.name}:{size}".encode())
        digest.update(b"".join(samples(path, size // _SAMPLES, _SAMPLE_BYTES)))
    return digest.hexdigest()[:12]
