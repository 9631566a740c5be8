"""What the scheduler asks of a backend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ingle.engine.media import Media, Span

Logits: TypeAlias = NDArray[np.float32]
Snapshot: TypeAlias = bytes | memoryview

BLOCK_TOKENS = 256
"""The longest range that is saved as one snapshot."""


class Adapter(Protocol):
    """Changes to the weights, in a form that only its backend knows."""

    @property
    def key(self) -> str:
        """A digest of those changes."""


@dataclass(frozen=True, slots=True)
class Chunk:
    """Tokens to append to the sequence in `slot`, which holds `start` tokens."""

    slot: int
    start: int
    tokens: Sequence[int]
    outputs: int
    """How many of the last tokens need their logits."""
    media: Media | None = None
    """What `tokens` stand for, already encoded. The chunk is then alone, and of any length."""


@dataclass(frozen=True, slots=True)
class Limits:
    cells: int
    """Tokens of KV cache that all slots hold together. A forked prefix counts once."""
    slots: int
    step_tokens: int
    step_outputs: int
    rollback: int
    """How many tokens of its last chunk a sequence can take back."""
    rolls_back_in_company: bool = True
    """Whether it can do so after a step that held other sequences too."""
    rolls_back_in_part: bool = True
    """Whether it can keep the start of that chunk. If not, what was right is computed again."""
    needs_checkpoints: bool = False
    """Whether a sequence resumes only where a checkpoint was taken."""
    reusable: bool = True
    """Whether forked or restored state may stand in for computing it."""
    on_device: bool = False
    """Whether a step leaves the CPU free, and state is slow to copy beside the time of a step."""
    cheap_forks: bool = True
    """Whether a fork copies nothing."""


class PoolFull(Exception):
    """The KV cache has no room in the context."""


class Runner(Protocol):
    """One model's KV cache and compute. Only one thread calls it.

    Forks and restores may raise `PoolFull` too. The slot that they were filling is then unusable.
    """

    @property
    def limits(self) -> Limits: ...

    def bind(self, slot: int, adapter: Adapter | None, spans: Sequence[Span]) -> None:
        """Say what an empty slot is about to hold. Until then and after `drop`, it is plain text.

        The slots of a step have one adapter. No sequence is forked, trimmed or resumed inside a
        span, but a saved range may begin or end there.
        """

    def forward(self, chunks: Sequence[Chunk]) -> list[Logits]:
        """Compute one step. Gives each chunk its rows of logits, valid until the next call.

        After `PoolFull` nothing has changed. After another error the chunks' slots are unusable.
        """

    def drop(self, slot: int) -> None: ...

    def trim(self, slot: int, length: int) -> bool:
        """Go back to `length` tokens. False means that it could not, and the slot is unusable."""

    def can_fork(self, slot: int, length: int) -> bool:
        """Whether a fork at `length` could go on without a checkpoint."""

    def fork(self, source: int, target: int, length: int) -> None:
        """Let the empty `target` share the first `length` tokens of `source`."""

    def save(self, slot: int, start: int, end: int) -> Snapshot:
        """The state that belongs to a range of at most `BLOCK_TOKENS` tokens."""

    def restore(self, slot: int, block: Snapshot, start: int, end: int) -> bool:
        """Append a range that lies within a saved block. False if the snapshot is refused."""

    def save_checkpoint(self, slot: int) -> Snapshot:
        """The state that belongs to no range, such as a recurrent state or a window."""

    def restore_checkpoint(self, slot: int, checkpoint: Snapshot) -> bool: ...
