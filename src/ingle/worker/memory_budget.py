"""The worker's end of the pool's memory budget, and of the cluster's."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import psutil

from ingle import quota, wire
from ingle.backends.contract import InsufficientMemory, headroom_of
from ingle.engine.kv_cache.ram import RamTier
from ingle.errors import InvalidRequest, Overloaded
from ingle.machine import return_freed_memory, size_text
from ingle.types import Loan, Memory, Offer, Share

_PATIENCE_SECONDS = 30
_RETRY_SECONDS = 0.05


class WorkerBudget:
    def __init__(self, send: Callable[[wire.Report], None]) -> None:
        self._send = send
        self._answers: queue.SimpleQueue[wire.Verdict] = queue.SimpleQueue()
        self._lock = threading.RLock()
        self._has_claimed = False
        self._lent = 0
        self._held_by_waiters: dict[object, int] = {}
        self._lending = threading.Lock()
        self._cache = RamTier(0)
        self._trim_cache = self._cache.trim

    @cached_property
    def _process(self) -> int:
        """The interpreter and the backend's imports are measured, so nobody need estimate them."""
        return int(psutil.Process().memory_info().rss)

    def claim(self, least: Memory, wanted: Memory, gpu_free: int | None = None) -> Memory:
        with self._lock:
            own = Memory(0 if self._has_claimed else self._process)
            answer = self._ask(wire.Claim(least + own, wanted + own, gpu_free))
            if isinstance(answer, wire.Refusal):
                most, beside, free = answer.most - own, answer.beside - own, answer.free - own
                raise InsufficientMemory(answer.shortage, most, beside=beside, free=free)
            assert isinstance(answer, wire.Grant)
            self._has_claimed = True
            return answer.memory - own

    def release(self, memory: Memory) -> None:
        self._send(wire.Release(memory))

    def lend_from(
        self, cache: RamTier, between_steps: Callable[[Callable[[], None]], None]
    ) -> None:
        """A request borrows what is free, then from this cache, and then evicts idle models."""
        self._cache, self._trim_cache = cache, partial(between_steps, cache.trim)

    def take_spare(self, size: int, subject: str, held: int = 0) -> None:
        """See `quota.SpareMemory`."""
        needs = f"{subject} needs {size_text(held + size)} of memory to be prepared"
        if not held:
            return_freed_memory()
        patience, waiter = time.monotonic() + _PATIENCE_SECONDS, object()
        try:
            while time.monotonic() < patience:
                quota.check()
                # Another claim may be waiting for a model to make way.
                if not self._lock.acquire(timeout=_RETRY_SECONDS):
                    continue
                try:
                    most = self._lend(size)
                finally:
                    self._lock.release()
                if most is None:
                    if self._cache.size > self._cache.room:
                        self._trim_cache()
                    return
                if held + size > most:
                    raise InvalidRequest(
                        f"{needs}, but the models at work leave {size_text(most)}. Send less, "
                        "or use a larger --max-memory or a smaller --context."
                    )
                self._held_by_waiters[waiter] = held
                if held and sum(list(self._held_by_waiters.values())) >= self._lent:
                    break  # they would wait for each other
                time.sleep(_RETRY_SECONDS)
        finally:
            self._held_by_waiters.pop(waiter, None)
        raise Overloaded(f"{needs}, which other requests are using. Try again soon.")

    def give_back(self, size: int) -> None:
        return_freed_memory()
        with self._lending:
            self._lent -= size
            to_cache = min(size, self._cache.lent)
            self._cache.lent -= to_cache
            self.release(Memory(size - to_cache))

    def _lend(self, size: int) -> int | None:
        """None if it is lent. Otherwise, how much there is for all requests together."""
        if (lent := self._lent) + size > quota.MOST_BYTES:
            return quota.MOST_BYTES
        if from_cache := (in_cache := self._cache.room):
            from_cache = min(in_cache, max(0, size - headroom_of(self).free.host))
        rest = Memory(size - from_cache)
        if isinstance(answer := self._ask(wire.Claim(rest, rest, spare_only=True)), wire.Refusal):
            return answer.most.host + in_cache + lent
        with self._lending:
            self._lent += size
            self._cache.lent += from_cache
        return None

    def offers(self) -> tuple[Offer, ...]:
        with self._lock:
            answer = self._ask(wire.QueryCapacity())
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
