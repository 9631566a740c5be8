"""A projector file, loaded with llama.cpp's mtmd: it cuts images up and encodes the cuts."""

import contextlib
import ctypes
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ingle.backends.ggml.binding.structs import EvalCallback, InputPart
from ingle.backends.ggml.model import GgmlModel, check_allocation
from ingle.backends.ggml.multimodal.cores import CORES
from ingle.errors import EngineError, InvalidRequest, LoadError

_TEXT_CHUNK = 0


@dataclass(frozen=True, slots=True)
class Cut:
    """A tile or a whole image, which the encoder takes at once."""

    index: int
    positions: NDArray[np.int32]
    """A column for each cell, as if the cut began the prompt: its place in the sequence, and for
    M-RoPE three more rows."""
    advance: int
    """How many positions it takes. With M-RoPE that is fewer than its cells."""


class Projector:
    def __init__(
        self,
        path: Path,
        model: GgmlModel,
        *,
        threads: int,
        most_cells: int | None,
        device: int | None = None,
    ) -> None:
        self._lib = lib = model.library
        self._on_gpu = on_gpu = device is not None
        self._lock = threading.Lock()
        self._width = lib.llama_model_n_embd_inp(model.handle)
        self._after_node = EvalCallback(_make_way)
        params = lib.mtmd_context_params_default()
        params.use_gpu, params.device, params.n_threads = on_gpu, device, threads
        params.print_timings = params.warmup = False
        params.image_max_tokens = most_cells or params.image_max_tokens
        if not on_gpu:
            params.cb_eval = ctypes.cast(self._after_node, ctypes.c_void_p)
        lib.take_error()
        self._context: int | None = lib.mtmd_init_from_file(os.fsencode(path), model.handle, params)
        if not self._context:
            cause = lib.take_error()
            if on_gpu:
                check_allocation(str(path), cause)
            raise LoadError(cause.rpartition("error: ")[2].partition(" hint:")[0])
        if not lib.mtmd_support_vision(self._context):
            self.close()
            raise LoadError("it has no encoder for images")
        self.causal = not lib.mtmd_decode_use_non_causal(self._context, None)
        """If not, the cells of a cut see each other, and must be computed in one step."""
        self._has_mrope = lib.mtmd_decode_use_mrope(self._context)

    def close(self) -> None:
        with self._lock:
            self._lib.mtmd_free(self._context)
            self._context = None

    def lay_out(self, width: int, height: int) -> list[int | Cut]:
        """The markers and the cuts of any image of this size. That needs no pixels."""
        pieces: list[int | Cut] = []
        with self._chunks(width, height, None) as chunks:
            for index, chunk in enumerate(chunks):
                if self._lib.mtmd_input_chunk_get_type(chunk) == _TEXT_CHUNK:
                    count = ctypes.c_size_t()
                    tokens = self._lib.mtmd_input_chunk_get_tokens_text(chunk, ctypes.byref(count))
                    pieces += tokens[: count.value]
                else:
                    advance = self._lib.mtmd_input_chunk_get_n_pos(chunk)
                    pieces.append(Cut(index, self._positions(chunk), advance))
        return pieces

    def encode(self, pixels: NDArray[np.uint8], cut: Cut) -> NDArray[np.float32]:
        """A row for each cell."""
        pixels = np.ascontiguousarray(pixels)
        height, width, _ = pixels.shape
        with self._lock, self._chunks(width, height, pixels.ctypes.data) as chunks:
            with contextlib.nullcontext() if self._on_gpu else CORES:
                failed = self._lib.mtmd_encode_chunk(self._context, chunks[cut.index])
            if failed:
                raise EngineError(f"llama.cpp could not encode an image: {self._lib.take_error()}")
            rows = self._lib.mtmd_get_output_embd(self._context)
            return np.ctypeslib.as_array(rows, (cut.positions.shape[1], self._width)).copy()

    def _positions(self, chunk: int) -> NDArray[np.int32]:
        cells = range(self._lib.mtmd_input_chunk_get_n_tokens(chunk))
        if not self._has_mrope:
            return np.array([cells], np.int32)
        image = self._lib.mtmd_input_chunk_get_tokens_image(chunk)
        places = [self._lib.mtmd_image_tokens_get_decoder_pos(image, 0, cell) for cell in cells]
        return np.array([(place.t, place.y, place.x, place.z) for place in places], np.int32).T

    @contextlib.contextmanager
    def _chunks(self, width: int, height: int, pixels: int | None) -> Iterator[list[int]]:
        lib = self._lib
        bitmap, chunks = lib.mtmd_bitmap_init(width, height, pixels), lib.mtmd_input_chunks_init()
        try:
            parts = ctypes.pointer(ctypes.pointer(InputPart(bitmap=bitmap)))
            if lib.mtmd_tokenize_from_parts(self._context, chunks, parts, 1, False):
                raise InvalidRequest(
                    f"this model cannot take {width} by {height} pixels ({lib.take_error()})."
                )
            count = lib.mtmd_input_chunks_size(chunks)
            yield [lib.mtmd_input_chunks_get(chunks, index) for index in range(count)]
        finally:
            lib.mtmd_input_chunks_free(chunks)
            lib.mtmd_bitmap_free(bitmap)


def _make_way(_node: int, asks_whether_to_stop: bool, _data: int) -> bool:
    """ggml asks before each node of the encoder's graph, and calls again once that is computed."""
    if not asks_whether_to_stop:
        CORES.make_way()
    return True
