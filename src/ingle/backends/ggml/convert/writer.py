"""Writes a GGUF file. Threads quantise slices of its tensors, each straight into its place."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as GgmlType

from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.convert.tensors import EMBEDDING, OUTPUT, ConversionPlan, Tensor
from ingle.errors import LoadError
from ingle.settings.quantize import Recipe

_SLICE_VALUES = 2**20
_MOST_THREADS = 16
_FILE_TYPES = ("ALL_{}", "MOSTLY_{}", "MOSTLY_{}_S")
_LARGEST_F16 = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class TypedTensor:
    """A tensor and the type that it has in the file."""

    tensor: Tensor
    type: GgmlType

    @property
    def width(self) -> int:
        return math.prod(self.tensor.shape[1:])

    def size(self, rows: int) -> int:
        block, block_bytes = gguf.GGML_QUANT_SIZES[self.type]
        return rows * self.width // block * block_bytes

    @property
    def padded_size(self) -> int:
        return _aligned(self.size(self.tensor.shape[0]))


def stored_as(tensor: Tensor, recipe: Recipe) -> TypedTensor:
    if tensor.matrix_type is None:
        return TypedTensor(tensor, GgmlType.F32)
    wishes = recipe.vocabulary if tensor.name in (EMBEDDING, OUTPUT) else recipe.body
    types = (GgmlType[name] for name in (*wishes, tensor.matrix_type))
    fitting = (kind for kind in types if tensor.shape[1] % gguf.GGML_QUANT_SIZES[kind][0] == 0)
    return TypedTensor(tensor, next(fitting))


def write_gguf(
    path: Path, plan: ConversionPlan, tensors: list[TypedTensor], advance: Callable[[int], None]
) -> None:
    """`advance` is told of the bytes written."""
    start = write_outline(path, plan, tensors)
    quantize = library().ggml_quantize_chunk

    def write_slice(job: tuple[TypedTensor, int, int, int]) -> int:
        stored, first, stop, offset = job
        values = np.ascontiguousarray(stored.tensor.rows(first, stop))
        _require_range(stored, max(values.max(), -values.min()))
        data = np.empty(stored.size(stop - first), np.uint8)
        source, target = values.ctypes.data, data.ctypes.data
        quantize(stored.type, source, target, 0, stop - first, stored.width, None)
        with path.open("r+b") as file:
            file.seek(offset)
            return file.write(data.data)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        try:
            for written in pool.map(write_slice, _slices(tensors, start)):
                advance(written)
        finally:
            pool.shutdown(cancel_futures=True)
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_outline(path: Path, plan: ConversionPlan, tensors: list[TypedTensor]) -> int:
    """The file at its full size, with a hole for the weights. Returns where that begins.

    Keys whose value is None are left out.
    """
    writer = gguf.GGUFWriter(path, plan.architecture)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_file_type(_file_type(tensors))
    for key, value in plan.metadata.items():
        if type(value) is int:
            writer.add_uint32(key, value)
        elif value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for stored in tensors:
        name, shape = stored.tensor.name, stored.tensor.shape
        writer.add_tensor_info(name, shape, np.dtype("f4"), stored.size(shape[0]), stored.type)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    except UnicodeEncodeError as error:
        raise LoadError(
            "A token or template of the model is malformed: it holds half a surrogate pair. "
            "Download or copy the model again."
        ) from error
    finally:
        writer.close()
    start = _aligned(path.stat().st_size)
    os.truncate(path, start + sum(stored.padded_size for stored in tensors))
    return start


def _file_type(tensors: list[TypedTensor]) -> gguf.LlamaFileType:
    """By the type of most values in the layers. The `_S` mixes are nearest to a plain K type."""
    values: Counter[str] = Counter()
    for stored in tensors:
        if stored.tensor.name not in (EMBEDDING, OUTPUT):
            values[stored.type.name] += math.prod(stored.tensor.shape)
    name = max(values, key=values.__getitem__, default="F32")
    types = gguf.LlamaFileType.__members__
    return next(types[key] for form in _FILE_TYPES if (key := form.format(name)) in types)


def _slices(tensors: list[TypedTensor], offset: int) -> Iterator[tuple[TypedTensor, int, int, int]]:
    """Ranges of rows, each with its place in the file."""
    for stored in tensors:
        rows, group = stored.tensor.shape[0], stored.tensor.row_group
        step = max(_SLICE_VALUES // (stored.width * group), 1) * group
        for first in range(0, rows, step):
            yield stored, first, min(first + step, rows), offset + stored.size(first)
        offset += stored.padded_size


def _require_range(stored: TypedTensor, largest: float) -> None:
    """Quantised blocks keep their scales as float16, which would overflow without a word."""
    if largest > _LARGEST_F16 and stored.type not in (GgmlType.F32, GgmlType.BF16):
        raise LoadError(
            f"{stored.tensor.name} holds values too large for {stored.type.name}. "
            "Use --quantize none."
        )


def _aligned(size: int) -> int:
    return size + -size % gguf.GGUF_DEFAULT_ALIGNMENT
