"""The table of tensors at the start of a safetensors file.

huggingface_hub's parser takes 0.2 s to import, which each start of a worker would pay. It does not
say where the data begins, and it multiplies whatever a shape holds, also a string by a number.
"""

import json
import math
from pathlib import Path
from typing import Any

from ingle.errors import LoadError
from ingle.fileformats.model_folder import damaged

_LENGTH_BYTES = 8
_LARGEST_HEADER = 100_000_000


def read_header(path: Path) -> tuple[object, dict[str, Any], int]:
    """The metadata, the unchecked entry of each tensor, and where their data begins."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        if length > min(path.stat().st_size - _LENGTH_BYTES, _LARGEST_HEADER):
            raise damaged(path, "it has no whole safetensors header")
        try:
            entries = json.loads(file.read(length))
        except (ValueError, RecursionError) as error:
            raise damaged(path, "its header is not JSON") from error
    if not isinstance(entries, dict):
        raise damaged(path, "its header is not a JSON object")
    return entries.pop("__metadata__", None), entries, _LENGTH_BYTES + length


def summary(path: Path) -> tuple[object, int]:
    """The library that saved it, and how many numbers it holds. Loading reports any damage."""
    try:
        metadata, entries, _ = read_header(path)
        count = sum(math.prod(map(int, entry["shape"])) for entry in entries.values())
    except (OSError, LoadError, ValueError, LookupError, TypeError, OverflowError):
        return None, 0
    return metadata.get("format") if isinstance(metadata, dict) else None, count
