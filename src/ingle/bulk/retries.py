"""Runs work again that a dying worker took with it, and finds the request that is to blame."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from ingle.errors import EngineError, IngleError, InvalidRequest, LoadError
from ingle.pool.pool import Pool
from ingle.types import Chat, Embed, Embedded, Message, Ranked, Request, Rerank

T = TypeVar("T")


class ModelLost(IngleError):
    """The fault is the model's and not one request's, so no other request would fare better."""

    code = "model_lost"


class Retries:
    """A crash fails all that was running. Each of those then runs alone.

    So a request that kills its worker every time fails, and never takes another with it twice.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._door = asyncio.Lock()
        """Held by a request that runs alone. All others pass through it."""
        self._company = 0
        self._empty = asyncio.Event()
        self._empty.set()

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        with suppress(EngineError, LoadError):
            return await self._in_company(work)
        async with self._door:
            await self._empty.wait()
            try:
                return await work()
            except (EngineError, LoadError):
                await self._check_model()
                raise

    async def _in_company(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self._door:
            self._company += 1
            self._empty.clear()
        try:
            return await work()
        finally:
            self._company -= 1
            if not self._company:
                self._empty.set()

    async def _check_model(self) -> None:
        """A request is to blame only if the model can still answer the simplest one."""
        try:
            with suppress(InvalidRequest):  # a refusal is an answer too
                await self._ask_anything()
        except (EngineError, LoadError) as error:
            raise ModelLost(f"The model no longer answers. {error.message}") from None

    async def _ask_anything(self) -> None:
        info = (await self._pool.load(None)).info
        assert info
        if "embedding" in info.capabilities:
            await self._pool.answer(None, Embed(("a",), "input"), Embedded)
        elif "rerank" in info.capabilities:
            await self._pool.answer(None, Rerank("a", ("a",)), Ranked)
        else:
            request = Request(Chat((Message("user", "a"),)), max_tokens=1, cache=False)
            async with self._pool.generate(None, request) as generation:
                async for _ in generation:
                    pass
