"""The sequences that wait for a slot, and whose turn is next."""

import heapq
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from itertools import count

from ingle.engine.sequence import Sequence


def by_caller(sequences: Iterable[Sequence]) -> Counter[Hashable]:
    return Counter(sequence.caller for sequence in sequences)


class WaitingQueue:
    """A line for each caller, so that a call with many choices or prompts waits behind itself."""

    def __init__(self) -> None:
        self._lines: OrderedDict[Hashable, OrderedDict[Sequence, None]] = OrderedDict()
        """The caller that has gone longest without a turn is first."""
        self._arrivals = count()

    def __len__(self) -> int:
        return sum(map(len, self._lines.values()))

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __iter__(self) -> Iterator[Sequence]:
        return (sequence for line in self._lines.values() for sequence in line)

    def add(self, sequence: Sequence) -> None:
        sequence.arrival = next(self._arrivals)
        self._lines.setdefault(sequence.caller, OrderedDict())[sequence] = None

    def put_back(self, sequence: Sequence) -> None:
        line = self._lines.setdefault(sequence.caller, OrderedDict())
        line[sequence] = None
        line.move_to_end(sequence, last=False)
        self._lines.move_to_end(sequence.caller, last=False)

    def remove(self, sequence: Sequence) -> None:
        if (line := self._lines.get(sequence.caller)) and sequence in line:
            del line[sequence]
            self._lines.move_to_end(sequence.caller)
            if not line:
                del self._lines[sequence.caller]

    def in_turn(self, running: list[Sequence]) -> Iterator[Sequence]:
        """First those of the callers that run the fewest. Remove each that gets a slot.

        One that stays ends its caller's turns, unless it only waits for a prefix.
        """
        held, places = by_caller(running), count()
        turns = [(held[key], next(places), _copy(line)) for key, line in self._lines.items()]
        heapq.heapify(turns)
        while turns:
            slots, _, line = heapq.heappop(turns)
            for sequence in line:
                yield sequence
                if sequence not in self._lines.get(sequence.caller, ()):
                    heapq.heappush(turns, (slots + 1, next(places), line))
                    break
                if not (sequence.awaited or sequence.scoring):
                    break


def _copy(line: Iterable[Sequence]) -> Iterator[Sequence]:
    """Made only when the line's turn comes."""
    yield from list(line)
