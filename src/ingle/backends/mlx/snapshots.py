"""Lists of MLX arrays and plain values, as bytes that run no code when they are read."""

import json
import struct
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np
import xxhash

from ingle.engine.runner import Snapshot

_FORMAT_VERSION = 1
_CHECKSUM = struct.Struct("<Q")
_HEADER_LENGTH = struct.Struct("<I")


class Snapshots:
    """The checksum covers `key` too, so only a snapshot that was made for that key is read."""

    def __init__(self, key: str) -> None:
        self._seed = xxhash.xxh3_64_intdigest(ascii((_FORMAT_VERSION, key)).encode())

    def write(self, values: Sequence[Any]) -> Snapshot:
        header = json.dumps(list(map(_describe, values))).encode()
        arrays = (value for value in values if isinstance(value, mx.array) and value.size)
        contents = [mx.contiguous(array.flatten()).view(mx.uint8) for array in arrays]
        mx.eval(contents)
        opening = bytes(_CHECKSUM.size), _HEADER_LENGTH.pack(len(header)), header
        snapshot = memoryview(bytearray().join([*opening, *contents]))
        _CHECKSUM.pack_into(snapshot, 0, self._checksum(snapshot))
        return snapshot

    def read(self, snapshot: Snapshot) -> list[Any] | None:
        """None if it is damaged, or was made for another key."""
        view = memoryview(snapshot)
        if view[: _CHECKSUM.size] != _CHECKSUM.pack(self._checksum(view)):
            return None
        (length,) = _HEADER_LENGTH.unpack_from(view, _CHECKSUM.size)
        start = _CHECKSUM.size + _HEADER_LENGTH.size
        values, at = json.loads(bytes(view[start : start + length])), start + length
        for place, value in enumerate(values):
            if isinstance(value, dict):
                values[place] = _array(value, view[at:])
                at += values[place].nbytes
        return list(values)

    def _checksum(self, snapshot: memoryview) -> int:
        return xxhash.xxh3_64_intdigest(snapshot[_CHECKSUM.size :], self._seed)


def _describe(value: Any) -> Any:
    if not isinstance(value, mx.array):
        return value
    return {"dtype": str(value.dtype).rpartition(".")[2], "shape": value.shape}


def _array(description: dict[str, Any], content: memoryview) -> mx.array:
    name, shape = description["dtype"], description["shape"]
    blank = mx.zeros(shape, mx.bool_ if name == "bool" else getattr(mx, name))
    if not blank.size:
        return blank
    # By way of bytes, because numpy has no bfloat16.
    return mx.array(np.frombuffer(content, np.uint8, blank.nbytes)).view(blank.dtype).reshape(shape)
