"""The way of a prompt through the cache.

A block is named by the hash of the prefix through its first token. A walk compares a prompt with
the block so named, and wherever the two part, even inside the block, hashes on to the next name.
So a prefix is stored once, is matched to the token, and costs the same to find in any size of
cache.
"""

import hashlib
from dataclasses import dataclass

from ingle.engine.sequence import Realm
from ingle.engine.tokens import Tokens


@dataclass(frozen=True, slots=True)
class Link:
    """An entry, and the range of the prompt that it matches."""

    name: str
    parent: str
    start: int
    end: int


ROOT = Link("", "", 0, 0)


class Names:
    """The names of the blocks that could start at ever later positions of `tokens`."""

    def __init__(self, key: str, realm: Realm, tokens: Tokens) -> None:
        self._hash = hashlib.sha256(hashlib.sha256(ascii((key, realm)).encode()).digest())
        self._tokens = tokens
        self._hashed = 0

    def at(self, position: int) -> str:
        self._hash.update(self._tokens[self._hashed : position + 1])
        self._hashed = position + 1
        return self._hash.hexdigest()[:32]
