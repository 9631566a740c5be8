"""Reads safetensors files a few rows at a time.

The safetensors library cannot give bfloat16 to numpy, and the pages of the files that it maps
would count as this process's memory. The format is only a JSON header and raw values.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt

from ingle.errors import Unconvertible
from ingle.fileformats.configs import checked
from ingle.fileformats.model_folder import damaged, weight_files
from ingle.fileformats.safetensors_header import read_header

Floats = NDArray[np.float32]

_STORAGE = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class Weight:
    name: str
    shape: tuple[int, ...]
    dtype: str
    file: Path
    offset: int

    def rows(self, start: int, stop: int) -> Floats:
        """A slice along the first axis. The other axes become one."""
        storage, width = np.dtype(_STORAGE[self.dtype]), math.prod(self.shape[1:])
        raw = np.empty((stop - start, width), storage)
        with self.file.open("rb") as file:
            file.seek(self.offset + start * width * storage.itemsize)
            if file.readinto(raw.data) != raw.nbytes:
                raise damaged(self.file, f"it ends within {self.name!r}")
        if self.dtype == "BF16":
            values: Floats = np.left_shift(raw, 16, dtype=np.uint32).view(np.float32)
        else:
            values = raw.astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            raise damaged(self.file, f"{self.name!r} holds NaN or infinity")
        return values


class _Entry(BaseModel):
    dtype: str
    shape: tuple[NonNegativeInt, ...]
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]


def already_quantised(sign: str) -> Unconvertible:
    return Unconvertible(
        f"This model is already quantised ({sign}), and Ingle converts only float32, float16 and "
        "bfloat16 weights. Use the original model, or a GGUF of it."
    )


def read_weights(folder: Path) -> dict[str, Weight]:
    weights: dict[str, Weight] = {}
    for file in weight_files(folder):
        for weight in weights_in(file):
            if weights.setdefault(weight.name, weight) is not weight:
                raise damaged(file, f"{weight.name!r} is in another shard too")
    return weights


def weights_in(path: Path) -> list[Weight]:
    size, (_, entries, data) = path.stat().st_size, read_header(path)
    weights = []
    for name, fields in entries.items():
        # Older releases of transformers saved these, though they follow from the config.
        if name.endswith((".rotary_emb.inv_freq", ".position_ids", ".token_type_ids")):
            continue
        entry = checked(_Entry, fields, path)
        start, end = entry.data_offsets
        if entry.dtype not in _STORAGE:
            raise already_quantised(f"{name!r} is {entry.dtype!r}")
        if end - start != math.prod(entry.shape) * np.dtype(_STORAGE[entry.dtype]).itemsize:
            raise damaged(path, f"the size of {name!r} does not fit its shape")
        if data + end > size:
            raise damaged(path, f"it ends before {name!r} does")
        weights.append(Weight(name, entry.shape, entry.dtype, path, data + start))
    return weights
