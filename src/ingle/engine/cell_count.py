"""Counts the KV cells that the slots occupy, a shared one once."""

from collections.abc import Iterable
from itertools import count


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
