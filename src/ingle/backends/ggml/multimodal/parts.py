"""The parts of an image as the runner takes them, and the positions that they leave to the text."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ingle.engine.media import Span

Rows: TypeAlias = NDArray[np.float32]


class EncoderJob:
    """The encoder's work on one cut, which all its parts share. Only the step loop calls it."""

    def __init__(self, encode: Callable[[], Rows]) -> None:
        self._encode = encode
        self._future: Future[Rows] | None = None

    def start(self) -> Future[Rows]:
        if self._future is None:
            # No lasting pool: while a second team of OpenMP threads exists, those of the step loop
            # sleep where they would spin. A team ends with the thread that it worked for.
            thread = ThreadPoolExecutor(1, "encoder")
            self._future = thread.submit(self._encode)
            thread.shutdown(wait=False)
        future = self._future
        if future.done() and future.exception():
            self._future = None  # the next request tries again
        return future


@dataclass(frozen=True, slots=True, eq=False)
class ImagePart:
    """Some cells of a cut: the engine's `Media`."""

    digest: bytes
    work: EncoderJob
    rows: slice
    positions: NDArray[np.int32]
    """A column for each cell, counted from the position at which this part stands."""
    advance: int
    """From there to the position of whatever follows."""
    stacked: bool
    """Whether all cells of its cut have one place in the sequence, as they do with M-RoPE."""
    causal: bool

    @property
    def cells(self) -> int:
        return int(self.positions.shape[1])

    @property
    def unfinished(self) -> bool:
        return self.advance == 0

    def encoding(self) -> Future[Rows]:
        return self.work.start()


def position_of(index: int, spans: Sequence[Span]) -> int:
    """Where llama.cpp keeps the token at `index`.

    llama.cpp selects cells by position, so stacked ones go with the range in which they end.
    """
    position = index
    for span in spans:
        if isinstance(part := span.media, ImagePart) and part.stacked and span.start < index:
            position -= part.cells - part.advance if span.end <= index else index - span.start
    return position
