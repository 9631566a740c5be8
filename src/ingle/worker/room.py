"""The worker's end of the pool's memory budget."""

import queue
import threading
from collections.abc import Callable

import psutil

from ingle import wire
from ingle.backends.contract import NoRoom
from ingle.types import Memory


class PoolRoom:
    def __init__(self, send: Callable[[wire.Report], None]) -> None:
        self._send = send
        self._answers: queue.SimpleQueue[wire.Grant | wire.Refusal] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._has_claimed = False

    def claim(self, least: Memory, wanted: Memory, gpu_free: int | None = None) -> Memory:
        with self._lock:
            # The interpreter and the backend's imports are measured, so nobody need estimate them.
            own = Memory(0 if self._has_claimed else psutil.Process().memory_info().rss)
            self._send(wire.Claim(least + own, wanted + own, gpu_free))
            answer = self._answers.get()
            if isinstance(answer, wire.Refusal):
                raise NoRoom(answer.shortage, answer.most - own)
            self._has_claimed = True
            return answer.memory - own

    def release(self, memory: Memory) -> None:
        self._send(wire.Release(memory))

    def receive(self, answer: wire.Grant | wire.Refusal) -> None:
        self._answers.put(answer)
