"""The arrays behind a `llama_batch`, made once."""

import ctypes
from collections.abc import Sequence

import numpy as np

from ingle.backends.ggml.binding.structs import Batch
from ingle.backends.ggml.multimodal.parts import ImagePart
from ingle.engine.runner import Chunk


class BatchBuffer:
    """Plain loops, not numpy: most steps have one token, and find all code out of the cache."""

    def __init__(self, size: int, slots: int) -> None:
        self._slots = [ctypes.c_int32(slot) for slot in range(slots)]
        self._tokens = (ctypes.c_int32 * size)()
        self._positions = (ctypes.c_int32 * size)()
        self._slot_counts = (ctypes.c_int32 * size)(*[1] * size)
        self._slot_addresses = (ctypes.c_void_p * size)()
        self._wanted = (ctypes.c_int8 * size)()
        self._batch = Batch(
            token=ctypes.addressof(self._tokens),
            pos=ctypes.addressof(self._positions),
            n_seq_id=ctypes.addressof(self._slot_counts),
            seq_id=ctypes.addressof(self._slot_addresses),
            logits=ctypes.addressof(self._wanted),
        )

    def fill(self, chunks: Sequence[Chunk], starts: Sequence[int]) -> object:
        """`starts` has the position of each chunk's first token."""
        index = 0
        for chunk, start in zip(chunks, starts, strict=True):
            slot_address = ctypes.addressof(self._slots[chunk.slot])
            first_output = start + len(chunk.tokens) - chunk.outputs
            for position, token in enumerate(chunk.tokens, start):
                self._tokens[index] = token
                self._positions[index] = position
                self._slot_addresses[index] = slot_address
                self._wanted[index] = position >= first_output
                index += 1
        self._batch.n_tokens = index
        return self._batch

    def fill_with_image(self, slot: int, part: ImagePart, start: int) -> object:
        self._slot_addresses[: part.cells] = [ctypes.addressof(self._slots[slot])] * part.cells
        self._wanted[: part.cells] = [0] * part.cells
        positions = np.array(part.positions, order="C")
        positions[:3] += start  # M-RoPE's fourth row is no place in the prompt
        batch = Batch.from_buffer_copy(self._batch)
        batch.n_tokens, batch.token = part.cells, None
        batch.arrays = part.encoding().result()[part.rows], positions  # to keep them alive
        batch.embd, batch.pos = (array.ctypes.data for array in batch.arrays)
        return batch
