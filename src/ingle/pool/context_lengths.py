"""The context that each model would get if it were loaded now."""

import asyncio
import logging
from dataclasses import dataclass
from pathlib import Path

from ingle import wire
from ingle.async_tasks import cancel_all
from ingle.errors import IngleError
from ingle.models.details import stamp_of
from ingle.pool.forecasts import Forecaster, NoForecast
from ingle.pool.memory_budget import PoolBudget
from ingle.types import Memory

_DRIFT = 0.05
"""A forecast holds until free memory has changed by this share of the whole budget."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Known:
    question: wire.Foresee
    stamp: int | None
    free: Memory
    context: int | None


class Contexts:
    def __init__(self, budget: PoolBudget) -> None:
        self._budget = budget
        self._known: dict[Path, _Known] = {}
        self._asked: dict[Path, tuple[wire.Foresee, asyncio.Future[None]]] = {}
        self._work: asyncio.Task[None] | None = None

    def of(self, path: Path, otherwise: int | None) -> int | None:
        """None while the first forecast is being made."""
        if known := self._known.get(path):
            return known.context or otherwise
        return None if path in self._asked else otherwise

    async def refresh(self, questions: list[wire.Foresee], seconds: float) -> None:
        """These come before earlier questions. What takes longer goes on, for the next caller."""
        free, most = self._budget.free(), self._budget.most()
        future = asyncio.get_running_loop().create_future
        asked = {
            question.model.path: self._asked.get(question.model.path) or (question, future())
            for question in questions
            if not self._holds(question, free, most)
        }
        if asked:
            self._asked = asked | self._asked
            if not self._work or self._work.done():
                self._work = asyncio.create_task(self._answer_all())
            await asyncio.wait([done for _, done in asked.values()], timeout=seconds)

    async def close(self) -> None:
        await cancel_all([self._work])

    def _holds(self, question: wire.Foresee, free: Memory, most: Memory) -> bool:
        known = self._known.get(question.model.path)
        return (
            known is not None
            and (known.question, known.stamp) == (question, stamp_of(question.model.path))
            and abs(known.free.host - free.host) <= _DRIFT * most.host
            and abs(known.free.gpu - free.gpu) <= _DRIFT * most.gpu
        )

    async def _answer_all(self) -> None:
        # More may be asked while the process ends.
        while self._asked:
            free = self._budget.free()  # before the process takes some
            async with Forecaster(self._budget) as forecaster:
                while self._asked:
                    await self._answer(next(iter(self._asked)), free, forecaster)

    async def _answer(self, path: Path, free: Memory, forecaster: Forecaster) -> None:
        (question, done), context = self._asked[path], None
        try:
            context = (await forecaster.ask(question)).context_length
        except (IngleError, NoForecast) as error:
            log.debug("No forecast for %s: %s", question.model.name, error)
        self._known[path] = _Known(question, stamp_of(path), free, context)
        del self._asked[path]
        done.set_result(None)
