"""Ends asyncio's tasks in good order."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


async def cancel_all(tasks: Iterable[asyncio.Future[Any] | None]) -> None:
    """Returns when they have ended, and raises none of their errors."""
    running = list(filter(None, tasks))
    for task in running:
        task.cancel()
    await asyncio.gather(*running, return_exceptions=True)


async def first_of(*works: Awaitable[T]) -> T:
    """The result of the first to end, once the others have been cancelled."""
    tasks = list(map(asyncio.ensure_future, works))
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_all(tasks)
    return next(task for task in tasks if task in done).result()
