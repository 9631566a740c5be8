"""What surrounds the choices of a reply, whole or streamed."""

import asyncio
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ingle.errors import IngleError
from ingle.server.http.call import EVENT_STREAM, Call, sse, to_json
from ingle.server.http.errors import openai_error
from ingle.server.job import Job, Piece
from ingle.server.outcome import Choice, Usage, whole
from ingle.server.routes.openai.generation import GenerationFields
from ingle.types import Finished, Progress, Request

_DONE = "data: [DONE]\n\n"
_FEW_LOGPROBS = 256


class OpenAiWording(ABC):
    """How a route words the choices of one reply."""

    id_prefix: str
    whole_object: str
    chunk_object: str

    @abstractmethod
    def whole(self, choice: Choice) -> dict[str, Any]: ...

    @abstractmethod
    def pieces(self, event: Piece) -> list[dict[str, Any]]:
        """Each is the one choice of a chunk."""


async def reply(
    call: Call, fields: GenerationFields, requests: Sequence[Request], wording: OpenAiWording
) -> None:
    async with call.start(fields.model, requests, _ReplyEvents() if fields.stream else None) as job:
        head = {
            "id": f"{wording.id_prefix}-{secrets.token_hex(12)}",
            "object": wording.chunk_object if fields.stream else wording.whole_object,
            "created": int(time.time()),
            "model": job.model,
            "system_fingerprint": job.fingerprint,
        }
        if fields.stream:
            await call.stream(job, _Chunks(job, head, wording, fields.stream_options.include_usage))
            return
        choices = await whole(job)
        totals = _totals(Usage(job, [choice.finished for choice in choices]))

    def spelled() -> bytes:
        """A choice at a time: the JSON encoder would hold up all streams until its end."""
        each = ",".join(to_json(wording.whole(choice)) for choice in choices)
        return f'{to_json(head)[:-1]},"choices":[{each}],{to_json(totals)[1:]}'.encode()

    few = sum(len(choice.logprobs) for choice in choices) < _FEW_LOGPROBS
    await call.send(spelled() if few else await asyncio.to_thread(spelled), "application/json")


class _ReplyEvents:
    content_type = EVENT_STREAM

    def wait(self) -> str:
        return ": keepalive 0/0\n\n"

    def fail(self, error: IngleError) -> str:
        return sse(openai_error(error)) + _DONE


class _Chunks(_ReplyEvents):
    def __init__(
        self, job: Job, head: dict[str, Any], wording: OpenAiWording, with_usage: bool
    ) -> None:
        self._job = job
        # Encoded once, not for every token.
        self._opening = f"data: {to_json(head)[:-1]},"
        self._wording = wording
        self._with_usage = with_usage
        self._finished: list[Finished] = []

    def add(self, event: Piece | Progress) -> str:
        if isinstance(event, Progress):
            return f": keepalive {event.done}/{event.total}\n\n"
        chunks: list[dict[str, Any]] = [{"choices": [one]} for one in self._wording.pieces(event)]
        if isinstance(event, Finished):
            self._finished.append(event)
            if len(self._finished) == self._job.choices and not self._with_usage:
                chunks[-1]["timings"] = Usage(self._job, self._finished).timings()
        return "".join(map(self._chunk, chunks))

    def end(self) -> str:
        if not self._with_usage:
            return _DONE
        return self._chunk({"choices": [], **_totals(Usage(self._job, self._finished))}) + _DONE

    def _chunk(self, content: dict[str, Any]) -> str:
        return f"{self._opening}{to_json(content)[1:]}\n\n"


def _totals(usage: Usage) -> dict[str, Any]:
    return {
        "usage": {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.completion_tokens,
            "total_tokens": usage.prompt_tokens + usage.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        },
        "timings": usage.timings(),
    }
