"""Finds stop strings in text that arrives piece by piece."""

from collections.abc import Iterable


class StopScanner:
    def __init__(self, stops: Iterable[str], include: bool = False) -> None:
        self._include = include
        # Shortest first: of two that begin at the same place, that one is complete first.
        self._stops = sorted({stop for stop in stops if stop}, key=len)
        self._openings = {stop[0] for stop in self._stops}
        self._held = ""
        self.matched: str | None = None

    def feed(self, text: str) -> str:
        """The text that is now known to come before any stop string."""
        if self.matched is not None:
            return ""
        text = self._held + text
        for start, character in enumerate(text):
            if character in self._openings:
                self.matched = next((s for s in self._stops if text.startswith(s, start)), None)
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
        return text[at] in self._openings and any(s.startswith(text[at:]) for s in self._stops)
