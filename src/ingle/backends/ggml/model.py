"""The weights and metadata of a GGUF file, loaded."""

import ctypes
import os
from pathlib import Path
from typing import Any

from ingle.backends.ggml.binding import library
from ingle.errors import LoadError

_LOAD_WITHOUT_MAPPING = 0
_SIGNS_OF_DAMAGE = ("within the file bounds", "exceeds remaining", "failed to read", "EOF")


class Model:
    def __init__(
        self,
        path: Path,
        *,
        gpu_layers: int = 0,
        vocabulary_only: bool = False,
        repack: bool = True,
        copy: bool = False,
    ) -> None:
        self.path = path
        self.library = library()
        params = self.library.llama_model_default_params()
        params.n_gpu_layers = gpu_layers
        params.use_extra_bufts = repack
        if copy:
            params.load_mode = _LOAD_WITHOUT_MAPPING
        params.vocab_only = vocabulary_only
        self.library.take_error()
        self.handle: int = self.library.llama_model_load_from_file(os.fsencode(path), params)
        if not self.handle:
            raise LoadError(self._explain(self.library.take_error()))
        self.metadata: dict[str, str] = {
            self._string(self.library.llama_model_meta_key_by_index, index): self._string(
                self.library.llama_model_meta_val_str_by_index, index
            )
            for index in range(self.library.llama_model_meta_count(self.handle))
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
