"""What a GGUF file says of itself, read in milliseconds and without its weights."""

import ctypes
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.binding.structs import GgufParams
from ingle.fileformats import gguf_files

_SCALARS: dict[int, Any] = {4: ctypes.c_uint32, 5: ctypes.c_int32, 7: ctypes.c_bool}
"""By enum gguf_type."""
_STRING, _ARRAY = 8, 9
_TOKENS = "tokenizer.ggml.tokens"
_ARCHITECTURE = "general.architecture"
_PROJECTOR_TYPES = ("clip.projector_type", "clip.vision.projector_type")
"""A file has one of them: the second if it can also hear."""


@dataclass(frozen=True, slots=True)
class TensorLocation:
    """Where a tensor lies."""

    file: Path
    offset: int
    size: int
    type: int
    rows: int


@dataclass(frozen=True, slots=True)
class GgufHeader:
    architecture: str
    numbers: dict[str, int]
    """Whole numbers and flags. Those of the architecture go without its name."""
    tensors: dict[str, TensorLocation]
    projector_type: str = ""

    @property
    def vocabulary_size(self) -> int:
        return self.numbers.get(_TOKENS, 0)


def read_header(path: Path) -> GgufHeader | None:
    """None if it is no GGUF file. Loading it then tells why."""
    lib, names = library(), dict.fromkeys((_ARCHITECTURE, *_PROJECTOR_TYPES), "")
    numbers: dict[str, int] = {}
    tensors: dict[str, TensorLocation] = {}
    for file in gguf_files.parts(path):
        handle = lib.gguf_init_from_file(os.fsencode(file), GgufParams(no_alloc=True))
        if not handle:
            return None
        for index in range(lib.gguf_get_n_kv(handle)):
            key = lib.gguf_get_key(handle, index).decode(errors="replace")
            if scalar := _SCALARS.get(kind := lib.gguf_get_kv_type(handle, index)):
                numbers[key] = scalar.from_address(lib.gguf_get_val_data(handle, index)).value
            elif key == _TOKENS and kind == _ARRAY:
                numbers[key] = lib.gguf_get_arr_n(handle, index)
            elif key in names and kind == _STRING:
                names[key] = lib.gguf_get_val_str(handle, index).decode(errors="replace")
        tensors.update(_tensors(handle, file))
        lib.gguf_free(handle)
    architecture = names[_ARCHITECTURE]
    own = {key.removeprefix(f"{architecture}."): value for key, value in numbers.items()}
    return GgufHeader(architecture, own, tensors, max(names[key] for key in _PROJECTOR_TYPES))


def _tensors(handle: int, file: Path) -> Iterator[tuple[str, TensorLocation]]:
    lib = library()
    for index in range(lib.gguf_get_n_tensors(handle)):
        stored = TensorLocation(
            file,
            lib.gguf_get_data_offset(handle) + lib.gguf_get_tensor_offset(handle, index),
            lib.gguf_get_tensor_size(handle, index),
            lib.gguf_get_tensor_type(handle, index),
            lib.gguf_get_tensor_ne(handle, index)[1],
        )
        yield lib.gguf_get_tensor_name(handle, index).decode(errors="replace"), stored
