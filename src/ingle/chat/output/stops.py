"""Finds stop strings in text that arrives piece by piece."""

from bisect import bisect_left
from collections.abc import Iterable


class StopScanner:
    def __init__(self, stops: Iterable[str], include: bool = False) -> None:
        self._include = include
        self._stops = sorted({stop for stop in stops if stop})
        self._openings = {stop[0] for stop in self._stops}
        self._held = ""
        self.matched: str | None = None

    def feed(self, text: str) -> str:
        """The text that is now known to come before any stop string."""
        if self.matched is not None:
            return ""
        text = self._held + text
        if not self._openings.isdisjoint(text):
            # Only one that ends in the new text can match.
            new = len(self._held) + 1
            found = ((text.find(stop, max(0, new - len(stop))), stop) for stop in self._stops)
            # Of two that begin at the same place, the shorter is complete first, and sorts first.
            start, self.matched = min((one for one in found if one[0] >= 0), default=(0, None))
            if self.matched is not None:
                self._held = ""
                return text[: start + len(self.matched) * self._include]
        safe = next((at for at in range(len(text)) if self._may_begin(text, at)), len(text))
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        """The text that was held back, now that nothing can complete it."""
        held, self._held = self._held, ""
        return held

    def _may_begin(self, text: str, at: int) -> bool:
        if text[at] not in self._openings:
            return False
        place = bisect_left(self._stops, rest := text[at:])
        return place < len(self._stops) and self._stops[place].startswith(rest)
