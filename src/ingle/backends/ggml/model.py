"""The weights and metadata of a GGUF file, loaded."""

import ctypes
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ingle.backends.ggml import kernels
from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.binding.structs import KeyOverride, TensorOverride
from ingle.errors import LoadError
from ingle.fileformats.gguf_header import GgufHeader

EXPERT_TENSORS = r"\.ffn_\w+_(ch)?exps"
_OUTPUT = r"^(output|token_embd)"
"""It stays here, so that a vector comes back for each token and not a whole row of logits."""
_MOST_DEVICES = 16
_ALL_LAYERS = 999
_LOAD_WITHOUT_MAPPING = 0
_INTEGER, _TEXT = 0, 3
_REPACKED = re.compile(r"(CPU_(?!Mapped)\w+|AMX) model buffer size")
_SIGNS_OF_DAMAGE = ("within the file bounds", "exceeds remaining", "failed to read", "EOF")
_FAILED_ALLOCATION = re.compile(r"(to|vm_) ?allocate|cudaMalloc failed|bad_alloc")
_ON_THE_HOST = re.compile(r"ggml_\w*[mc]alloc:|\bCPU|bad_alloc")


class OutOfMemory(LoadError):
    def __init__(self, what: str, cause: str) -> None:
        super().__init__(
            f"There is too little memory for {what}: {cause}. "
            "Close other programs, or choose a smaller model or --context."
        )
        self.cause = cause
        self.on_host = bool(_ON_THE_HOST.search(cause))


def check_allocation(what: str, cause: str) -> None:
    """`cause` is the first error that llama.cpp logged."""
    if _FAILED_ALLOCATION.search(cause):
        raise OutOfMemory(what, cause)


class GgmlModel:
    def __init__(
        self,
        path: Path,
        *,
        gpu_layers: int = 0,
        vocabulary_only: bool = False,
        repack: bool = True,
        copy: bool = False,
        host_experts: int = 0,
        weightless: bool = False,
        overrides: dict[str, int | str] | None = None,
        gpus: Sequence[tuple[int, int]] = (),
        remote: Sequence[tuple[int, int]] = (),
    ) -> None:
        """`gpus` gives devices, each with its count of the last layers, the output being one.
        `remote` does so for other nodes, without the output. `gpu_layers` lets llama.cpp choose.
        The first `host_experts` layers keep their experts on the host.
        """
        self.path = path
        self.is_weightless = weightless
        self.library = lib = library()
        params = lib.llama_model_default_params()
        params.n_gpu_layers = gpu_layers
        params.use_extra_bufts = repack and not kernels.in_use().read_weights_as_stored
        if copy or weightless:
            params.load_mode = _LOAD_WITHOUT_MAPPING
        params.vocab_only = vocabulary_only
        params.no_alloc = weightless
        # llama.cpp keeps pointers to both. An empty entry ends each.
        self._places, self._overrides = (TensorOverride * 2)(), _key_overrides(overrides or {})
        if remote:
            gpus = *remote[:-1], (remote[-1][0], remote[-1][1] + 1)
        # Also an empty list, for llama.cpp would compute prompts on a GPU that holds no layer.
        if gpus or not gpu_layers:
            self._devices = (ctypes.c_void_p * (len(gpus) + 1))(*(device for device, _ in gpus))
            params.devices = ctypes.addressof(self._devices)
        if gpus:
            self._parts = (ctypes.c_float * _MOST_DEVICES)(*(count for _, count in gpus))
            # Half a layer keeps each bound clear of rounding.
            self._parts[0] -= 0.5
            self._parts[len(gpus) - 1] += 0.5
            params.n_gpu_layers = sum(count for _, count in gpus)
            params.tensor_split = ctypes.addressof(self._parts)
        if host_experts or remote:
            on_cpu = lib.ggml_backend_cpu_buffer_type()
            layers = "|".join(map(str, range(host_experts)))
            pattern = _OUTPUT if remote else rf"^blk\.({layers}){EXPERT_TENSORS}"
            self._places[0] = TensorOverride(pattern.encode(), on_cpu)
            params.tensor_buft_overrides = ctypes.addressof(self._places)
        if overrides:
            params.kv_overrides = ctypes.addressof(self._overrides)
        lib.take_error()
        with lib.listening() as lines:
            self.handle: int = lib.llama_model_load_from_file(os.fsencode(path), params)
        if not self.handle:
            check_allocation(str(path), cause := lib.take_error())
            raise LoadError(self._explain(cause))
        self.is_repacked = any(_REPACKED.search(line) for line in lines)
        """Whether the CPU wants some weights in another order than the file's."""
        self.vocabulary_handle: int = lib.llama_model_get_vocab(self.handle)
        self.vocabulary_size: int = lib.llama_vocab_n_tokens(self.vocabulary_handle)
        keys, values = lib.llama_model_meta_key_by_index, lib.llama_model_meta_val_str_by_index
        self.metadata: dict[str, str] = {
            self._string(keys, index): self._string(values, index)
            for index in range(lib.llama_model_meta_count(self.handle))
        }
        """The file's keys, but for arrays, with their values as text."""

    @property
    def recurrent(self) -> bool:
        """Whether any layer has a state that cannot be cut back to an earlier token."""
        kinds = self.library.llama_model_is_recurrent, self.library.llama_model_is_hybrid
        return any(is_kind(self.handle) for is_kind in kinds)

    @property
    def window(self) -> int:
        """The tokens that sliding-window layers see, or 0 if there are none."""
        return int(self.library.llama_model_n_swa(self.handle))

    def new_context(self, params: ctypes.Structure, tokens: int) -> int:
        """The handle of a context for this model, which the caller frees."""
        self.library.take_error()
        if not (context := self.library.llama_init_from_model(self.handle, params)):
            what, cause = f"a context of {tokens} tokens for {self.path}", self.library.take_error()
            check_allocation(what, cause)
            raise LoadError(f"Cannot make {what}: {cause}. Check --context and --kv-type.")
        return int(context)

    def close(self) -> None:
        self.library.llama_model_free(self.handle)

    def _string(self, read: Any, index: int) -> str:
        buffer = ctypes.create_string_buffer(read(self.handle, index, None, 0) + 1)
        read(self.handle, index, buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    def _explain(self, cause: str) -> str:
        if "unknown model architecture" in cause:
            architecture = cause.rpartition(": ")[2]
            return (
                f"{self.path} has the architecture {architecture}, which {self.library.build} "
                "does not support. Choose another model, or upgrade Ingle."
            )
        if "invalid magic" in cause:
            return f"{self.path} is not a GGUF file. Check the path, or download it again."
        if any(sign in cause for sign in _SIGNS_OF_DAMAGE):
            return f"{self.path} is cut off or damaged. Download or copy it again."
        return f"Cannot load {self.path}: {cause}"


def outline_of(path: Path, header: GgufHeader, gpu: int | None = None) -> GgmlModel:
    """The model without its weights. It can plan a context, but not run."""
    how: dict[str, Any] = {"gpus": [(gpu, _ALL_LAYERS)] if gpu else [], "weightless": True}
    # Building the vocabulary would be nearly all of the work.
    with suppress(LoadError):
        return GgmlModel(path, overrides=without_vocabulary(header), **how)
    return GgmlModel(path, **how)


def without_vocabulary(header: GgufHeader) -> dict[str, int | str]:
    """Overrides under which llama.cpp knows only how many tokens there are."""
    size = f"{header.architecture[:64]}.vocab_size"
    return {"tokenizer.ggml.model": "none", size: header.vocabulary_size}


def _key_overrides(values: dict[str, int | str]) -> Any:
    overrides = (KeyOverride * (len(values) + 1))()
    for override, (key, value) in zip(overrides, values.items(), strict=False):
        if isinstance(value, str):
            override.tag, data = _TEXT, value.encode()
        else:
            override.tag, data = _INTEGER, value.to_bytes(8, sys.byteorder)
        override.key = key.encode()[:127]
        ctypes.memmove(override.value, data, len(data))
    return overrides
