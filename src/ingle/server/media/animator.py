"""Has each animation drawn by a process of its own, which a client that leaves takes with it."""

import asyncio
import pickle
import sys
from importlib.util import find_spec

from ingle.child_processes import child_environment, describe_exit, kill_child, start_child
from ingle.errors import EngineError, IngleError, LoadError, Overloaded
from ingle.server.http import limits
from ingle.types import Image

_COMMAND = (sys.executable, "-P", "-m", "ingle.worker.animation")


class Animator:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(limits.ANIMATIONS_AT_ONCE)
        self._requests = 0

    async def render(self, image: Image, title: str, prompt: str) -> tuple[bytes, list[str]]:
        """An MP4, and warnings about it."""
        if not find_spec("av"):
            raise LoadError(
                "Animations need the extra `images`: "
                "run `pip install '.[images]'` in your clone of Ingle."
            )
        if self._requests >= limits.ANIMATIONS_AT_ONCE + limits.ANIMATIONS_WAITING:
            raise Overloaded("Too many animations are waiting. Try again shortly.")
        self._requests += 1
        try:
            async with self._places, asyncio.timeout(limits.ANIMATION_SECONDS):
                return await _run(pickle.dumps((image, title, prompt)))
        except TimeoutError:
            raise EngineError(
                f"The animation was not done in {limits.ANIMATION_SECONDS} s, and was stopped."
            ) from None
        finally:
            self._requests -= 1


async def _run(order: bytes) -> tuple[bytes, list[str]]:
    process = await start_child(*_COMMAND, env=child_environment())
    try:
        output, _ = await process.communicate(order)
    finally:
        await kill_child(process)
    if process.returncode:
        raise EngineError(f"The process for the animation {describe_exit(process.returncode)}")
    result: tuple[bytes, list[str]] | IngleError = pickle.loads(output)
    if isinstance(result, IngleError):
        raise result
    return result
