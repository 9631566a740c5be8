"""Cuts a model by layers into shares that fit the fewest nodes. Numbers only."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ingle.backends.ggml.memory.footprint import Footprint, MemoryPlan
from ingle.types import Offer, Share

MOST_LENDERS = 15
"""ggml schedules 16 backends, and the leader's CPU is one."""
_GRAPH_BYTES_PER_LAYER = 2**20  # the graphs that a lender keeps, and the one that it computes
_FILL_STEPS = 1000
_Room = tuple[int, Offer]


@dataclass(frozen=True, slots=True)
class Partition:
    offer: Offer
    start: int
    end: int
    footprint: Footprint

    def share(self, plan: MemoryPlan) -> Share:
        size = self.footprint.of(plan).host
        return Share(self.offer.node, self.start, self.end, size)


def cut(whole: Footprint, plan: MemoryPlan, offers: Sequence[Offer]) -> list[Partition] | None:
    """The leader's offer comes first, and so does its part. None if all offers are too little.

    Busy models are asked to make way only if the spare memory will not do.
    """
    for rooms in ([(each.spare, each) for each in offers], [(each.most, each) for each in offers]):
        leader, *others = rooms
        others.sort(key=lambda room: (-room[0], room[1].node))
        for count in range(1, min(len(others), MOST_LENDERS) + 1):
            # In a fixed order, the same layers tend to go to the node that has kept them.
            chosen = sorted(others[:count], key=lambda room: room[1].node)
            if parts := _evenly(whole, plan, [leader, *chosen]):
                return parts
    return None


def part_of(whole: Footprint, offer: Offer, start: int, end: int, *, leads: bool) -> Partition:
    """The leader also has the input embedding, the output and the vocabulary."""

    def own(size: int, holders: tuple[int, ...]) -> int:
        return size * sum(start <= layer < end for layer in holders) // max(1, len(holders))

    footprint = replace(
        whole,
        layers=(*whole.layers[start:end], whole.layers[-1] if leads else 0),
        experts=(),
        per_cell=own(whole.per_cell, whole.cell_layers),
        per_window_cell=own(whole.per_window_cell, whole.window_layers),
        per_slot=own(whole.per_slot, whole.slot_layers),
        overhead=whole.overhead + offer.overhead,
    )
    if not leads:
        overhead = offer.overhead + (end - start) * _GRAPH_BYTES_PER_LAYER
        footprint = replace(footprint, host_weights=0, tied=0, projector=0, overhead=overhead)
    return Partition(offer, start, end, footprint)


def _evenly(whole: Footprint, plan: MemoryPlan, rooms: list[_Room]) -> list[Partition] | None:
    """Fills the same fraction of each node's room, as small as can be."""

    def filled(steps: int) -> list[Partition] | None:
        return _fill(whole, plan, [(room * steps // _FILL_STEPS, offer) for room, offer in rooms])

    return filled(bisect_left(range(_FILL_STEPS), True, key=lambda steps: bool(filled(steps))))


def _fill(whole: Footprint, plan: MemoryPlan, rooms: list[_Room]) -> list[Partition] | None:
    parts: list[Partition] = []
    start, last = 0, len(whole.layers) - 1
    for room, offer in rooms:
        leads = not parts
        # A leader that kept every layer would have no use for a loan.
        ends = range(start, last) if leads else range(start + 1, last + 1)
        part = partial(part_of, whole, offer, start, leads=leads)
        if count := bisect_left(ends, True, key=lambda end: part(end).share(plan).size > room):
            parts.append(part(ends[count - 1]))
            start = parts[-1].end
        elif leads:
            return None
    return parts if start == last else None
