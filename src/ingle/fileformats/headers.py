"""Reads what a model's files say about themselves. The `gguf` package would bring in numpy."""

import json
import math
import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_NUMBERS = {
    kind: struct.Struct(f"<{code}")
    for kind, code in zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True)
}
_UINT32, _STRING, _ARRAY, _UINT64 = 4, 8, 9, 10
_LONGEST_TEXT = 2**27


@dataclass(frozen=True, slots=True)
class Header:
    metadata: dict[str, Any]
    """Without the arrays, which hold the vocabulary."""
    tensors: dict[str, int]
    """How many numbers each one has."""


def read_json(file: Path) -> dict[str, Any]:
    """Empty for a file that is absent or damaged, which loading the model reports."""
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def read_gguf(file: Path) -> Header:
    """Empty for a file that is absent or damaged."""
    try:
        with file.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _Gguf(data).header()
    except (OSError, ValueError, KeyError, OverflowError, struct.error):
        return Header({}, {})


def read_safetensors(file: Path) -> Header:
    """Empty for a file that is absent or damaged."""
    try:
        with file.open("rb") as raw:
            length = int.from_bytes(raw.read(8), "little")
            table = json.loads(raw.read(length)) if length < _LONGEST_TEXT else {}
        metadata = dict(table.pop("__metadata__", None) or {})
        shapes = {name: map(int, entry["shape"]) for name, entry in table.items()}
        return Header(metadata, {name: math.prod(shape) for name, shape in shapes.items()})
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ):
        return Header({}, {})


class _Gguf:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._at = 4

    def header(self) -> Header:
        if self._data[:4] != b"GGUF" or self._number(_UINT32) not in (2, 3):
            raise ValueError("not a GGUF file")
        tensor_count, key_count = self._number(_UINT64), self._number(_UINT64)
        header = Header({}, {})
        for _ in range(key_count):
            key, kind = self._text(), self._number(_UINT32)
            if kind == _ARRAY:
                self._skip_array()
            else:
                header.metadata[key] = self._text() if kind == _STRING else self._number(kind)
        for _ in range(tensor_count):
            name, rank = self._text(), self._number(_UINT32)
            header.tensors[name] = math.prod(self._number(_UINT64) for _ in range(min(rank, 4)))
            self._number(_UINT32), self._number(_UINT64)  # its type and its offset
        if self._at > len(self._data):
            raise ValueError("the header is cut off")
        return header

    def _number(self, kind: int) -> Any:
        [value] = _NUMBERS[kind].unpack_from(self._data, self._at)
        self._at += _NUMBERS[kind].size
        return value

    def _text(self) -> str:
        length = self._number(_UINT64)
        if length > _LONGEST_TEXT:
            raise ValueError("a string is too long")
        self._at += length
        return self._data[self._at - length : self._at].decode(errors="replace")

    def _skip_array(self) -> None:
        kind, count = self._number(_UINT32), self._number(_UINT64)
        if kind != _STRING:
            self._at += count * _NUMBERS[kind].size
            return
        unpack, data, at = _NUMBERS[_UINT64].unpack_from, self._data, self._at
        for _ in range(count):
            at += 8 + unpack(data, at)[0]
        self._at = at
