"""The LoRA adapters of one llama.cpp context, which has one of them set at a time."""

import ctypes
import hashlib
import os
import tempfile
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

from ingle.backends.ggml.model import GgmlModel
from ingle.engine.runner import Adapter
from ingle.errors import LoadError


@dataclass(frozen=True)
class _Loaded:
    key: str
    handle: int


class GgmlAdapters:
    def __init__(self, model: GgmlModel, context: int) -> None:
        self._model = model
        self._context = context
        self._current: Adapter | None = None
        self._unused: list[int] = []
        self.lock = threading.Lock()
        """Held during a step, which reads the model's list of adapters."""

    def read(self, path: Path) -> Adapter:
        # Its libraries are slow to import, and most starts have no adapter.
        from ingle.backends.ggml.adapter_files import convert, find_gguf

        if gguf := find_gguf(path):
            with gguf.open("rb") as file:
                key = hashlib.file_digest(file, "sha256").hexdigest()
            return self._load(gguf, key, path)
        with tempfile.TemporaryDirectory() as folder:
            gguf = Path(folder) / "adapter.gguf"
            key = convert(path, self._model.metadata, gguf)
            return self._load(gguf, key, path)

    def use(self, adapter: Adapter | None) -> None:
        """Set the adapter for the steps to come. The caller holds `lock`."""
        if adapter is self._current:
            return
        handles = [adapter.handle] if isinstance(adapter, _Loaded) else []
        self._model.library.llama_set_adapters_lora(
            self._context,
            (ctypes.c_void_p * 1)(*handles),
            len(handles),
            ctypes.byref(ctypes.c_float(1)),
        )
        self._current = adapter

    def _load(self, gguf: Path, key: str, source: Path) -> _Loaded:
        lib = self._model.library
        with self.lock:
            while self._unused:
                lib.llama_adapter_lora_free(self._unused.pop())
            lib.take_error()
            if not (handle := lib.llama_adapter_lora_init(self._model.handle, os.fsencode(gguf))):
                cause = lib.take_error().rpartition("lora adapter: ")[2].partition(" (hint")[0]
                raise LoadError(
                    f"{source} does not fit this model: {cause}. Check which model it was made for."
                )
        loaded = _Loaded(key, handle)
        # A finaliser may run in the middle of a step, so it only makes a note.
        weakref.finalize(loaded, self._unused.append, handle)
        return loaded
