"""A runner with checkpoints whose snapshots have given sizes. It is quick with long sequences."""

import struct
import zlib

import numpy as np

from ingle.backends.contract import InsufficientMemory
from ingle.engine.runner import Limits
from ingle.engine.tokens import pack
from ingle.types import Memory

_NUMBER = struct.Struct("<I")


class SpareMemory:
    """A room that grants as the pool does: the least, and a third of what is then spare."""

    def __init__(self, spare):
        self.spare = spare

    def claim(self, least, wanted, gpu_free=None):
        if least.host > self.spare:
            raise InsufficientMemory("There is too little memory.", Memory(self.spare))
        granted = min(wanted.host, least.host + (self.spare - least.host) // 3)
        self.spare -= granted
        return Memory(granted)


class SizedRunner:
    """One sequence at a time, and all logits are equal. It checks what is restored.

    A checkpoint grows until the `window` is full.
    """

    limits = Limits(2**16, 1, 512, 1, rollback=0, needs_checkpoints=True)

    def __init__(self, token_bytes, checkpoint_bytes, window):
        self._token_bytes = token_bytes
        self._checkpoint_bytes = checkpoint_bytes
        self._window = window
        self.drop(0)

    def bind(self, slot, adapter, spans):
        assert not self._tokens

    def drop(self, slot):
        self._tokens, self._summary = pack(), 0

    def forward(self, chunks):
        (chunk,) = chunks
        assert (chunk.start, self._summary) == (len(self._tokens), zlib.crc32(self._tokens))
        self._tokens += chunk.tokens
        self._summary = zlib.crc32(self._tokens)
        return [np.zeros((chunk.outputs, 8), np.float32)]

    def save(self, slot, start, end):
        block = _NUMBER.pack(start) + self._tokens[start:end].tobytes()
        return block.ljust((end - start) * self._token_bytes)

    def restore(self, slot, block, start, end):
        (first,) = _NUMBER.unpack_from(block)
        assert first <= start == len(self._tokens)
        self._tokens.frombytes(block[4:][4 * (start - first) : 4 * (end - first)])
        return True

    def save_checkpoint(self, slot):
        filled = min(1, len(self._tokens) / self._window)
        return _NUMBER.pack(self._summary).ljust(int(filled * self._checkpoint_bytes))

    def restore_checkpoint(self, slot, checkpoint):
        (self._summary,) = _NUMBER.unpack_from(checkpoint)
        return True
