"""Sequences that cannot share a step take turns: those of each adapter, and each at an image."""

from collections.abc import Hashable

from ingle.engine.sequence import Sequence

_TURN_STEPS = 8  # changing the adapter costs about as much as a step


class Turns:
    def __init__(self) -> None:
        self._queue: list[Hashable] = []
        """The first is taking its turn."""
        self._steps_left = _TURN_STEPS

    def next_group(self, ready: list[Sequence]) -> list[Sequence]:
        groups: dict[Hashable, list[Sequence]] = {}
        for sequence in ready:
            groups.setdefault(_batch_key(sequence), []).append(sequence)
        if len(groups) == 1:
            self._queue, self._steps_left = list(groups), _TURN_STEPS
            return ready
        queue = [key for key in dict.fromkeys([*self._queue, *groups]) if key in groups]
        if queue[:1] != self._queue[:1]:
            self._steps_left = _TURN_STEPS
        elif self._steps_left <= 0:
            queue, self._steps_left = [*queue[1:], queue[0]], _TURN_STEPS
        self._queue, group = queue, groups[queue[0]]
        # A step with a prompt in it is long enough to be a whole turn.
        self._steps_left -= 1 if all(sequence.streaming for sequence in group) else _TURN_STEPS
        return group


def _batch_key(sequence: Sequence) -> Hashable:
    adapter = sequence.job.adapter
    return sequence if sequence.media else adapter.key if adapter else None
