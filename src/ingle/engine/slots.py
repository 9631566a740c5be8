"""Gives a sequence a slot that already holds as much of its prefix as anyone has computed."""

from enum import Enum, auto

from ingle.engine.cache.prefixes import Hit, PrefixCache
from ingle.engine.cells import CellCount
from ingle.engine.runner import BLOCK_TOKENS, Runner
from ingle.engine.sequence import Sequence
from ingle.engine.tokens import common_prefix
from ingle.types import CacheReport

CHECKPOINT_INTERVAL = 1024
_WAITING_WORTH = 8  # tokens; fewer cost less to compute in the same step than a step of their own
_CHECKPOINT_WORTH = 16  # tokens; a shorter way back is cheaper to compute than to store


class Seating(Enum):
    SEATED = auto()
    PREFIX_COMING = auto()
    NO_ROOM = auto()


class Slots:
    """The running sequences, oldest first, and the movement of state in and out of them."""

    def __init__(self, runner: Runner, cache: PrefixCache) -> None:
        self._runner = runner
        self._cache = cache
        self._limits = runner.limits
        self._free = list(reversed(range(self._limits.slots)))
        self.cells = CellCount(self._limits.cells)
        self.running: list[Sequence] = []

    @property
    def spare_cells(self) -> int:
        """The cells left once every running sequence has caught up."""
        return self.cells.free - sum(sequence.gap for sequence in self.running)

    def seat(self, sequence: Sequence) -> Seating:
        if not self._free:
            return Seating.NO_ROOM
        if sequence.awaited:
            leader, length = sequence.awaited
            if leader in self.running and leader.computed < length:
                return Seating.PREFIX_COMING
            sequence.awaited = None

        wanted = sequence.reusable if self._limits.reusable else sequence.tokens[:0]
        relatives = [
            (common_prefix(wanted, other.tokens), other)
            for other in self.running
            if other.job.salt == sequence.job.salt
        ]
        if len(sequence.tokens) - max((n for n, _ in relatives), default=0) > self.spare_cells:
            return Seating.NO_ROOM
        hit = self._cache.find(sequence.job.salt, wanted)
        source, shared, whole = self._best_source(relatives, hit)

        coming = [(length, other) for length, other in relatives if other.computed < length]
        length, leader = max(coming, key=lambda pair: pair[0], default=(0, sequence))
        gain = length - max(shared, hit.length)
        if gain >= _WAITING_WORTH or (gain > 0 and length == len(wanted)):
            leader.pauses.add(length)
            sequence.awaited = leader, length
            return Seating.PREFIX_COMING
        if len(sequence.tokens) - shared > self.spare_cells:
            return Seating.NO_ROOM

        slot = self._free[-1]
        if source:
            self._runner.fork(source.slot, slot, shared)
        report = CacheReport() if whole else self._cache.restore(hit, slot, shared)
        if report is None:
            # The cache has forgotten the entry that failed, so the next try gets less far.
            self._runner.drop(slot)
            return self.seat(sequence)
        if sequence.job.keep:
            self._cache.credit(hit)
        known = max([hit.known, *(min(length, other.computed) for length, other in relatives)])
        self._occupy(sequence, source, CacheReport(shared, report.ram, report.disk, known))
        return Seating.SEATED

    def save(self, sequence: Sequence) -> None:
        """Offer the cache what steps have added, without waiting for the sequence to end."""
        paused = sequence.computed in sequence.pauses
        sequence.pauses.discard(sequence.computed)
        checkpoint = paused or _crossed(sequence, CHECKPOINT_INTERVAL)
        if checkpoint and self._limits.needs_checkpoints:
            self._store(sequence, sequence.computed, checkpoint=True)
        elif not sequence.streaming and sequence.gap <= self._limits.step_tokens:
            return  # its first token is near, and should not wait for this
        elif sequence.saved < len(sequence.job.prompt) <= sequence.computed:
            self._store(sequence, sequence.computed, checkpoint=False)
        elif _crossed(sequence, BLOCK_TOKENS):
            whole_blocks = sequence.computed // BLOCK_TOKENS * BLOCK_TOKENS
            self._store(sequence, whole_blocks, checkpoint=False)

    def release(self, sequence: Sequence, *, sound: bool = True) -> None:
        """Free the slot. Sound state goes to the cache first, also that of a cancelled prompt."""
        if sound:
            self._store(sequence, sequence.computed, checkpoint=self._limits.needs_checkpoints)
        self._runner.drop(sequence.slot)
        self.cells.close(sequence.slot)
        self._free.append(sequence.slot)
        self.running.remove(sequence)
        sequence.computed, sequence.streaming = 0, False

    def _best_source(
        self, relatives: list[tuple[int, Sequence]], hit: Hit
    ) -> tuple[Sequence | None, int, bool]:
        """Whom to fork, how far, and whether that needs nothing from the cache."""
        ready = [(min(length, other.computed), other) for length, other in relatives]
        ready.sort(key=lambda pair: -pair[0])
        for length, other in ready:
            if length and length >= hit.length and self._runner.can_fork(other.slot, length):
                return other, length, True
        if ready and (length := min(ready[0][0], hit.length)):
            return ready[0][1], length, False
        return None, 0, False

    def _occupy(self, sequence: Sequence, source: Sequence | None, reuse: CacheReport) -> None:
        sequence.slot = self._free.pop()
        sequence.computed = sequence.saved = reuse.reused
        sequence.reuse = sequence.reuse or reuse
        self.cells.open(sequence.slot, source.slot if source else None, reuse.running)
        self.cells.grow(sequence.slot, reuse.reused - reuse.running)
        self.running.append(sequence)
        sequence.pauses = set()
        if self._limits.needs_checkpoints and self._limits.reusable and sequence.job.keep:
            previous = reuse.reused
            likely_forks = {reuse.known, *sequence.job.boundaries, len(sequence.job.prompt) - 1}
            for position in sorted(likely_forks):
                if position >= previous + _CHECKPOINT_WORTH:
                    sequence.pauses.add(position)
                    previous = position

    def _store(self, sequence: Sequence, length: int, *, checkpoint: bool) -> None:
        sequence.saved = length
        if sequence.job.keep and self._limits.reusable:
            tokens = sequence.tokens[:length]
            self._cache.store(sequence.job.salt, tokens, sequence.slot, checkpoint=checkpoint)


def _crossed(sequence: Sequence, interval: int) -> bool:
    return sequence.computed // interval > sequence.saved // interval
