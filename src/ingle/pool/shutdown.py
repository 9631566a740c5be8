"""What those who wait are told when the server closes."""

import asyncio
from typing import TypeVar

from ingle.errors import EngineError

T = TypeVar("T")


def shutting_down() -> EngineError:
    return EngineError("The server is shutting down.")


async def share(task: asyncio.Task[T]) -> T:
    """Wait for work that others wait for too, and that only closing cancels."""
    await asyncio.wait([task])
    if task.cancelled():
        raise shutting_down()
    return task.result()
