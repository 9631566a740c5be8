"""Turns a folder of safetensors into a GGUF file, once.

Finding an earlier result is on the path of every start, so this module imports nothing heavy.
"""

import hashlib
import os
import re
from pathlib import Path

from ingle.backends.ggml.convert.recipes import choose_recipe
from ingle.backends.ggml.convert.repo import source_files
from ingle.errors import LoadError
from ingle.home import state_folder

FORMAT_VERSION = 1
"""Raise it whenever the same source and recipe would give another file."""


def converted(folder: Path, quantize: str) -> Path:
    """The GGUF file for a model's folder. One that is there already is not touched."""
    recipe = choose_recipe(quantize)
    try:
        folder = folder.resolve()
        stem = f"{_label(folder)}-{recipe.name}-{_digest(folder, 8)}"
        state = _digest([FORMAT_VERSION, *map(_identity, source_files(folder))], 16)
        target = state_folder("converted") / f"{stem}.{state}.gguf"
        if not target.exists():
            from ingle.backends.ggml.convert.store import convert_into

            convert_into(target, folder, recipe, _label(folder))
    except OSError as error:
        raise LoadError(f"Cannot convert {folder}: {error}. Check the file's rights.") from error
    return target


def _label(folder: Path) -> str:
    # In the hub's cache the folder is models--ORG--NAME/snapshots/COMMIT.
    name = folder.parent.parent.name if folder.parent.name == "snapshots" else folder.name
    return re.sub(r"[^\w.-]", "_", name.rpartition("--")[2], flags=re.ASCII)[:80]


def _identity(file: Path) -> tuple[str, str, int, int]:
    # Hashing gigabytes would slow each start. The hub's links lead to names that are hashes.
    status = file.stat()
    return file.name, os.path.realpath(file), status.st_size, status.st_mtime_ns


def _digest(value: object, length: int) -> str:
    return hashlib.sha256(os.fsencode(str(value))).hexdigest()[:length]
