"""The keys and values of all sequences, in one pool of cells. A fork shares cells."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from ingle.engine.runner import PoolFull

Indices = NDArray[np.intp]


class Cells:
    def __init__(self, capacity: int, slots: int) -> None:
        self.capacity = capacity
        self.holds = np.zeros((slots, capacity), np.bool_)
        self.places = np.zeros(capacity, np.int64)
        """Which token of its sequences each cell is."""
        self.extent = 0
        """All cells from here on are free. Those before it hold numbers, even if they are free."""
        self._layers: dict[int, tuple[torch.Tensor, ...]] = {}

    def tensors(self) -> Iterator[torch.Tensor]:
        """Each is [1, heads, cells, width]."""
        return (tensor for pair in self._layers.values() for tensor in pair)

    def length(self, slot: int) -> int:
        return int(np.count_nonzero(self.holds[slot, : self.extent]))

    def of(self, slot: int) -> Indices:
        """A sequence's cells in its own order."""
        cells = np.flatnonzero(self.holds[slot, : self.extent])
        return cells[np.argsort(self.places[cells])]

    def require(self, count: int) -> Indices:
        """The lowest free cells, which keeps the range that attention reads short."""
        free = np.flatnonzero(~self.holds[:, : self.extent + count].any(axis=0))[:count]
        if len(free) < count:
            raise PoolFull("the context has no room for this step")
        return free

    def append(self, slot: int, start: int, count: int) -> Indices:
        cells = self.require(count)
        self.holds[slot, cells] = True
        self.places[cells] = np.arange(start, start + count)
        self.extent = max(self.extent, int(cells[-1]) + 1)
        return cells

    def share(self, source: int, target: int, length: int) -> None:
        self.holds[target, self.of(source)[:length]] = True

    def cut(self, slot: int, length: int) -> None:
        self.holds[slot, self.of(slot)[length:]] = False
        held = np.flatnonzero(self.holds[:, : self.extent].any(axis=0))
        self.extent = int(held.max(initial=-1)) + 1

    def write(self, layer: int, cells: torch.Tensor, *states: torch.Tensor) -> list[torch.Tensor]:
        """Store a layer's new keys and values. Gives views of all its cells."""
        if layer not in self._layers:
            shapes = ((1, state.shape[1], self.capacity, state.shape[3]) for state in states)
            self._layers[layer] = tuple(map(torch.Tensor.new_empty, states, shapes))
        for tensor, state in zip(self._layers[layer], states, strict=True):
            tensor.index_copy_(2, cells, state.transpose(0, 1).flatten(1, 2)[None])
        return [tensor[:, :, : self.extent] for tensor in self._layers[layer]]

    def wipe(self, cells: torch.Tensor) -> None:
        """For cells that may hold NaN, which no mask keeps from their neighbours."""
        for tensor in self.tensors():
            tensor.index_fill_(2, cells, 0)
