"""Decides which waiting sequences get a slot, and which running ones give way to them."""

import math
from collections.abc import Callable

from ingle.engine.kv_slots import Allocation, KvSlots
from ingle.engine.sequence import Sequence
from ingle.engine.waiting_queue import WaitingQueue, by_caller

_ROOM_TO_PASS = 64  # tokens of a reply, whatever its max_tokens
_SHORT_REPLY = 256  # tokens that one which has passed another may write before it gives way
_LACKING_ROOM = Allocation.NO_ROOM, Allocation.HELD_BACK, Allocation.ROOM_COMING


class Admission:
    def __init__(
        self,
        slots: KvSlots,
        waiting: WaitingQueue,
        slot_count: int,
        prompt_concurrency: int,
        begin: Callable[[Sequence], None],
        preempt: Callable[[Sequence, bool], None],
    ) -> None:
        """`begin` gets each that is admitted. `preempt` is told whether to hold the other back."""
        self._slots = slots
        self._waiting = waiting
        self._slot_count = slot_count
        self._prompt_concurrency = prompt_concurrency
        self._begin = begin
        self._preempt = preempt

    def admit(self) -> None:
        """What fits may pass one that has no room.

        Once only those that passed are in its way, another must be over sooner than they.
        """
        running, blocked, too_long = self._slots.running, False, math.inf
        spare = self._slots.spare_cells
        for sequence in self._waiting.in_turn(running):
            prefills = by_caller(each for each in running if not each.decoding and each.gap > 1)
            is_full = len(running) == self._slot_count
            if len(prefills) >= self._prompt_concurrency:
                return
            if is_full and not _richer(sequence, running):
                return
            if sequence.caller in prefills and prefills.total() >= self._prompt_concurrency:
                continue
            needed = len(sequence.tokens) + min(sequence.remaining, _ROOM_TO_PASS)
            if blocked and (needed > spare or sequence.remaining >= too_long):
                continue
            allocation = self._allocate(sequence)
            # One that is held back waits for an ending, which no newcomer delays.
            if allocation is Allocation.NO_ROOM and not blocked:
                too_long = max(map(_left_to_write, self._in_the_way(sequence)), default=math.inf)
            blocked |= allocation in _LACKING_ROOM
            spare = self._slots.spare_cells

    def _allocate(self, sequence: Sequence) -> Allocation:
        while (allocation := self._slots.allocate(sequence)) in (
            Allocation.NO_SLOT,
            Allocation.NO_ROOM,
        ):
            others, needs_room = self._giving_way(sequence), allocation is Allocation.NO_ROOM
            if not others or (needs_room and not self._slots.fits_without(sequence, others)):
                break
            self._preempt(others[0], needs_room)
        if allocation is Allocation.ALLOCATED:
            self._waiting.remove(sequence)
            self._begin(sequence)
        return allocation

    def _giving_way(self, sequence: Sequence) -> list[Sequence]:
        """All that it may preempt, in the order in which they would go."""
        staying, leaving = list(self._slots.running), []
        while other := _richer(sequence, staying):
            staying.remove(other)
            leaving.append(other)
        overdue = (each for each in self._in_the_way(sequence) if each.generated >= _SHORT_REPLY)
        return leaving + [each for each in overdue if each in staying]

    def _in_the_way(self, sequence: Sequence) -> list[Sequence]:
        """Those that came later, the youngest first, if without them its call could begin."""
        running = self._slots.running
        later = [each for each in reversed(running) if each.arrival > sequence.arrival]
        if not later or sequence.caller in by_caller(running):
            return []
        return later if self._slots.fits_without(sequence, later) else []


def first_to_go(running: list[Sequence]) -> Sequence:
    """The youngest of the caller that runs the most."""
    held = by_caller(running)
    return max(reversed(running), key=lambda sequence: held[sequence.caller])


def _richer(sequence: Sequence, running: list[Sequence]) -> Sequence | None:
    """One whose caller could give it a slot, and still have no fewer."""
    held = by_caller(running)
    has_more = max(held.values(), default=0) > held[sequence.caller] + 1
    return first_to_go(running) if has_more else None


def _left_to_write(passer: Sequence) -> int:
    return min(passer.remaining, _SHORT_REPLY - passer.generated)
