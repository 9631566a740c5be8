"""Reads text that is still arriving.

A parser is a generator. It is written as if the whole text were there, and each `yield from` on
the cursor waits for as much as it needs. Only text that may begin a marker is looked at twice.
"""

import re
from collections.abc import Callable, Collection, Generator
from functools import lru_cache
from typing import TypeAlias, TypeVar

_T = TypeVar("_T")
Reading: TypeAlias = Generator[None, None, _T]
Emit: TypeAlias = Callable[[str], None]

_TELLING = re.compile(r"\S\S")


class EndOfText(Exception):
    """What the parser waits for will not come."""


class Cursor:
    def __init__(self) -> None:
        self._text = ""
        self._position = 0
        self._dropped = 0
        self._ended = False
        self._cut = False

    @property
    def offset(self) -> int:
        """How many characters have been read."""
        return self._dropped + self._position

    def feed(self, text: str) -> None:
        self._dropped += self._position
        self._text = self._text[self._position :] + text
        self._position = 0

    def end(self, cut: bool) -> None:
        """If the text was `cut` off, the beginning of a marker at its end is not passed on."""
        self._ended, self._cut = True, cut

    def peek(self, options: Collection[str]) -> Reading[str | None]:
        """The longest of `options` that comes next, if any does."""
        longest = max(map(len, options), default=0)
        while True:
            ahead = self._text[self._position : self._position + longest]
            if not any(option != ahead and option.startswith(ahead) for option in options):
                break
            if self._ended:
                if self._is_cut_marker(ahead) and ahead not in options:
                    raise EndOfText
                break
            yield
        return max(filter(ahead.startswith, options), key=len, default=None)

    def skip(self, options: Collection[str]) -> Reading[str | None]:
        """Like `peek`, and passes over it."""
        found = yield from self.peek(options)
        self._position += len(found or "")
        return found

    def expect(self, options: Collection[str]) -> Reading[str]:
        found = yield from self.skip(options)
        if found is None:
            raise EndOfText
        return found

    def more(self) -> Reading[None]:
        """Wait until so much follows that it cannot be the cut-off beginning of a marker."""
        while not _TELLING.search(self._text, self._position):
            if self._ended:
                raise EndOfText
            yield

    def until(self, markers: tuple[str, ...], emit: Emit) -> Reading[str]:
        """Pass on the text before the first of `markers`, as it comes. Returns that marker."""
        whole, begun, longest = _patterns(markers)
        while True:
            text, start = self._text, self._position
            found = whole.search(text, start)
            partial = begun.search(text, max(start, len(text) - longest))
            if partial and self._ended and (found or not self._is_cut_marker(partial[0])):
                partial = None
            if found and partial and partial.start() <= found.start():
                found = None
            nearest = found or partial
            self._position = nearest.start() if nearest else len(text)
            if self._position > start:
                emit(text[start : self._position])
            if found:
                return found[0]
            if self._ended:
                raise EndOfText
            yield

    def through(self, markers: tuple[str, ...], emit: Emit) -> Reading[str]:
        """Like `until`, and passes over the marker."""
        marker = yield from self.until(markers, emit)
        self._position += len(marker)
        return marker

    def word(self, markers: tuple[str, ...]) -> Reading[str]:
        """The text before the first of `markers`."""
        parts: list[str] = []
        yield from self.until(markers, parts.append)
        return "".join(parts)

    def _is_cut_marker(self, text: str) -> bool:
        return self._cut and len(text.strip()) > 1


@lru_cache(maxsize=256)
def _patterns(markers: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str], int]:
    def any_of(texts: Collection[str]) -> str:
        return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"

    beginnings = {marker[:end] for marker in markers for end in range(1, len(marker))}
    begun = re.compile(rf"(?:{any_of(beginnings)})\Z")
    return re.compile(any_of(markers)), begun, max(map(len, markers), default=0)
