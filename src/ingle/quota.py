"""The time and memory that preparing one request may take.

Code whose work grows with a request calls `check` as it goes, and `allocate` before it takes much
memory. Outside `Quota.run` these functions do nothing.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Protocol, TypeVar

from ingle.errors import IngleError, InvalidRequest
from ingle.machine import size_text

SECONDS = 20.0
MOST_BYTES = 2 * 2**30
TURN_SECONDS = 0.01
_UNCOUNTED_BYTES = 16 * 2**20  # so that an ordinary request never has to ask the server
_LEAST_LOAN = 4 * 2**20

T = TypeVar("T")


class SpareMemory(Protocol):
    """The part of the memory budget that no model at work needs."""

    def take_spare(self, size: int, subject: str, held: int = 0) -> None:
        """Waits a while for others to give theirs back. Raises IngleError, which names `subject`.

        `held` is what the caller has taken already.
        """

    def give_back(self, size: int) -> None: ...


class _Stopped(BaseException):
    """No `except Exception` may take this for a fault of a template or a file, and try again."""

    def __init__(self, error: IngleError) -> None:
        self.error = error


class Quota:
    def __init__(self, memory: SpareMemory, pause: Callable[[], None]) -> None:
        """`pause` is called after each turn, and returns when the next may begin."""
        self.cancelled = False
        self._memory = memory
        self._pause = pause
        self._seconds = self._turn_began = 0.0
        self._allocated = self._borrowed = 0
        self._subject, self._most = "The request", MOST_BYTES
        self._param: str | None = None

    def run(self, work: Callable[[], T]) -> T:
        token = _current.set(self)
        self._turn_began = time.monotonic()
        try:
            self._check_wanted()
            return work()
        except _Stopped as stopped:
            # The error itself would close a cycle, which keeps all that the work has allocated.
            raise copy(stopped.error) from None
        finally:
            _current.reset(token)
            self.free(self._allocated)

    def free(self, kept: int = 0) -> None:
        """What `run` allocated counts until this is called."""
        self._allocated = kept
        if (surplus := self._borrowed - _loan_for(kept)) > 0:
            self._borrowed -= surplus
            self._memory.give_back(surplus)

    def _check(self) -> None:
        if (turn := time.monotonic() - self._turn_began) < TURN_SECONDS:
            return
        self._seconds += turn
        if self._seconds > SECONDS:
            raise self._refusal(f"takes more than {SECONDS:g} s to prepare")
        self._pause()
        self._check_wanted()
        self._turn_began = time.monotonic()

    def _check_wanted(self) -> None:
        if self.cancelled:
            raise self._refusal("is no longer wanted")

    def _require(self, size: int) -> None:
        total = self._allocated + size
        if total > self._most:
            raise self._refusal(f"needs more than {size_text(self._most)} of memory")
        if (lacking := _loan_for(total) - self._borrowed) > 0:
            loan = max(lacking, _LEAST_LOAN)
            try:
                with untimed():
                    self._memory.take_spare(loan, self._subject, self._borrowed)
            except IngleError as error:
                error.param = self._param
                raise _Stopped(error) from None
            self._borrowed += loan

    def _refusal(self, what: str) -> _Stopped:
        return _Stopped(InvalidRequest(f"{self._subject} {what}.", param=self._param))


def _loan_for(size: int) -> int:
    """With an eighth more, for what the allocator wastes and the estimates miss."""
    return size + size // 8 if size > _UNCOUNTED_BYTES else 0


_current: ContextVar[Quota | None] = ContextVar("quota", default=None)


def check() -> None:
    """Lets shorter work go first. Ends this work if it is late, or its client has left."""
    if quota := _current.get():
        quota._check()


def require(size: int) -> None:
    """So many bytes are needed for a moment."""
    if quota := _current.get():
        quota._require(size)


def allocate(size: int) -> None:
    """So many bytes are needed until the stage ends, or outside any until the request does."""
    if quota := _current.get():
        quota._require(size)
        quota._allocated += size


@contextmanager
def stage(subject: str, param: str | None, most: int = MOST_BYTES) -> Iterator[None]:
    """A part of the work, which refusals name, and which may allocate `most` bytes."""
    if not (quota := _current.get()):
        yield
        return
    outer, kept = (quota._subject, quota._param, quota._most), quota._allocated
    quota._subject, quota._param, quota._most = subject, param, min(quota._most, kept + most)
    try:
        yield
    finally:
        quota._subject, quota._param, quota._most = outer
        quota.free(kept)


@contextmanager
def untimed() -> Iterator[None]:
    """For a wait that is not the request's fault."""
    if not (quota := _current.get()):
        yield
        return
    seconds, quota._seconds = quota._seconds, -math.inf
    try:
        yield
    finally:
        quota._seconds, quota._turn_began = seconds, time.monotonic()
