"""The unit that both tiers of the cache hold."""

from dataclasses import dataclass

from ingle.engine.runner import Snapshot
from ingle.engine.tokens import Tokens


@dataclass(frozen=True, slots=True)
class Entry:
    """A block of state for a range of tokens, or a checkpoint at the end of that range.

    A block's name is a hash of the prefix up to and including its first token. A checkpoint is
    named after the block that it lies in, and its position.
    """

    name: str
    start: int
    tokens: Tokens
    snapshot: Snapshot

    @property
    def size(self) -> int:
        return len(self.snapshot) + len(self.tokens) * self.tokens.itemsize


def checkpoint_name(block: str, position: int) -> str:
    return f"{block}-{position}"


def is_checkpoint(name: str) -> bool:
    return "-" in name


def checkpoint_position(name: str) -> int | None:
    position = name.partition("-")[2]
    return int(position) if position.isdecimal() else None
