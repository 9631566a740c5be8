"""Loads llama.cpp and prints what it finds as JSON. It may abort, so it is a program of its own.

Its arguments are the value of --kernels and, for a trial, a folder to take for `builds.ADDED`.
"""

import ctypes
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ingle import builds
from ingle.backends.ggml import kernels
from ingle.backends.ggml.binding import devices
from ingle.backends.ggml.binding.hardware import unused_gpu_advice
from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.binding.structs import GraphParams
from ingle.errors import LoadError

_SHOWN = "name", "free", "total", "shares_host_memory"
_SIZE = 64  # enough for the product to go through cuBLAS or rocBLAS
_F32 = 0


def findings(choice: str) -> dict[str, Any]:
    try:
        lib = library()
    except LoadError as error:
        return {"error": error.message}
    gpus = devices.gpus()
    return {
        "build": lib.build,
        "features": lib.features,
        "kernels": asdict(kernels.use(choice)),
        "gpus": [{key: getattr(gpu, key) for key in _SHOWN} for gpu in gpus],
        "gpu_advice": None if gpus else unused_gpu_advice(),
    }


def trial(choice: str) -> dict[str, Any]:
    """Also computes, since a build lists cards that it has no code for."""
    found = findings(choice)
    if "error" in found:
        return found
    for gpu in devices.gpus():
        if not _multiplies(gpu.handle):
            return {"error": f"It does not multiply two matrices correctly on {gpu.name}."}
    return found | {"gpu_error": library().take_error()}


def _multiplies(device: int) -> bool:
    """The process ends soon after, so nothing is freed."""
    lib = library()
    values = np.random.default_rng(0).integers(-3, 4, (_SIZE, _SIZE)).astype(np.float32)
    context = lib.ggml_init(GraphParams(1 << 20, None, True))
    matrix = lib.ggml_new_tensor(context, _F32, 2, (ctypes.c_int64 * 2)(_SIZE, _SIZE))
    product = lib.ggml_mul_mat(context, matrix, matrix)
    graph = lib.ggml_new_graph_custom(context, 16, False)
    lib.ggml_build_forward_expand(graph, product)
    backend = lib.ggml_backend_dev_init(device, None)
    if not (backend and lib.ggml_backend_alloc_ctx_tensors(context, backend)):
        return False
    result = np.empty_like(values)
    lib.ggml_backend_tensor_set(matrix, values.ctypes.data, 0, values.nbytes)
    lib.ggml_backend_graph_compute(backend, graph)
    lib.ggml_backend_tensor_get(product, result.ctypes.data, 0, result.nbytes)
    return np.array_equal(result, values @ values.T)  # small integers are exact in half precision


if __name__ == "__main__":
    choice, *folder = sys.argv[1:]
    if folder:
        builds.ADDED = Path(*folder)
    print(json.dumps(trial(choice) if folder else findings(choice)))
