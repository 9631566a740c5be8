"""The bound on a model's queue."""

from collections.abc import Iterator
from contextlib import contextmanager

from ingle.errors import Overloaded
from ingle.settings import ModelOptions


class Admission:
    """Counts the requests in flight and refuses those beyond the queue."""

    def __init__(self, options: ModelOptions) -> None:
        self.count = 0
        self._limit = options.decode_concurrency + options.max_queue

    @contextmanager
    def enter(self) -> Iterator[None]:
        if self.count >= self._limit:
            raise Overloaded(
                f"{self.count} requests are running or waiting. Try again soon, "
                "or start the server with a larger --max-queue."
            )
        self.count += 1
        try:
            yield
        finally:
            self.count -= 1
