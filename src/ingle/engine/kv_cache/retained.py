"""KV state that stays in its slot although no sequence goes on from it there.

Copying it from a GPU takes as long as several steps. So that waits until the model is idle or
the room is wanted, and meanwhile a chat's next turn forks it where it lies.
"""

from collections.abc import Callable, Iterator

from ingle.engine.sequence import Sequence


class Retained:
    """Each entry is a sequence that has ended, or a fork of a running one for a checkpoint."""

    def __init__(self, vacate: Callable[[int], None], clock: Callable[[], float]) -> None:
        """`vacate` frees a slot."""
        self._vacate = vacate
        self._clock = clock
        self._unsaved_since = 0.0
        self._saves: dict[Sequence, Iterator[None] | None] = {}
        """The oldest first, each with what is left of saving it."""

    def __iter__(self) -> Iterator[Sequence]:
        return iter(self._saves)

    def __len__(self) -> int:
        return len(self._saves)

    def add(self, sequence: Sequence, save: Iterator[None]) -> None:
        if self.is_saved:
            self._unsaved_since = self._clock()
        self._saves[sequence] = save

    @property
    def is_saved(self) -> bool:
        return not any(self._saves.values())

    def unsaved_seconds(self) -> float:
        """Since all was last saved."""
        return 0 if self.is_saved else self._clock() - self._unsaved_since

    def save_next(self, is_late: Callable[[], bool] = lambda: False) -> None:
        """Go on with the shortest that is unsaved, by one block at least."""
        unsaved = {sequence: save for sequence, save in self._saves.items() if save}
        if unsaved:
            sequence = min(unsaved, key=lambda each: each.computed)
            if not any(is_late() for _ in unsaved[sequence]):
                self._saves[sequence] = None

    def evict_saved(self) -> bool:
        """Free one slot, if that loses nothing."""
        sequence = next((each for each, save in self._saves.items() if save is None), None)
        if sequence:
            self._drop(sequence)
        return sequence is not None

    def evict(self) -> bool:
        """Free one slot, however long saving it takes. False if none is held."""
        if all(self._saves.values()):
            self.save_next()
        return self.evict_saved()

    def discard(self, is_unwanted: Callable[[Sequence], bool]) -> None:
        for sequence in list(filter(is_unwanted, self._saves)):
            self._drop(sequence)

    def _drop(self, sequence: Sequence) -> None:
        del self._saves[sequence]
        self._vacate(sequence.slot)
