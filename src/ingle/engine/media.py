"""Images inside a prompt, which the engine handles as runs of negative ids."""

import hashlib
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ingle.engine.tokens import Tokens, pack

_SIGN_BIT = np.iinfo(np.intc).min


class Media(Protocol):
    """What a backend made of an image, or of a part of one. It takes a step of its own, whole."""

    @property
    def cells(self) -> int: ...

    @property
    def digest(self) -> bytes:
        """Stands for the pixels, for all that was done to them, and for which part this is."""

    @property
    def unfinished(self) -> bool:
        """Whether its state is one with the next part's, so nothing resumes between them."""

    def encoding(self) -> Future[Any]:
        """The encoder's work, which the first call starts on another thread.

        Nobody calls this while the cache has the state. Nobody cancels the future.
        """


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    media: Media

    @property
    def end(self) -> int:
        return self.start + self.media.cells


def lay_out(pieces: Iterable[int | Media]) -> tuple[Tokens, tuple[Span, ...]]:
    """The ids of media follow from their digest, so prefixes match just where the images do."""
    tokens, spans = pack(), []
    for piece in pieces:
        if isinstance(piece, int):
            tokens.append(piece)
        else:
            spans.append(Span(len(tokens), piece))
            noise = hashlib.shake_256(piece.digest).digest(piece.cells * tokens.itemsize)
            tokens.frombytes((np.frombuffer(noise, np.intc) | np.intc(_SIGN_BIT)).tobytes())
    return tokens, tuple(spans)


def outside(spans: Sequence[Span], position: int) -> int:
    """`position`, or the start of the span that it would cut."""
    for span in reversed(spans):
        if span.start < position < span.end + span.media.unfinished:
            position = span.start
    return position
