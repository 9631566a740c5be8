"""Sends this node's heartbeats from a thread of their own, which a busy server cannot hold up."""

import asyncio
import threading
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from ingle.async_tasks import cancel_all
from ingle.cluster.link import Link
from ingle.errors import NodeLost
from ingle.pool.nodes import Member

T = TypeVar("T")

BEAT_SECONDS = 1.0
_HUNG_SECONDS = 60.0
"""A server that has given no news for so long is not busy, and the others must stop waiting."""


@dataclass(frozen=True, slots=True)
class Heartbeat:
    member: Member
    time: float
    """The sender's clock, by which its models' expiry is given."""


class HeartbeatSender:
    def __init__(self, first: Heartbeat) -> None:
        self._latest = (first, time.monotonic())
        self._loop = asyncio.new_event_loop()
        self._news: set[asyncio.Event] = set()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="heartbeat", daemon=True
        )
        self._thread.start()

    def publish(self, heartbeat: Heartbeat, urgent: bool) -> None:
        self._latest = (heartbeat, time.monotonic())
        if urgent:
            self._loop.call_soon_threadsafe(self._wake)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Runs in the thread. A link that is made there may be used only there."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def abort(self, link: Link) -> None:
        self._loop.call_soon_threadsafe(link.abort)

    async def close(self) -> None:
        await self.run(self._finish())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def beat(self, link: Link) -> None:
        """For `run`. It lasts until the link ends."""
        news = asyncio.Event()
        self._news.add(news)
        ended = asyncio.create_task(link.ended())
        ended.add_done_callback(lambda _: news.set())
        try:
            while not ended.done():
                news.clear()
                heartbeat, published = self._latest
                if time.monotonic() - published < _HUNG_SECONDS:
                    await link.send(heartbeat)
                with suppress(TimeoutError):
                    async with asyncio.timeout(BEAT_SECONDS):
                        await news.wait()
        except NodeLost:
            return
        finally:
            self._news.discard(news)
            ended.cancel()

    def _wake(self) -> None:
        for news in self._news:
            news.set()

    async def _finish(self) -> None:
        await cancel_all(asyncio.all_tasks() - {asyncio.current_task()})
