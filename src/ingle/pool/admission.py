"""The bound on a model's queue."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ingle.errors import Overloaded
from ingle.settings import ModelOptions


class Admission:
    """Counts the calls in flight and refuses those beyond the queue."""

    def __init__(self, options: ModelOptions) -> None:
        self._calls: Counter[object] = Counter()
        self._limit = options.decode_concurrency + options.max_queue

    @property
    def count(self) -> int:
        return len(self._calls)

    @contextmanager
    def enter(self, call: str = "") -> Iterator[None]:
        """The requests of one `call` take one place."""
        key = call or object()
        if key not in self._calls and self.count >= self._limit:
            raise Overloaded(
                f"{self.count} requests are running or waiting. Try again soon, "
                "or start the server with a larger --max-queue."
            )
        self._calls[key] += 1
        try:
            yield
        finally:
            self._calls[key] -= 1
            if not self._calls[key]:
                del self._calls[key]
