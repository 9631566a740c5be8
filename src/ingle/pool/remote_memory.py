"""What one worker has borrowed from other nodes. All of it goes back when the worker ends."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from typing import Protocol

from ingle import wire
from ingle.errors import EngineError, NodeLost
from ingle.pool.memory_budget import Phase
from ingle.pool.worker_process import WorkerProcess
from ingle.types import Loan, Offer, Share

log = logging.getLogger(__name__)


class Lenders(Protocol):
    async def offers(self) -> tuple[Offer, ...]:
        """This node's first."""

    async def borrow(
        self, remote_memory: "RemoteMemory", borrow: wire.Borrow, answer: Callable[[Loan], None]
    ) -> None:
        """Holds the loan until it is cancelled or has called `remote_memory.fail`."""


class Borrower(Protocol):
    @property
    def phase(self) -> Phase: ...

    def make_way(self, needed: bool, node: str = "") -> None: ...


class RemoteMemory:
    def __init__(
        self, load: wire.Load, worker: WorkerProcess, borrower: Borrower, lenders: Lenders | None
    ) -> None:
        self.model = load.model.name
        self.deterministic = load.options.deterministic
        self.is_needed = False
        """Whether the model is too large for this node, in a cluster."""
        self.worker = worker
        self.borrower = borrower
        self._lenders = lenders
        self._tasks: list[asyncio.Task[None]] = []
        self._news: list[asyncio.Event] = []

    def ask(
        self, question: wire.QueryCapacity | wire.Borrow, answer: Callable[[wire.Verdict], None]
    ) -> None:
        if not (lenders := self._lenders):
            answer(wire.Offers(()))
            return

        async def work() -> None:
            try:
                if isinstance(question, wire.QueryCapacity):
                    answer(wire.Offers(await lenders.offers()))
                else:
                    await lenders.borrow(self, question, answer)
            except Exception as error:
                log.exception("A loan for %s failed.", self.model)
                self.worker.stop(EngineError(f"A loan for {self.model} failed: {error!r}."))

        self.is_needed = True
        self._tasks.append(asyncio.create_task(work()))

    def review(self) -> None:
        """Call it whenever the model's phase changes."""
        for news in self._news:
            news.set()

    async def changes(self, node: str) -> AsyncIterator[tuple[Phase, Share]]:
        """From when the model is loaded."""
        news = asyncio.Event()
        self._news.append(news)
        while True:
            if info := self.worker.info:
                share = next(share for share in info.placement.shares if share.node == node)
                yield self.borrower.phase, share
            await news.wait()
            news.clear()

    async def fail(self, share: Share, cause: NodeLost) -> None:
        """Returns when the worker has ended."""
        layers = f"layers {share.start} to {share.end - 1}"
        self.worker.stop(NodeLost(f"{self.model} has lost its {layers}. {cause.message}"))
        await self.worker.ended.wait()

    def end(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def ended(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
