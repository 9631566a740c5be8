"""Runs the preparation of requests beside the step loop, the shortest first."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TypeVar

from ingle import machine
from ingle.errors import IngleError
from ingle.quota import TURN_SECONDS, Quota, SpareMemory
from ingle.types import Placement

_LONG_SECONDS = 0.4
_SIGN_SECONDS = 0.25

T = TypeVar("T")


def takes_every_cpu(placement: Placement, threads: int | None) -> bool:
    is_on_gpu = placement.gpu_layers >= max(1, placement.layers) and not placement.host_experts
    return not is_on_gpu and (threads or machine.usable_cores()) >= machine.usable_cpus()


@dataclass(eq=False, slots=True)
class _Line:
    """The tasks of one caller. Only the first has begun."""

    caller: Hashable
    arrival: int
    tasks: deque["_Task"] = field(default_factory=deque)
    seconds: float = 0


class _Task:
    def __init__(self, line: _Line, memory: SpareMemory, pause: Callable[["_Task"], None]) -> None:
        self.line = line
        self.quota = Quota(memory, lambda: pause(self))
        self.is_over = False
        self.unstarted: threading.Thread | None = None
        self.resumed, self.paused = threading.Event(), threading.Event()
        self.turn_began = time.monotonic()


class Preparers:
    """Each task has a thread and a `Quota`, and they take short turns.

    The caller that has had the least time is next, so nobody waits for longer work than their own.
    A task that is deep in native code at the end of its turn is not waited for.
    """

    def __init__(
        self, memory: SpareMemory, is_crowded: Callable[[], bool], show_life: Callable[[], None]
    ) -> None:
        """`is_crowded` tells whether the model computes on every CPU now.

        `show_life` is called now and then while long work goes on.
        """
        self._memory = memory
        self._is_crowded = is_crowded
        self._show_life = show_life
        self._lock = threading.Lock()
        self._lines: dict[Hashable, _Line] = {}
        self._by_request: dict[Hashable, list[_Task]] = {}
        self._ready: queue.PriorityQueue[tuple[int, int, int, _Task]] = queue.PriorityQueue()
        self._numbers = count()
        self._arrived = threading.Event()
        self._when_alone = ThreadPoolExecutor(1, "prepare")
        """Spares the usual request the wait for a turn and for a new thread."""
        threading.Thread(target=self._give_turns, name="turns", daemon=True).start()

    def submit(self, request: Hashable, caller: Hashable, work: Callable[[], T]) -> Future[T]:
        """What the work allocates counts until the request's `end`."""
        future: Future[T] = Future()
        with self._lock:
            line = self._lines.setdefault(caller, _Line(caller, next(self._numbers)))
            task = _Task(line, self._memory, self._pause)
            run = partial(self._run, task, work, future)
            self._by_request.setdefault(request, []).append(task)
            line.tasks.append(task)
            if len(line.tasks) == len(self._lines) == 1:
                self._when_alone.submit(run)
                return future
            task.unstarted = threading.Thread(target=run, daemon=True)
            if len(line.tasks) == 1:
                self._queue(task)
        self._arrived.set()
        return future

    def end(self, request: Hashable) -> None:
        """Stops whatever work of the request is left."""
        with self._lock:
            for task in self._by_request.pop(request, []):
                task.quota.cancelled = True
                task.resumed.set()
                if task.is_over:
                    task.quota.free()

    def run(self, work: Callable[[], T]) -> T:
        """For work that belongs to no request."""
        try:
            return self.submit(work, work, work).result()
        finally:
            self.end(work)

    def _queue(self, task: _Task) -> None:
        # By doublings, so that ordinary requests end one after another, and not all at the last.
        rank = int(task.line.seconds / TURN_SECONDS / 2).bit_length()
        self._ready.put((rank, task.line.arrival, next(self._numbers), task))

    def _give_turns(self) -> None:
        last_sign = time.monotonic()
        while True:
            if self._give_turn(self._ready.get()[-1]) > _LONG_SECONDS:
                if time.monotonic() - last_sign > _SIGN_SECONDS:
                    last_sign = time.monotonic()
                    self._show_life()
                if self._is_crowded():
                    # The model's threads wait for each other, so one without a core stalls all.
                    self._arrived.wait(2 * TURN_SECONDS)

    def _give_turn(self, task: _Task) -> float:
        """Gives the time that its caller has had."""
        self._arrived.clear()
        task.paused.clear()
        task.turn_began = time.monotonic()
        thread, task.unstarted = task.unstarted, None
        if thread:
            thread.start()
        task.resumed.set()
        if not task.is_over:
            task.paused.wait(2 * TURN_SECONDS)
        return task.line.seconds

    def _pause(self, task: _Task) -> None:
        task.line.seconds += time.monotonic() - task.turn_began
        task.resumed.clear()
        if not task.quota.cancelled:
            self._queue(task)
            task.paused.set()
            task.resumed.wait()

    def _run(self, task: _Task, work: Callable[[], T], future: Future[T]) -> None:
        try:
            future.set_result(task.quota.run(work))
        except Exception as error:
            # A traceback would keep the request in memory until the next collection.
            future.set_exception(copy(error) if isinstance(error, IngleError) else error)
        line = task.line
        line.seconds += time.monotonic() - task.turn_began
        if line.seconds > _LONG_SECONDS:
            machine.return_freed_memory()  # it is in no budget
        with self._lock:
            task.is_over = True
            if task.quota.cancelled:
                task.quota.free()
            line.tasks.popleft()
            if line.tasks:
                self._queue(line.tasks[0])
            else:
                del self._lines[line.caller]
        task.paused.set()
