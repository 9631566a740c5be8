"""Runs many items at once, and hands them back in the order in which they came."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Generic, Self, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_AHEAD = 1024
"""So many finished items may wait behind a slow one."""


@dataclass(slots=True)
class _Begun(Generic[T, R]):
    item: T
    future: Future[R] | None = None


class _Running(Generic[R]):
    """Apart from the iterator, so that no future keeps an abandoned iterator alive."""

    def __init__(self) -> None:
        self.futures: set[Future[R]] = set()
        self.ends: SimpleQueue[None] = SimpleQueue()
        """Unlike an event, safe to use from a finaliser and under Ctrl-C."""

    def add(self, future: Future[R]) -> None:
        self.futures.add(future)
        future.add_done_callback(self._remove)

    def cancel(self) -> None:
        for future in self.futures.copy():
            future.cancel()

    def _remove(self, future: Future[R]) -> None:
        self.futures.discard(future)
        self.ends.put(None)


class InOrder(Generic[T, R]):
    """Yields each item with its finished future. Dropping it cancels what runs.

    Items are read only within `next`, on the caller's thread, as a database cursor requires.
    """

    def __init__(self, items: Iterable[T], start: Callable[[T], Future[R]], width: int) -> None:
        self._items: Iterator[T] | None = iter(items)
        self._start = start
        self._width = width
        self._begun: deque[_Begun[T, R]] = deque()
        self._unstarted: deque[_Begun[T, R]] = deque()
        self._running: _Running[R] = _Running()
        self._source_error: Exception | None = None
        self._lock = threading.Lock()
        weakref.finalize(self, self._running.cancel)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[T, Future[R]]:
        with self._lock:
            try:
                return self._next()
            except KeyboardInterrupt:
                self._pause()
                raise

    def _next(self) -> tuple[T, Future[R]]:
        while True:
            while not self._running.ends.empty():
                self._running.ends.get()
            first = self._begun[0].future if self._begun else None
            finished = first if first and first.done() else None
            has_room = len(self._running.futures) < self._width
            # Only a slow item is a reason to read far ahead. A slow caller is not.
            reach = self._width if finished else MOST_AHEAD
            if has_room and self._unstarted:
                self._run_one()
            elif has_room and self._items is not None and len(self._begun) < reach:
                self._read_one(self._items)
            elif finished:
                return self._begun.popleft().item, finished
            elif self._begun:
                self._running.ends.get()
            else:
                error, self._source_error = self._source_error, None
                raise error or StopIteration

    def _read_one(self, items: Iterator[T]) -> None:
        try:
            begun: _Begun[T, R] = _Begun(next(items))
        except StopIteration:
            self._items = None
        except Exception as error:
            # It is raised in its turn, after the items that were read before it.
            self._items, self._source_error = None, error
        else:
            self._begun.append(begun)
            self._unstarted.append(begun)

    def _run_one(self) -> None:
        begun = self._unstarted[0]
        begun.future = self._start(begun.item)
        self._running.add(begun.future)
        self._unstarted.popleft()

    def _pause(self) -> None:
        """Frees the model. A notebook's next cell may go on with the iterator, and miss nothing."""
        self._running.cancel()
        for begun in self._begun:
            if begun.future and begun.future.cancelled():
                begun.future = None
        self._unstarted = deque(begun for begun in self._begun if begun.future is None)
