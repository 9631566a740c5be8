"""The worker's loop for a model that takes whole conversations: one request at a time."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import TypeAlias

from ingle import wire
from ingle.backends.contract import ConversationBackend
from ingle.kv_cache_folder import ClearWatch, EveryTag
from ingle.settings import ModelOptions
from ingle.types import Finished
from ingle.worker.defaults import Defaults
from ingle.worker.loops.generation import failure

_SIGN_SECONDS = 0.25
_BUSY_SHARE = 0.02
"""Of one core. A process that uses less is waiting for something that may never come."""

_Work: TypeAlias = wire.Generate | wire.Encode | wire.EraseCache


class ConversationLoop:
    """`receive` is called by the thread that reads commands. The pool bounds the queue."""

    def __init__(
        self,
        backend: ConversationBackend,
        options: ModelOptions,
        send: Callable[[wire.Report], None],
    ) -> None:
        self._runner = backend.runner
        self._defaults = Defaults(options, backend.sampling)
        self._send = send
        self._clears = ClearWatch()
        self._queue: queue.SimpleQueue[tuple[_Work, float]]
        self._queue = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._wanted: set[int] = set()
        self._running: int | None = None

    def receive(self, command: _Work | wire.Cancel) -> None:
        if isinstance(command, wire.Cancel):
            self._wanted.discard(command.id)
            self._interrupt_if_unwanted()
        else:
            self._wanted.add(command.id)
            self._queue.put((command, time.perf_counter()))

    def run(self) -> None:
        threading.Thread(target=self._give_signs, name="signs", daemon=True).start()
        while True:
            command, arrived = self._queue.get()
            with self._lock:
                self._running = command.id
            try:
                if command.id in self._wanted:
                    self._serve(command, time.perf_counter() - arrived)
            except Exception as error:
                self._report(command.id, failure(error))
            self._wanted.discard(command.id)
            with self._lock:
                self._running = None
            self._send_stats()

    def _serve(self, command: _Work, waited: float) -> None:
        if self._clears.was_cleared():
            self._runner.erase(EveryTag())
        if isinstance(command, wire.EraseCache):
            self._runner.erase(command.tags)
            self._report(command.id, wire.Erased())
            return
        request = self._defaults.fill(command.request)
        if isinstance(command, wire.Encode):
            self._report(command.id, self._runner.encode(request))
            return
        with closing(self._runner.answer(request)) as events:
            for event in events:
                if command.id not in self._wanted:
                    return
                if isinstance(event, Finished):
                    event = replace(event, timings=replace(event.timings, queue_seconds=waited))
                self._report(command.id, event)

    def _give_signs(self) -> None:
        """A long prompt gives no events. A runtime that hangs must not seem alive, though."""
        while True:
            computed = time.process_time()
            time.sleep(_SIGN_SECONDS)
            # Again, because one that came just before the runtime began was lost on it.
            self._interrupt_if_unwanted()
            is_busy = time.process_time() - computed > _BUSY_SHARE * _SIGN_SECONDS
            if is_busy and self._running is not None:
                self._send_stats()

    def _interrupt_if_unwanted(self) -> None:
        with self._lock:
            if self._running is not None and self._running not in self._wanted:
                self._runner.interrupt()

    def _report(self, request: int, event: wire.Answer) -> None:
        self._send(wire.Update([(request, event)]))

    def _send_stats(self) -> None:
        with self._lock:
            running = int(self._running is not None)
            waiting = len(self._wanted - {self._running})
            stats = replace(self._runner.stats(), running=running, waiting=waiting)
            self._send(wire.Update([], stats))
