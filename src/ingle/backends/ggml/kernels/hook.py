"""Loads the compiled kernels and enters them in ggml's CPU backend."""

import ctypes
import itertools
from ctypes import c_bool, c_char_p, c_int, c_void_p
from pathlib import Path

from ingle.backends.ggml.binding.libllama import LlamaLibrary
from ingle.kernels import FOLDER, Unavailable, load

_EXTRA_BUFFER_TYPES = "_Z39ggml_backend_cpu_get_extra_buffer_typesv"


class Hook:
    """Takes no operation until it is enabled."""

    def __init__(self, ggml: LlamaLibrary, folder: Path = FOLDER) -> None:
        # ggml was compiled for this CPU, or has been checked against it.
        compiled = load(ggml.features, folder)
        self._kernels = kernels = compiled.functions
        self.name = compiled.name
        kernels.ingle_kernel_name.restype = c_char_p
        kernels.ingle_accepts.restype = kernels.ingle_attach.restype = c_bool
        names = list(itertools.takewhile(bool, map(kernels.ingle_kernel_name, itertools.count())))
        self._op_numbers = [
            next(op for op in itertools.count() if ggml.ggml_op_name(op) == name) for name in names
        ]
        self.operations: tuple[str, ...] = tuple(name.decode() for name in names)
        self._attach(ggml)

    def enable(self, is_on: bool) -> None:
        for kernel, op in enumerate(self._op_numbers):
            self._kernels.ingle_assign(c_int(op), c_int(kernel if is_on else -1))

    def accepts(self, op: int) -> bool:
        return bool(self._kernels.ingle_accepts(c_void_p(op)))

    def _attach(self, ggml: LlamaLibrary) -> None:
        extras, barrier = ggml.symbol(_EXTRA_BUFFER_TYPES), ggml.symbol("ggml_barrier")
        if extras is None or barrier is None:
            raise Unavailable(f"{ggml.build} offers no way in on this system")
        # The model loader's copy of the list is made once. Made now, it has no entry of ours.
        registry = ggml.ggml_backend_cpu_reg()
        copy = ggml.ggml_backend_reg_get_proc_address(registry, b"ggml_backend_dev_get_extra_bufts")
        ctypes.CFUNCTYPE(c_void_p, c_void_p)(copy)(None)
        extras.restype = c_void_p
        if not self._kernels.ingle_attach(c_void_p(extras()), barrier):
            raise Unavailable("memory ran out")
