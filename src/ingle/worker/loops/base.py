"""What every loop does alike: it takes tasks, and drops those that nobody waits for."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

from ingle import wire
from ingle.errors import EngineError, IngleError
from ingle.types import Failed

log = logging.getLogger(__name__)

Send: TypeAlias = Callable[[wire.Report], None]


class Abandoned(BaseException):
    """Nobody waits for the running work. No library's `except Exception` may swallow this."""


class Loop(ABC):
    """The thread that reads commands calls `receive`, so `_accept` and `_cancel` must not block."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._wanted: set[int] = set()
        """Requests that are neither cancelled nor over."""

    def receive(self, command: wire.Run | wire.Cancel) -> None:
        if isinstance(command, wire.Cancel):
            self._wanted.discard(command.id)
            self._cancel(command.id)
        else:
            self._wanted.add(command.id)
            self._accept(command)

    @abstractmethod
    def run(self) -> None:
        """Works on the main thread until the process ends. Nothing else touches the model."""

    @abstractmethod
    def _accept(self, command: wire.Run) -> None:
        """The pool sends only tasks that the model's capabilities allow, and bounds the queue."""

    @abstractmethod
    def _cancel(self, request: int) -> None: ...

    def _answer(self, request: int, answer: wire.Answer) -> None:
        self._send(wire.Update([(request, answer)]))

    def _require_wanted(self, *requests: int) -> None:
        if self._wanted.isdisjoint(requests):
            raise Abandoned


def failure(error: BaseException) -> Failed:
    if isinstance(error, IngleError):
        return Failed(error)
    log.error("A request failed.", exc_info=error)
    return Failed(EngineError(f"The request failed: {type(error).__name__}: {error}"))
