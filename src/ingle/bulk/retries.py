"""Runs work again that a dying worker took with it, and finds the request that is to blame."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from ingle.errors import EngineError, IngleError, LoadError

T = TypeVar("T")

_TRIES_ALONE = 2
_MOST_FAILURES_IN_A_ROW = 4


class ModelLost(IngleError):
    """The fault is the model's and not one request's, so no other request would fare better."""

    code = "model_lost"


class Retries:
    """A crash fails all that was running. Each of those then runs alone.

    So a request that kills its worker every time fails, and never takes another with it twice.
    """

    def __init__(self, load: Callable[[], Awaitable[object]]) -> None:
        self._load = load
        self._door = asyncio.Lock()
        """Held by a request that runs alone. All others pass through it."""
        self._company = 0
        self._empty = asyncio.Event()
        self._empty.set()
        self._failures_in_a_row = 0

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            result = await self._in_company(work)
        except (EngineError, LoadError):
            async with self._door:
                await self._empty.wait()
                result = await self._alone(work)
        self._failures_in_a_row = 0
        return result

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

    async def _alone(self, work: Callable[[], Awaitable[T]]) -> T:
        for _ in range(_TRIES_ALONE):
            await self._revive()
            try:
                return await work()
            except (EngineError, LoadError) as error:
                failure = error
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise ModelLost(f"One request after another fails. {failure.message}")
        raise failure

    async def _revive(self) -> None:
        with suppress(LoadError):
            await self._load()
            return
        try:
            await self._load()
        except LoadError as error:
            raise ModelLost(f"The model cannot be loaded again. {error.message}") from None
