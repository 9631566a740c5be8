"""The arrays behind a `llama_batch`, made once."""

import ctypes
from collections.abc import Sequence

from ingle.backends.ggml.binding import Batch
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

    def fill(self, chunks: Sequence[Chunk]) -> object:
        index = 0
        for chunk in chunks:
            slot_address = ctypes.addressof(self._slots[chunk.slot])
            first_output = chunk.start + len(chunk.tokens) - chunk.outputs
            for position, token in enumerate(chunk.tokens, chunk.start):
                self._tokens[index] = token
                self._positions[index] = position
                self._slot_addresses[index] = slot_address
                self._wanted[index] = position >= first_output
                index += 1
        self._batch.n_tokens = index
        return self._batch
