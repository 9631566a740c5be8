"""What a GGUF file says of itself, read without its weights.

The `gguf` package would bring numpy into the server, and takes seconds over a vocabulary.
"""

import math
import mmap
import struct
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from ingle.fileformats import gguf_files
from ingle.watch import stamp

_NUMBERS = {
    kind: struct.Struct(f"<{code}")
    for kind, code in zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True)
}
_UINT32, _STRING, _ARRAY, _UINT64 = 4, 8, 9, 10
_LONGEST_TEXT = 2**27
_BLOCK_BYTES = {
    1: {0: 4, 1: 2, 24: 1, 25: 2, 26: 4, 27: 8, 28: 8, 30: 2, 43: 1},
    32: {2: 18, 3: 20, 6: 22, 7: 24, 8: 34, 9: 36, 20: 18, 39: 17},
    64: {40: 36, 42: 18},
    128: {41: 18},
    256: {10: 84, 11: 110, 12: 144, 13: 176, 14: 210, 15: 292, 16: 66, 17: 74, 18: 98, 19: 50}
    | {21: 110, 22: 82, 23: 136, 29: 56, 34: 54, 35: 66},
}
"""By the values in a block, and then by ggml's type. A test holds it to the pinned builds."""


@dataclass(frozen=True, slots=True)
class TensorLocation:
    file: Path
    offset: int
    type: int
    shape: tuple[int, ...]
    """The length of a row comes first."""

    @property
    def values(self) -> int:
        return math.prod(self.shape)

    @property
    def rows(self) -> int:
        return math.prod(self.shape[1:2])

    @property
    def size(self) -> int:
        """0 for a type that llama.cpp will refuse."""
        return sum(self.values // n * sizes.get(self.type, 0) for n, sizes in _BLOCK_BYTES.items())


@dataclass(frozen=True)
class GgufHeader:
    metadata: dict[str, Any] = field(default_factory=dict)
    """Without the arrays, which hold the vocabulary."""
    tensors: dict[str, TensorLocation] = field(default_factory=dict)
    lengths: dict[str, int] = field(default_factory=dict)
    """Of the arrays."""

    @property
    def vocabulary_size(self) -> int:
        return self.lengths.get("tokenizer.ggml.tokens", 0)

    @property
    def end(self) -> int:
        """A file that is shorter is cut off."""
        return max((tensor.offset + tensor.size for tensor in self.tensors.values()), default=0)

    @property
    def architecture(self) -> str:
        return str(self.metadata.get("general.architecture", ""))

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Whole numbers and flags. Those of the architecture go without its name."""
        own = f"{self.architecture}."
        return {k.removeprefix(own): v for k, v in self.metadata.items() if isinstance(v, int)}


def read_gguf(file: Path) -> GgufHeader:
    """Of one file. Empty if that is absent or damaged, which loading the model reports."""
    try:
        with file.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _Parser(data).header(file)
    except (OSError, ValueError, KeyError, TypeError, ArithmeticError, struct.error):
        return GgufHeader()


def read_header(path: Path) -> GgufHeader:
    """Of a model, with the tensors of all its parts. Raises LoadError if one is missing."""
    return _of_parts(*((part, stamp(part)) for part in gguf_files.parts(path)))


@lru_cache(maxsize=1)  # a load asks twice
def _of_parts(*stamped: tuple[Path, object]) -> GgufHeader:
    headers = [read_gguf(part) for part, _ in stamped]
    tensors = {name: tensor for header in headers for name, tensor in header.tensors.items()}
    return replace(headers[0], tensors=tensors)


class _Parser:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._at = 4

    def header(self, file: Path) -> GgufHeader:
        if self._data[:4] != b"GGUF" or self._number(_UINT32) not in (2, 3):
            raise ValueError("not a GGUF file")
        tensor_count, key_count = self._number(_UINT64), self._number(_UINT64)
        metadata, lengths, tensors = {}, {}, {}
        for _ in range(key_count):
            key, kind = self._text(), self._number(_UINT32)
            if kind == _ARRAY:
                lengths[key] = self._skip_array()
            else:
                metadata[key] = self._text() if kind == _STRING else self._number(kind)
        for _ in range(tensor_count):
            name, rank = self._text(), self._number(_UINT32)
            shape = tuple(self._number(_UINT64) for _ in range(min(rank, 4)))
            kind, offset = self._number(_UINT32), self._number(_UINT64)
            tensors[name] = TensorLocation(file, offset, kind, shape)
        if self._at > len(self._data):
            raise ValueError("the header is cut off")
        start = self._at + -self._at % int(metadata.get("general.alignment", 32))
        tensors = {name: replace(one, offset=start + one.offset) for name, one in tensors.items()}
        return GgufHeader(metadata, tensors, lengths)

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

    def _skip_array(self) -> int:
        """Gives its length."""
        kind, count = self._number(_UINT32), int(self._number(_UINT64))
        if kind != _STRING:
            self._at += count * _NUMBERS[kind].size
            return count
        unpack, data, at = _NUMBERS[_UINT64].unpack_from, self._data, self._at
        for _ in range(count):
            at += 8 + unpack(data, at)[0]
        self._at = at
        return count
