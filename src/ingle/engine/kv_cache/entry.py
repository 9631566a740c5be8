"""The unit that both tiers of the cache hold."""

from dataclasses import dataclass, field

from ingle.engine.runner import Snapshot
from ingle.engine.tokens import Tokens
from ingle.kv_cache_format import block_of


@dataclass(frozen=True, slots=True)
class CacheEntry:
    """A block of state for a range of tokens, or a checkpoint at the end of that range.

    A block's name is a hash of the prefix up to and including its first piece. A checkpoint is
    named after the block that it lies in, and its position. So is a stem, a block's shorter copy.
    """

    name: str
    start: int
    tokens: Tokens
    snapshot: Snapshot
    uses: bytearray = field(default_factory=bytearray)
    """Who needs how much of a block that can be erased. See `cache_format`."""

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)

    @property
    def size(self) -> int:
        return len(self.snapshot) + len(self.tokens) * self.tokens.itemsize


def is_block(name: str) -> bool:
    return block_of(name) == name
