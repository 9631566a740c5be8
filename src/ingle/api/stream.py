"""A reply that is read while it is written."""

import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Self

from ingle.bulk.host import Closed
from ingle.bulk.replies import Reply


class Stream:
    """Iterates over the pieces of a reply's text. Dropping it stops the reply."""

    def __init__(
        self,
        start: Callable[[Callable[[str], None]], Future[Reply]],
        wait: Callable[[Future[Reply]], Reply],
    ) -> None:
        pieces: SimpleQueue[str | None] = SimpleQueue()
        self._pieces = pieces
        self._wait = wait
        self._stopped = False
        self._future = start(pieces.put)
        self._future.add_done_callback(lambda _: pieces.put(None))
        weakref.finalize(self, self._future.cancel)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        try:
            piece = self._pieces.get()
        except KeyboardInterrupt:
            self.close()
            raise
        if piece is not None:
            return piece
        self._pieces.put(None)  # for the next call
        self.reply()
        raise StopIteration

    def reply(self) -> Reply:
        """The whole reply, with its finish reason and counts. Waits for its end."""
        if self._stopped:
            raise Closed("The stream was stopped before the end of its reply.")
        try:
            return self._wait(self._future)
        except KeyboardInterrupt:
            self.close()
            raise

    def close(self) -> None:
        """Stops the reply, unless it is over."""
        self._stopped = self._future.cancel()
