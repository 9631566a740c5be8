"""Single ggml operations on numpy arrays."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.binding.structs import GraphParams

TYPES = {
    "F32": 0,
    "F16": 1,
    "Q4_0": 2,
    "Q5_0": 6,
    "Q8_0": 8,
    "Q2_K": 10,
    "Q3_K": 11,
    "Q4_K": 12,
    "Q5_K": 13,
    "Q6_K": 14,
    "IQ4_NL": 20,
    "IQ4_XS": 23,
    "I32": 26,
    "BF16": 30,
    "MXFP4": 39,
}


class Graph:
    """Owns the tensors that it makes, which are addresses, until it is closed."""

    def __init__(self, size: int) -> None:
        self._lib = library()
        self._context = self._lib.ggml_init(GraphParams(size, None, False))
        self._cpu = self._lib.ggml_backend_cpu_init()
        self._lib.ggml_backend_cpu_set_n_threads(self._cpu, 1)

    def close(self) -> None:
        self._lib.ggml_backend_free(self._cpu)
        self._lib.ggml_free(self._context)

    def tensor(self, values: NDArray[Any], kind: str = "F32") -> int:
        """ggml's first dimension is numpy's last."""
        shape = (ctypes.c_int64 * values.ndim)(*reversed(values.shape))
        tensor: int = self._lib.ggml_new_tensor(self._context, TYPES[kind], values.ndim, shape)
        data = self._lib.ggml_get_data(tensor)
        values = np.ascontiguousarray(values, np.int32 if kind == "I32" else np.float32)
        source = values.ctypes.data
        if kind == "I32":
            ctypes.memmove(data, source, values.nbytes)
        else:
            rows, columns = values.size // values.shape[-1], values.shape[-1]
            self._lib.ggml_quantize_chunk(TYPES[kind], source, data, 0, rows, columns, None)
        return tensor

    def op(self, name: str, *arguments: float | None) -> int:
        return int(getattr(self._lib, f"ggml_{name}")(self._context, *arguments))

    def compute(self, op: int) -> NDArray[np.float32]:
        """The result, flat."""
        result = np.full(self._lib.ggml_nelements(op), np.nan, np.float32)
        data = self._lib.ggml_get_data(op)
        ctypes.memmove(data, result.ctypes.data, result.nbytes)  # so that gaps show
        graph = self._lib.ggml_new_graph_custom(self._context, 16, False)
        self._lib.ggml_build_forward_expand(graph, op)
        self._lib.ggml_backend_graph_compute(self._cpu, graph)
        ctypes.memmove(result.ctypes.data, data, result.nbytes)
        return result
