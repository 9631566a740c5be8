"""The KV cache's RAM tier: a tree of entries that loses its least valuable leaves first."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from ingle.engine.kv_cache.entry import CacheEntry, is_block
from ingle.kv_cache_format import checkpoint_position
from ingle.machine import return_freed_memory

_DROPPED_BETWEEN_RELEASES = 2**20  # bytes


@dataclass(frozen=True, slots=True)
class Retention:
    head_start: float
    """With none, an entry takes only room that others like it have, or that is stale."""
    on_disk: bool = False
    """It can be read again, so it may go before the entries that follow it."""


SPARE = Retention(0)
ON_DISK = Retention(0, on_disk=True)


@dataclass(slots=True)
class _Held:
    entry: CacheEntry
    parent: str
    standing: Retention | None
    """With none, its hits and its depth decide."""
    hits: int = 0
    rank: tuple[float, int] = (0.0, 0)


class RamTier:
    """An entry's rank is the time of its last use, plus a head start for what it is worth.

    Time is counted in budgets of bytes added. So what is shared or deep in a long prompt outlives
    one-off entries, but not for ever.
    """

    def __init__(self, budget: int, conversations: int | None = None) -> None:
        self.budget = budget if conversations != 0 else 0
        self.lent = 0
        """The part of the budget that requests have borrowed. Another thread may set it."""
        self._conversations = math.inf if conversations is None else conversations
        self.size = self._dropped = 0
        self._held: dict[str, _Held] = {}
        self._blocks: defaultdict[str, set[str]] = defaultdict(set)
        self._checkpoints: defaultdict[str, set[str]] = defaultdict(set)
        """Both by parent, which need not be in this tier. Stems count as checkpoints."""
        self._tips: set[str] = set()
        """Blocks that no block follows: one for each conversation."""
        self._queue: list[tuple[tuple[float, int], str]] = []
        self._time = 0.0
        self._order = count()
        self.on_eviction: Callable[[CacheEntry, str], None] = lambda entry, parent: None
        self.on_checkpoint: Callable[[int], None] = lambda size: None

    @property
    def room(self) -> int:
        return self.budget - self.lent

    def get(self, name: str) -> CacheEntry | None:
        held = self._held.get(name)
        return held.entry if held else None

    def entries(self) -> list[CacheEntry]:
        return [held.entry for held in self._held.values()]

    def checkpoints(self, block: str) -> set[str]:
        return self._checkpoints.get(block, set())

    def best_checkpoints(self, most: int) -> list[str]:
        """Safe beside the step loop, as is `ancestry`."""
        ranked = [(held.rank, name) for name, held in self._held.copy().items()]
        return [name for _, name in sorted(ranked, reverse=True) if not is_block(name)][:most]

    def ancestry(self, name: str, until: Callable[[str], bool]) -> list[tuple[CacheEntry, str]]:
        """The entries that lead to this one, and itself, each with its parent's name."""
        line = []
        while (held := self._held.get(name)) and not until(name):
            line.append((held.entry, held.parent))
            name = held.parent
        return line[::-1]

    def add(self, entry: CacheEntry, parent: str, standing: Retention | None = None) -> bool:
        """Whether the entry was kept."""
        self.remove(entry.name)
        if checkpoint_position(entry.name):
            self.on_checkpoint(entry.size)
        if entry.size > self.room:
            return False
        held = self._held[entry.name] = _Held(entry, parent, standing)
        self.size += entry.size
        if standing != ON_DISK:  # reading the same blocks again and again makes nothing stale
            self._time += entry.size / self.budget
        self._family(entry.name)[parent].add(entry.name)
        if is_block(entry.name):
            self._tips.discard(parent)
            if entry.name not in self._blocks:
                self._tips.add(entry.name)
        # Any other newcomer joins the queue only afterwards, so that it is the last to go.
        if standing and not standing.head_start:
            self._rank(held)
        while self.size > self.room:
            if not self._evict():
                self.remove(entry.name)
        while len(self._tips) > self._conversations:
            self._shorten_oldest(but=entry.name)
        if is_kept := entry.name in self._held:
            self._rank(held)
        if self._dropped >= _DROPPED_BETWEEN_RELEASES:
            self._dropped = 0
            return_freed_memory()
        return is_kept

    def trim(self) -> None:
        while self.size > self.room and self._evict():
            pass
        return_freed_memory()

    def exchange(self, entry: CacheEntry) -> None:
        """It takes the place and the rank of the one with its name."""
        held = self._held[entry.name]
        self.size += entry.size - held.entry.size
        held.entry = entry

    def credit(self, name: str, standing: Retention | None = None) -> None:
        if held := self._held.get(name):
            held.hits += 1
            self.rate(name, standing)

    def rate(self, name: str, standing: Retention | None) -> None:
        if held := self._held.get(name):
            held.standing = standing
            self._rank(held)

    def remove(self, name: str) -> None:
        held = self._held.pop(name, None)
        if held is None:
            return
        self.size -= held.entry.size
        self._dropped += held.entry.size
        self._tips.discard(name)
        family = self._family(name)
        family[held.parent].discard(name)
        if not family[held.parent]:
            del family[held.parent]
        if parent := self._held.get(held.parent):
            if held.parent not in self._blocks:
                self._tips.add(held.parent)
            self._enqueue(parent)

    def _family(self, name: str) -> defaultdict[str, set[str]]:
        return self._blocks if is_block(name) else self._checkpoints

    def _may_go(self, held: _Held) -> bool:
        name = held.entry.name
        is_leaf = name not in self._blocks and name not in self._checkpoints
        return is_leaf or held.standing == ON_DISK

    def _rank(self, held: _Held) -> None:
        shared = 1 + math.log2(1 + held.hits)
        costly = 1 + math.log2(1 + held.entry.start / 1024)
        head_start = held.standing.head_start if held.standing else shared * costly
        held.rank = self._time + head_start, next(self._order)
        self._enqueue(held)

    def _enqueue(self, held: _Held) -> None:
        if self._may_go(held):
            heapq.heappush(self._queue, (held.rank, held.entry.name))
        if len(self._queue) > 2 * len(self._held) + 64:
            self._queue = sorted({place for place in self._queue if self._is_current(*place)})

    def _is_current(self, rank: tuple[float, int], name: str) -> bool:
        held = self._held.get(name)
        return held is not None and held.rank == rank and self._may_go(held)

    def _evict(self) -> bool:
        while self._queue:
            rank, name = heapq.heappop(self._queue)
            if self._is_current(rank, name):
                self.on_eviction(self._held[name].entry, self._held[name].parent)
                self.remove(name)
                return True
        return False

    def _shorten_oldest(self, but: str) -> None:
        """By rank alone, the spares of all conversations would go before any of them ends."""

        def ending(tip: str) -> list[_Held]:
            return [self._held[name] for name in (*self.checkpoints(tip), tip)]

        oldest = min(self._tips - {but}, key=lambda tip: max(held.rank for held in ending(tip)))
        for held in ending(oldest):
            self.on_eviction(held.entry, held.parent)
            self.remove(held.entry.name)
