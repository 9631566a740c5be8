"""The way of a prompt through the cache.

A block is named by the hash of the prefix through its first piece: in an exact namespace, one
token. A walk compares a prompt with the block so named, and wherever the two part, even inside the
block, goes back to the last cut and hashes on to the next name. So a prefix is stored once, and
costs the same to find in any size of cache. And since storing takes the same walk, nothing in the
cache, not even its size, depends on how much of a piece a guess had right.

State that ends between two cuts, as a reply's does, gets a short block of its own. That is named by
all that is known of its piece. So the end of a guess is no place for another prompt to resume at.
"""

import hashlib
from dataclasses import dataclass

from ingle.engine.kv_cache.namespace import CacheNamespace
from ingle.engine.tokens import Tokens


@dataclass(frozen=True, slots=True)
class BlockMatch:
    """An entry, and the range of the prompt that it matches."""

    name: str
    parent: str
    start: int
    end: int


ROOT = BlockMatch("", "", 0, 0)


class BlockHashes:
    """The names of the blocks that could start at ever later positions of `tokens`."""

    def __init__(self, key: str, namespace: CacheNamespace, tokens: Tokens) -> None:
        seed = ascii((key, namespace.salt, namespace.adapter, namespace.is_exact))
        self.namespace = namespace
        self._hash = hashlib.sha256(hashlib.sha256(seed.encode()).digest())
        self.tokens = tokens
        self._hashed = 0

    def at(self, start: int, end: int) -> str:
        """That of a block whose first piece is this range."""
        self._hash.update(self.tokens[self._hashed : start])
        self._hashed = start
        named = self._hash.copy()
        named.update(self.tokens[start:end].tobytes() + bytes([end - start]))
        return named.hexdigest()[:32]
