"""The worker's end of the pool's memory budget, and of the cluster's."""

import queue
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import psutil

from ingle import wire
from ingle.backends.contract import NoRoom
from ingle.types import Loan, Memory, Offer, Share


class PoolRoom:
    def __init__(self, send: Callable[[wire.Report], None]) -> None:
        self._send = send
        self._answers: queue.SimpleQueue[wire.Verdict] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._has_claimed = False

    @cached_property
    def _process(self) -> int:
        """The interpreter and the backend's imports are measured, so nobody need estimate them."""
        return int(psutil.Process().memory_info().rss)

    def claim(self, least: Memory, wanted: Memory, gpu_free: int | None = None) -> Memory:
        with self._lock:
            own = Memory(0 if self._has_claimed else self._process)
            answer = self._ask(wire.Claim(least + own, wanted + own, gpu_free))
            if isinstance(answer, wire.Refusal):
                beside, free = answer.beside - own, answer.free - own
                raise NoRoom(answer.shortage, answer.most - own, beside=beside, free=free)
            assert isinstance(answer, wire.Grant)
            self._has_claimed = True
            return answer.memory - own

    def release(self, memory: Memory) -> None:
        self._send(wire.Release(memory))

    def offers(self) -> tuple[Offer, ...]:
        with self._lock:
            answer = self._ask(wire.Canvass())
        assert isinstance(answer, wire.Offers)
        if not answer.offers:
            return ()
        own, *others = answer.offers
        return replace(own, spare=own.spare - self._process, most=own.most - self._process), *others

    def borrow(self, least: Share, wanted: int) -> Loan:
        with self._lock:
            answer = self._ask(wire.Borrow(least, wanted))
        assert isinstance(answer, Loan)
        return answer

    def receive(self, answer: wire.Verdict) -> None:
        self._answers.put(answer)

    def _ask(self, question: wire.Report) -> wire.Verdict:
        self._send(question)
        return self._answers.get()
