"""Turns a folder of safetensors into GGUF files, once.

Finding an earlier result is on the path of every start, so this module imports nothing heavy.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ingle.errors import LoadError
from ingle.fileformats import model_folder
from ingle.home import source_key, state_folder
from ingle.settings.quantize import choose_recipe, projector_recipe

FORMAT_VERSION = 2
"""Raise it whenever the same source and recipe would give a file that computes otherwise."""


def converted(folder: Path, quantize: str, scratch: Path | None = None) -> Path:
    """The GGUF file for a model's folder. One that is there already is not touched.

    Raises Unconvertible before any weight is read, and without waiting for other conversions.
    With `scratch` nothing is converted: a file that is lacking is made there, without weights.
    """
    recipe = choose_recipe(quantize)
    with _readable(folder) as folder:
        target = _target(folder, recipe.name, model_folder.DESCRIPTIONS)
        if target.exists():
            return target
        from ingle.backends.ggml.convert import plans, store

        return store.make(target, plans.plan_model(folder), recipe, _label(folder), scratch)


def converted_projector(folder: Path, quantize: str, scratch: Path | None = None) -> Path | None:
    """Likewise the file that lets the model see, or None if it has no vision tower."""
    recipe = projector_recipe(quantize)
    with _readable(folder) as folder:
        if "vision_config" not in model_folder.read_json(folder / "config.json"):
            return None
        target = _target(folder, f"mmproj-{recipe.name}", model_folder.PROJECTOR_DESCRIPTIONS)
        if target.exists():
            return target
        from ingle.backends.ggml.convert import plans, store

        if (plan := plans.plan_projector(folder)) is None:
            return None
        return store.make(target, plan, recipe, f"the vision tower of {_label(folder)}", scratch)


def outlined(folder: Path, quantize: str, scratch: Path) -> tuple[Path, Path | None]:
    """The model and its projector, good for planning memory. No weight is read."""
    return converted(folder, quantize, scratch), converted_projector(folder, quantize, scratch)


@contextmanager
def _readable(folder: Path) -> Iterator[Path]:
    try:
        yield folder.resolve()
    except OSError as error:
        raise LoadError(f"Cannot convert {folder}: {error}. Check the file's rights.") from error


def _target(folder: Path, kind: str, descriptions: tuple[str, ...]) -> Path:
    described = [file for pattern in descriptions for file in sorted(folder.glob(pattern))]
    sources = [*model_folder.weight_files(folder), *described]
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
