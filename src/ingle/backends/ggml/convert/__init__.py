"""Turns a folder of safetensors into GGUF files, once.

Finding an earlier result is on the path of every start, so this module imports nothing heavy.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ingle.errors import LoadError
from ingle.fileformats.model_folder import model_files, projector_files, read_json
from ingle.home import source_key, state_folder
from ingle.settings.quantize import Recipe, choose_recipe, projector_recipe

if TYPE_CHECKING:
    from ingle.backends.ggml.convert.tensors import ConversionPlan

FORMAT_VERSION = 2
"""Raise it whenever the same source and recipe would give a file that computes otherwise."""


def converted(folder: Path, quantize: str, scratch: Path | None = None) -> Path:
    """The GGUF file for a model's folder. One that is there already is not touched.

    Raises Unconvertible before any weight is read, and without waiting for other conversions.
    With `scratch` nothing is converted: a file that is lacking is made there, without weights.
    """
    recipe = choose_recipe(quantize)
    with _readable(folder) as folder:
        target = _target(folder, recipe.name, model_files(folder))
        if target.exists():
            return target
        from ingle.backends.ggml.convert import plans

        return _made(target, plans.plan_model(folder), recipe, _label(folder), scratch)


def converted_projector(folder: Path, quantize: str, scratch: Path | None = None) -> Path | None:
    """Likewise the file that lets the model see, or None if it has no vision tower."""
    recipe = projector_recipe(quantize)
    with _readable(folder) as folder:
        if "vision_config" not in read_json(folder / "config.json"):
            return None
        target = _target(folder, f"mmproj-{recipe.name}", projector_files(folder))
        if target.exists():
            return target
        from ingle.backends.ggml.convert import plans

        if (plan := plans.plan_projector(folder)) is None:
            return None
        return _made(target, plan, recipe, f"the vision tower of {_label(folder)}", scratch)


def outlined(folder: Path, quantize: str, scratch: Path) -> tuple[Path, Path | None]:
    """The model and its projector, good for planning memory. No weight is read."""
    return converted(folder, quantize, scratch), converted_projector(folder, quantize, scratch)


def _made(
    target: Path, plan: "ConversionPlan", recipe: Recipe, label: str, scratch: Path | None
) -> Path:
    from ingle.backends.ggml.convert import store

    if scratch is None:
        store.convert_into(target, plan, recipe, label)
        return target
    store.outline_into(scratch / target.name, plan, recipe)
    return scratch / target.name


@contextmanager
def _readable(folder: Path) -> Iterator[Path]:
    try:
        yield folder.resolve()
    except OSError as error:
        raise LoadError(f"Cannot convert {folder}: {error}. Check the file's rights.") from error


def _target(folder: Path, kind: str, sources: list[Path]) -> Path:
    state = hashlib.sha256(os.fsencode(str([FORMAT_VERSION, *map(_identity, sources)]))).hexdigest()
    name = f"{_label(folder)}-{kind}-{source_key(folder)}.{state[:16]}.gguf"
    return state_folder("converted") / name


def _label(folder: Path) -> str:
    # In the hub's cache the folder is models--ORG--NAME/snapshots/COMMIT.
    name = folder.parent.parent.name if folder.parent.name == "snapshots" else folder.name
    return re.sub(r"[^\w.-]", "_", name.rpartition("--")[2], flags=re.ASCII)[:80]


def _identity(file: Path) -> tuple[str, str, int, int]:
    # Hashing gigabytes would slow each start. The hub's links lead to names that are hashes.
    status = file.stat()
    return file.name, os.path.realpath(file), status.st_size, status.st_mtime_ns
