"""A llama.cpp context as the scheduler's runner."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from ingle.backends.ggml.adapters import GgmlAdapters
from ingle.backends.ggml.batch import BatchBuffer
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.multimodal.cores import CORES
from ingle.backends.ggml.multimodal.parts import ImagePart, position_of
from ingle.engine.media import Span
from ingle.engine.runner import BLOCK_TOKENS, Adapter, Chunk, Limits, Logits, PoolFull, Snapshot
from ingle.errors import EngineError

KV_TYPES = {"f32": 0, "f16": 1, "q4_0": 2, "q8_0": 8, "bf16": 30}
_WHOLE, _PARTIAL = 0, 1  # the partial state is the window and the recurrent state
_STATE_HEADER_BYTES = 8
_SIZE_BYTES = 8  # before each piece of a block
_WITHOUT_FLASH_ATTENTION = 0
_NO_ROOM = 1
_NO_ROOM_TO_LOAD = "available cells"
_SMALLEST_BATCH = 32  # more than a rollback and than any probe
_OUTPUTS = attrgetter("outputs")


@dataclass(frozen=True, slots=True)
class ContextLayout:
    """How a context is allocated."""

    cells: int
    slots: int
    step_tokens: int
    step_outputs: int
    rollback: int
    threads: int
    kv_type: str = "f16"
    flash_attention: bool = True
    """Where the model and the device have it."""
    reusable: bool = True
    on_gpu: bool = False
    in_order: bool = False
    """Keep each token of a lone sequence in the cell of its number, which decides how attention
    rounds. Layers with a window then keep all tokens, like the others."""
    part_cells: int = 0
    """The longest part of an image, which may be longer than a step of tokens."""


class GgmlRunner:
    def __init__(self, model: GgmlModel, layout: ContextLayout) -> None:
        self._lib = lib = model.library
        params = lib.llama_context_default_params()
        # Blocks move in and out through one more sequence, which needs cells of its own.
        self._scratch = layout.slots
        params.n_seq_max = layout.slots + 1
        params.n_ctx = layout.cells + BLOCK_TOKENS
        params.n_batch = params.n_ubatch = max(
            layout.step_tokens, layout.part_cells, params.n_seq_max, _SMALLEST_BATCH
        )
        params.n_outputs_max = max(layout.step_outputs, params.n_seq_max)
        params.n_threads = params.n_threads_batch = layout.threads
        params.type_k = params.type_v = KV_TYPES[layout.kv_type]
        params.kv_unified, params.swa_full = True, layout.in_order
        if not layout.flash_attention:
            params.flash_attn_type = _WITHOUT_FLASH_ATTENTION
        self._context = model.new_context(params, layout.cells)
        self._memory = lib.llama_get_memory(self._context)
        self._recurrent, self._window = model.recurrent, 0 if layout.in_order else model.window
        self._piece = model.window if layout.in_order and not model.recurrent else 0
        """llama.cpp saves only the last window of a range, so whole blocks go in such pieces."""
        # Each fork has its own window, and their pool is never larger than the context.
        is_tight = self._window * params.n_seq_max + params.n_ubatch > params.n_ctx
        self._tight_window_cells = params.n_ctx if self._window and is_tight else 0
        self.adapters = GgmlAdapters(model, self._context)
        self._slot_adapters: dict[int, Adapter | None] = {}
        self._spans: dict[int, Sequence[Span]] = {}
        self._way_back: tuple[int, int] | None = None
        """The slot and position whose recurrent state the scratch sequence holds."""
        self._batch = BatchBuffer(params.n_batch, params.n_seq_max)
        self._vocabulary_size = model.vocabulary_size

        if not model.is_weightless:  # reading state that was never allocated can abort
            self._no_partial_state = self._state(self._scratch, _PARTIAL)
        # Asked for a partial state that it lacks, one build gives the whole and the other nothing.
        lacking = _STATE_HEADER_BYTES, self.state_size(0, partial=False)
        has_partial = self.state_size(0, partial=True) not in lacking
        understood = model.recurrent or model.window > 0 or not has_partial
        loses_order = layout.in_order and model.window > 0 and model.recurrent
        # A hybrid's step is computed in parts, and a later part may push the window on.
        rolls_back = understood and not (model.recurrent and model.window)
        self.limits = Limits(
            cells=layout.cells,
            slots=layout.slots,
            step_tokens=min(layout.step_tokens, params.n_ctx),
            step_outputs=layout.step_outputs,
            rollback=layout.rollback if rolls_back else 0,
            # There is one spare recurrent state. llama.cpp's own rollback (n_rs_seq) would take
            # one for each draft token in every slot.
            rolls_back_in_company=not model.recurrent,
            rolls_back_in_part=not model.recurrent,
            needs_checkpoints=(has_partial and not self._piece) or model.recurrent,
            reusable=understood and layout.reusable and not loses_order,
            on_device=layout.on_gpu,
            cheap_forks=not self._window,
        )

    def close(self) -> None:
        self._lib.llama_free(self._context)

    def bind(self, slot: int, adapter: Adapter | None, spans: Sequence[Span]) -> None:
        self._slot_adapters[slot] = adapter
        self._spans[slot] = spans

    def forward(self, chunks: Sequence[Chunk]) -> list[Logits]:
        if self._tight_window_cells and len(chunks) > 1:
            self._require_room_in_windows(chunks)
        self._clear_way_back()
        if self._recurrent and self.limits.rollback and len(chunks) == 1 and chunks[0].outputs > 1:
            self._keep_way_back(chunks[0])
        with self.adapters.lock, CORES:
            self.adapters.use(self._slot_adapters.get(chunks[0].slot))
            if isinstance(part := chunks[0].media, ImagePart):
                status = self._decode_image(chunks[0], part)
            else:
                status = self._decode_tokens(chunks)
        if status == _NO_ROOM:
            raise PoolFull("the context has no room for this step")
        if status:
            raise EngineError(f"llama.cpp could not compute a step: {self._lib.take_error()}")
        rows = self._logits(sum(map(_OUTPUTS, chunks)))
        results, start = [], 0
        for chunk in chunks:
            results.append(rows[start : start + chunk.outputs])
            start += chunk.outputs
        return results

    def drop(self, slot: int) -> None:
        if self._way_back and self._way_back[0] == slot:
            self._clear_way_back()
        self._lib.llama_memory_seq_rm(self._memory, slot, -1, -1)
        self._slot_adapters.pop(slot, None)
        self._spans.pop(slot, None)

    def trim(self, slot: int, length: int) -> bool:
        length = self._position(slot, length)
        if self._recurrent and length < self._length(slot):
            if self._way_back != (slot, length):
                return False
            self._share(self._scratch, slot, 0, 0)
            self._clear_way_back()
        return bool(self._lib.llama_memory_seq_rm(self._memory, slot, length, -1))

    def can_fork(self, slot: int, length: int) -> bool:
        length = self._position(slot, length)
        if self._recurrent:
            return length == self._length(slot)
        earliest: int = self._lib.llama_memory_seq_pos_min(self._memory, slot)
        return not self._window or earliest <= max(0, length - self._window)

    def fork(self, source: int, target: int, length: int) -> None:
        self._share(source, target, 0, self._position(source, length))
        # llama.cpp never reuses a shared cell, so shared windows would clog their small pool.
        needs_own_window = self._window and self.can_fork(source, length)
        if needs_own_window and not self.restore_checkpoint(target, self.save_checkpoint(target)):
            raise PoolFull("the window could not be copied")

    def save(self, slot: int, start: int, end: int) -> Snapshot:
        if not self._piece:
            return self._save(slot, start, end).data
        starts = range(start, end, self._piece)
        pieces = [self._save(slot, at, min(at + self._piece, end)) for at in starts]
        sized = (len(piece).to_bytes(_SIZE_BYTES) + piece.tobytes() for piece in pieces)
        return memoryview(b"".join(sized))

    def restore(self, slot: int, block: Snapshot, start: int, end: int) -> bool:
        if not self._piece:
            return self._restore(slot, block, start, end)
        rest = memoryview(block)
        while rest:
            stop = _SIZE_BYTES + int.from_bytes(rest[:_SIZE_BYTES])
            if not self._restore(slot, rest[_SIZE_BYTES:stop], start, end):
                return False
            rest = rest[stop:]
        return True

    def save_checkpoint(self, slot: int) -> Snapshot:
        return self._state(slot, _PARTIAL).data

    def restore_checkpoint(self, slot: int, checkpoint: Snapshot) -> bool:
        return self._load(slot, checkpoint, _PARTIAL)

    def state_size(self, slot: int, *, partial: bool) -> int:
        flags = _PARTIAL if partial else _WHOLE
        return int(self._lib.llama_state_seq_get_size_ext(self._context, slot, flags))

    def ends_with_partial_state(self, slot: int) -> bool:
        """Whether this kind of model lays out its state as `save` assumes."""
        partial = self._state(slot, _PARTIAL)[_STATE_HEADER_BYTES:]
        return np.array_equal(self._state(slot, _WHOLE)[-len(partial) :], partial)

    def _keep_way_back(self, chunk: Chunk) -> None:
        """An empty range shares only the recurrent state. The step then writes a new one."""
        self._share(chunk.slot, self._scratch, 0, 0)
        self._way_back = chunk.slot, self._position(chunk.slot, chunk.start)

    def _clear_way_back(self) -> None:
        if self._way_back:
            self._way_back = None
            self._lib.llama_memory_seq_rm(self._memory, self._scratch, -1, -1)

    def _save(self, slot: int, start: int, end: int) -> NDArray[np.uint8]:
        self._clear_way_back()
        self._share(slot, self._scratch, self._position(slot, start), self._position(slot, end))
        try:
            # The partial state belongs in checkpoints, not in every block.
            if self._recurrent:
                self._load(self._scratch, self._no_partial_state.data, _PARTIAL)
            state = self._state(self._scratch, _WHOLE)
            if self.limits.needs_checkpoints:
                # It comes last. A window is still there, since no call drops that alone.
                partial = self.state_size(self._scratch, partial=True) - _STATE_HEADER_BYTES
                if partial > len(empty := self._no_partial_state[_STATE_HEADER_BYTES:]):
                    state = np.concatenate([state[: len(state) - partial], empty])
            return state
        finally:
            self.drop(self._scratch)

    def _restore(self, slot: int, block: Snapshot, start: int, end: int) -> bool:
        self._clear_way_back()
        # Loading wipes its destination, so it cannot append to the slot itself.
        try:
            if loaded := self._load(self._scratch, block, _WHOLE):
                first, stop = self._position(slot, start), self._position(slot, end)
                self._share(self._scratch, slot, first, stop)
            return loaded
        finally:
            self.drop(self._scratch)

    def _require_room_in_windows(self, chunks: Sequence[Chunk]) -> None:
        """Otherwise llama.cpp cuts the step up, and a later part frees cells that are needed."""
        held = sum(min(self._length(slot), self._window) for slot in range(self._scratch))
        if held + sum(len(chunk.tokens) for chunk in chunks) > self._tight_window_cells:
            raise PoolFull("the windows leave no room for this step")

    def _decode_tokens(self, chunks: Sequence[Chunk]) -> int:
        starts = [self._position(chunk.slot, chunk.start) for chunk in chunks]
        return int(self._lib.llama_decode(self._context, self._batch.fill(chunks, starts)))

    def _decode_image(self, chunk: Chunk, part: ImagePart) -> int:
        start = self._position(chunk.slot, chunk.start)
        batch = self._batch.fill_with_image(chunk.slot, part, start)
        self._lib.llama_set_causal_attn(self._context, part.causal)
        status: int = self._lib.llama_decode(self._context, batch)
        self._lib.llama_set_causal_attn(self._context, True)
        return status

    def _position(self, slot: int, index: int) -> int:
        spans = self._spans.get(slot)
        return position_of(index, spans) if spans else index

    def _share(self, source: int, target: int, start: int, end: int) -> None:
        self._lib.llama_memory_seq_cp(self._memory, source, target, start, end)

    def _length(self, slot: int) -> int:
        return int(self._lib.llama_memory_seq_pos_max(self._memory, slot)) + 1

    def _logits(self, count: int) -> Logits:
        if not count:
            self._lib.llama_synchronize(self._context)  # a GPU is still at work
            return np.empty((0, self._vocabulary_size), np.float32)
        return _rows_at(self._lib.llama_get_logits(self._context), count, self._vocabulary_size)

    def _state(self, slot: int, flags: int) -> NDArray[np.uint8]:
        state = np.empty(self.state_size(slot, partial=flags == _PARTIAL), np.uint8)
        save = self._lib.llama_state_seq_get_data_ext
        if not save(self._context, state.ctypes.data, len(state), slot, flags):
            raise EngineError(f"llama.cpp could not save its state: {self._lib.take_error()}")
        return state

    def _load(self, slot: int, snapshot: Snapshot, flags: int) -> bool:
        state = np.frombuffer(snapshot, np.uint8)
        load = self._lib.llama_state_seq_set_data_ext
        self._lib.take_error()
        if load(self._context, state.ctypes.data, len(state), slot, flags) == len(state):
            return True
        if _NO_ROOM_TO_LOAD in (cause := self._lib.take_error()):
            raise PoolFull(cause)
        return False


@lru_cache(maxsize=64)
def _rows_at(address: int, count: int, width: int) -> Logits:
    """A view that owns nothing, so it is good whenever llama.cpp gives the same address."""
    start = ctypes.cast(address, ctypes.POINTER(ctypes.c_float))
    rows: Logits = np.ctypeslib.as_array(start, (count, width))
    return rows
