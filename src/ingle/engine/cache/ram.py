"""The cache's RAM tier: a tree of entries that loses its least valuable leaves first."""

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

from ingle.engine.cache.entry import Entry, is_checkpoint
from ingle.engine.cache.heap import release_free_pages

_DROPPED_BETWEEN_RELEASES = 2**20  # bytes


@dataclass(slots=True)
class _Held:
    entry: Entry
    parent: str
    hits: int = 0
    rank: tuple[float, int] = (0.0, 0)


class RamTier:
    """Evicts by GreedyDual: an entry ranks its worth above the rank last evicted.

    So what is shared or deep in a long prompt outlives one-off entries, but not for ever.
    """

    def __init__(self, budget: int, conversations: int | None = None) -> None:
        self._budget = budget if conversations != 0 else 0
        self._conversations = math.inf if conversations is None else conversations
        self.size = self._dropped = 0
        self._held: dict[str, _Held] = {}
        self._blocks: defaultdict[str, set[str]] = defaultdict(set)
        self._checkpoints: defaultdict[str, set[str]] = defaultdict(set)
        """Both by parent, which need not be in this tier."""
        self._tips: set[str] = set()
        """Blocks that no block follows: one for each conversation."""
        self._queue: list[tuple[tuple[float, int], str]] = []
        self._floor = 0.0
        self._order = count()

    @property
    def enabled(self) -> bool:
        return self._budget > 0

    def get(self, name: str) -> Entry | None:
        held = self._held.get(name)
        return held.entry if held else None

    def checkpoints(self, block: str) -> set[str]:
        return self._checkpoints.get(block, set())

    def add(self, entry: Entry, parent: str) -> bool:
        """Whether the entry was kept."""
        self.remove(entry.name)
        if entry.size > self._budget:
            return False
        held = self._held[entry.name] = _Held(entry, parent)
        self.size += entry.size
        self._family(entry.name)[parent].add(entry.name)
        if not is_checkpoint(entry.name):
            self._tips.discard(parent)
            if entry.name not in self._blocks:
                self._tips.add(entry.name)
        # The newcomer joins the queue only afterwards, so that it is the last to go.
        while self.size > self._budget or len(self._tips) > self._conversations:
            if not self._evict():
                self.remove(entry.name)
                return False
        self._rank(held)
        if self._dropped >= _DROPPED_BETWEEN_RELEASES:
            self._dropped = 0
            release_free_pages()
        return True

    def credit(self, name: str) -> None:
        if held := self._held.get(name):
            held.hits += 1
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
        return self._checkpoints if is_checkpoint(name) else self._blocks

    def _is_leaf(self, name: str) -> bool:
        return name not in self._blocks and name not in self._checkpoints

    def _rank(self, held: _Held) -> None:
        shared = 1 + math.log2(1 + held.hits)
        costly = 1 + math.log2(1 + held.entry.start / 1024)
        held.rank = self._floor + shared * costly, next(self._order)
        self._enqueue(held)

    def _enqueue(self, held: _Held) -> None:
        if self._is_leaf(held.entry.name):
            heapq.heappush(self._queue, (held.rank, held.entry.name))
        if len(self._queue) > 2 * len(self._held) + 64:
            self._queue = sorted({place for place in self._queue if self._is_current(*place)})

    def _is_current(self, rank: tuple[float, int], name: str) -> bool:
        return name in self._held and self._held[name].rank == rank and self._is_leaf(name)

    def _evict(self) -> bool:
        while self._queue:
            rank, name = heapq.heappop(self._queue)
            if self._is_current(rank, name):
                self._floor = max(self._floor, rank[0])
                self.remove(name)
                return True
        return False
