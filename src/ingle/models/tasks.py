"""The kinds of work that a model takes, and the answers to one piece of it."""

from dataclasses import dataclass
from typing import TypeAlias

from ingle import wire
from ingle.models.process import Answers
from ingle.types import Embed, Failed, ModelInfo, Paint, Request, Rerank


@dataclass(frozen=True, slots=True)
class Encoding:
    request: Request


@dataclass(frozen=True, slots=True)
class Loading:
    """Has no answers."""

    keep_alive: float | None = None


Task: TypeAlias = Request | Encoding | Embed | Rerank | Paint | Loading


@dataclass(frozen=True, slots=True)
class Exchange:
    """A task that a loaded model has been given."""

    model: str
    info: ModelInfo
    answers: Answers

    async def first(self) -> wire.Answer:
        answer = await self.answers.get()
        if isinstance(answer, Failed):
            raise answer.error
        return answer
