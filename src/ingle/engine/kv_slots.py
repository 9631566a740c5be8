"""Gives a sequence a KV slot that already holds as much of its prefix as anyone has computed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from itertools import count
from typing import TypeAlias

from ingle.engine.kv_cache.prefix_cache import Hit, PrefixCache
from ingle.engine.kv_cache.saving import Saver
from ingle.engine.media import outside
from ingle.engine.runner import PoolFull, Runner
from ingle.engine.sequence import Sequence
from ingle.engine.tokens import Tokens
from ingle.types import CacheReport

_WAITING_WORTH = 8  # tokens; fewer cost less to compute in the same step than a step of their own


class CellCount:
    """Each slot is a list of runs. A fork copies them, and only a run's maker extends it."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._names = count()
        self._runs: dict[int, dict[int, int]] = {}
        """By slot: how many cells it holds of each run, in order."""
        self.used = 0

    @property
    def free(self) -> int:
        return self._capacity - self.used

    def open(self, slot: int, source: int | None = None, shared: int = 0) -> None:
        runs = {}
        for name, cells in self._runs[source].items() if source is not None else ():
            if shared > 0:
                runs[name] = min(cells, shared)
                shared -= cells
        self._runs[slot] = runs | {next(self._names): 0}

    def grow(self, slot: int, cells: int) -> None:
        runs = self._runs[slot]
        runs[next(reversed(runs))] += cells
        self.used += cells

    def close(self, slot: int) -> None:
        del self._runs[slot]
        self.used = self.used_by(self._runs)

    def used_by(self, slots: Iterable[int]) -> int:
        longest: dict[int, int] = {}
        for slot in slots:
            for name, cells in self._runs[slot].items():
                longest[name] = max(cells, longest.get(name, 0))
        return sum(longest.values())


class Allocation(Enum):
    ALLOCATED = auto()
    PREFIX_COMING = auto()
    NO_ROOM = auto()
    NO_SLOT = auto()
    HELD_BACK = auto()


_Relatives: TypeAlias = list[tuple[int, Sequence]]
"""Running sequences, each with the length of the prefix that it has in common with another."""


@dataclass(frozen=True, slots=True)
class _Start:
    """Fork `shared` tokens from `source`, and then perhaps restore the rest of `hit`."""

    source: Sequence | None
    shared: int
    hit: Hit
    known: int
    from_cache: bool


class KvSlots:
    """The running sequences, oldest first, and the movement of state in and out of them."""

    def __init__(self, runner: Runner, cache: PrefixCache) -> None:
        self._runner = runner
        self._cache = cache
        self._limits = runner.limits
        self._free = list(reversed(range(self._limits.slots)))
        self.cells = CellCount(self._limits.cells)
        self.running: list[Sequence] = []
        self._held_back: set[Sequence] = set()
        self._savers: dict[Sequence, Saver] = {}

    @property
    def spare_cells(self) -> int:
        """The cells left once every running sequence has caught up."""
        return self.cells.free - sum(sequence.gap for sequence in self.running)

    def allocate(self, sequence: Sequence) -> Allocation:
        if sequence in self._held_back and self.running:
            return Allocation.HELD_BACK
        if self._is_still_waiting(sequence):
            return Allocation.PREFIX_COMING
        wanted, relatives = self._wanted(sequence), self._relatives(sequence, self.running)
        # At best it shares this much, so a hopeless case costs no lookup.
        if len(sequence.tokens) - max((n for n, _ in relatives), default=0) > self.spare_cells:
            return Allocation.NO_ROOM
        while True:
            start = self._best_start(sequence, relatives, self._find(sequence, wanted))
            if self._finds_leader(sequence, relatives, max(start.shared, start.hit.length)):
                return Allocation.PREFIX_COMING
            if len(sequence.tokens) - start.shared > self.spare_cells:
                return Allocation.NO_ROOM
            if not self._free:
                return Allocation.NO_SLOT
            try:
                if self._fill(sequence, start):
                    return Allocation.ALLOCATED
            except PoolFull:
                if self.running:
                    self.hold_back(sequence)
                    return Allocation.HELD_BACK
                wanted = wanted[:0]

    def fits_without(self, sequence: Sequence, leaving: list[Sequence]) -> bool:
        staying = [each for each in self.running if each not in leaving]
        shared = max((n for n, _ in self._relatives(sequence, staying)), default=0)
        taken = self.cells.used_by(each.slot for each in staying)
        taken += sum(each.gap for each in staying)
        return len(sequence.tokens) - shared <= self._limits.cells - taken

    def hold_back(self, sequence: Sequence) -> None:
        """It found no room after all, and tries again only when another sequence has ended."""
        self._held_back.add(sequence)

    def save(self, sequence: Sequence) -> None:
        self._savers[sequence].after_step()

    def release(self, sequence: Sequence, *, sound: bool = True) -> None:
        """Free the slot. Sound state goes to the cache first, also that of a cancelled prompt."""
        saver = self._savers.pop(sequence)
        if sound:
            saver.at_end()
        self._runner.drop(sequence.slot)
        self.cells.close(sequence.slot)
        self._free.append(sequence.slot)
        self.running.remove(sequence)
        sequence.computed, sequence.decoding = 0, False
        if sequence.ended:
            self._held_back.clear()

    def _wanted(self, sequence: Sequence) -> Tokens:
        return sequence.reusable if self._limits.reusable else sequence.tokens[:0]

    def _relatives(self, sequence: Sequence, among: list[Sequence]) -> _Relatives:
        most = len(self._wanted(sequence))
        return [
            (sequence.shared_with(other, most), other)
            for other in among
            if other.job.namespace == sequence.job.namespace
        ]

    def _find(self, sequence: Sequence, wanted: Tokens) -> Hit:
        job = sequence.job
        find = partial(self._cache.find, job.namespace, sequence.tokens, background=job.background)
        hit = find(len(wanted))
        whole = outside(job.spans, hit.length)
        return hit if whole == hit.length else find(whole)

    def _is_still_waiting(self, sequence: Sequence) -> bool:
        if sequence.scoring:
            return any(other.prompt_scores is sequence.prompt_scores for other in self.running)
        leader, length = sequence.awaited or (sequence, 0)
        if leader.computed < length and leader in self.running:
            return True
        sequence.awaited = None
        return False

    def _finds_leader(self, sequence: Sequence, relatives: _Relatives, available: int) -> bool:
        """Wait for a running sequence that is about to compute more of this one's prefix."""
        coming = [(length, other) for length, other in relatives if other.computed < length]
        length, leader = max(coming, key=lambda pair: pair[0], default=(0, sequence))
        is_all = length == len(sequence.tokens) - 1
        if length - available < (1 if is_all else _WAITING_WORTH):
            return False
        leader.pauses.add(length)
        if not self._limits.needs_checkpoints:
            # It can be forked further back too. So all followers share one step, before any of
            # them is a decode that the others must not stall.
            leader.pauses = {max(leader.pauses)}
        sequence.awaited = leader, length
        return True

    def _best_start(self, sequence: Sequence, relatives: _Relatives, hit: Hit) -> _Start:
        spans, cut = sequence.job.spans, partial(sequence.job.namespace.last_cut, sequence.tokens)
        ready = [
            (outside(spans, n if n <= other.computed else cut(other.computed)), other)
            for n, other in relatives
        ]
        ready.sort(key=lambda pair: -pair[0])
        longest, longest_source = ready[0] if ready else (0, None)
        known = max(longest, hit.known)
        for length, other in ready:
            if length and length >= hit.length and self._runner.can_fork(other.slot, length):
                return _Start(other, length, hit, known, from_cache=False)
        shared = min(longest, hit.length)
        return _Start(longest_source if shared else None, shared, hit, known, from_cache=True)

    def _fill(self, sequence: Sequence, start: _Start) -> bool:
        """False if a cache entry was bad. The cache then forgets it, and a new try gets less."""
        slot, restored = self._free[-1], None
        try:
            self._runner.bind(slot, sequence.job.adapter, sequence.job.spans)
            if start.source:
                self._runner.fork(start.source.slot, slot, start.shared)
            if start.from_cache:
                restored = self._cache.restore(start.hit, slot, start.shared)
            else:
                restored = CacheReport()
        finally:
            if restored is None:
                self._runner.drop(slot)
        if restored is None:
            return False
        if sequence.job.keep:
            self._credit(sequence, start)
        self._occupy(sequence, start, replace(restored, running=start.shared, known=start.known))
        return True

    def _credit(self, sequence: Sequence, start: _Start) -> None:
        hit, is_new = start.hit, sequence.reuse is None
        if hit.known < len(hit.tokens):
            self._cache.checkpoints.pass_over(hit.path)
        # Only a request shows that a prefix is in demand.
        if not sequence.job.background:
            self._cache.credit(hit, restored=start.from_cache and is_new)

    def _occupy(self, sequence: Sequence, start: _Start, reuse: CacheReport) -> None:
        sequence.slot = self._free.pop()
        sequence.computed = reuse.reused
        sequence.reuse = sequence.reuse or reuse
        self.cells.open(sequence.slot, start.source.slot if start.source else None, reuse.running)
        self.cells.grow(sequence.slot, reuse.reused - reuse.running)
        self.running.append(sequence)
        lineage = start.hit.lineage
        self._savers[sequence] = Saver(sequence, self._cache, self._limits, lineage, reuse.known)
