"""A reply of /api/chat or /api/generate, whole or a line at a time."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Protocol

from ingle.errors import IngleError
from ingle.server.http.call import JSON_LINES, Call, json_line
from ingle.server.http.errors import ollama_error
from ingle.server.job import Job, Piece
from ingle.server.outcome import Usage, arguments_of, whole
from ingle.server.routes.ollama.options import ReplyFields
from ingle.server.routes.openai.logprobs import chat_logprobs
from ingle.types import Finished, Progress, Reasoning, Request, Text, TokenLogprob, ToolCall

# The format has no keepalive but an empty piece, which a prompt reply is spared.
_QUIET_SECONDS = 4.0


class OllamaWording(Protocol):
    """Where a route puts what the model said."""

    def said(self, text: str, thinking: str, calls: list[dict[str, Any]]) -> dict[str, Any]: ...

    def closing(self, text: str) -> dict[str, Any]:
        """What else the last object holds, given the whole answer."""


async def reply(
    call: Call, fields: ReplyFields, request: Request | None, words: OllamaWording
) -> None:
    """With no request, only loads or unloads the model."""
    if request is None:
        model = await fields.load_or_unload(call)
        reason = "unload" if fields.keep_alive == 0 else "load"
        await call.send_json(
            _ReplyLines(model, words).piece() | {"done": True, "done_reason": reason}
        )
        return
    request = replace(request, keep_alive=fields.granted(call))
    waiting = _ReplyLines(fields.model or "", words) if fields.stream else None
    async with call.start(fields.model, [request], waiting) as job:
        pieces = _Reply(job, words, call.began)
        if fields.stream:
            await call.stream(job, pieces)
            return
        [choice] = await whole(job)
        calls = _calls(choice.calls, choice.finished)
        said = pieces.piece(choice.text, choice.reasoning, calls, choice.logprobs)
        await call.send_json(said | pieces.totals(choice.text, choice.finished))


def error_line(error: IngleError) -> str:
    return json_line(ollama_error(error))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


class _ReplyLines:
    content_type, fail = JSON_LINES, staticmethod(error_line)

    def __init__(self, model: str, words: OllamaWording) -> None:
        self._model = model
        self._words = words

    def wait(self) -> str:
        return json_line(self.piece())

    def piece(
        self,
        text: str = "",
        thinking: str = "",
        calls: Sequence[dict[str, Any]] = (),
        logprobs: Sequence[TokenLogprob] = (),
    ) -> dict[str, Any]:
        piece = {"model": self._model, "created_at": timestamp(time.time())}
        scored = {"logprobs": chat_logprobs(logprobs)["content"]} if logprobs else {}
        return piece | self._words.said(text, thinking, list(calls)) | {"done": False} | scored


class _Reply(_ReplyLines):
    def __init__(self, job: Job, words: OllamaWording, began: float) -> None:
        super().__init__(job.model, words)
        self._job = job
        self._began = began
        self._accepted = time.monotonic()
        self._now: Callable[[], float] = asyncio.get_running_loop().time
        self._spoke = self._now()
        self._answer: list[str] = []
        self._calls: list[ToolCall] = []

    def add(self, event: Piece | Progress) -> str:
        lines = self._lines(event)
        if not lines and self._now() - self._spoke >= _QUIET_SECONDS:
            lines = self.wait()
        if lines:
            self._spoke = self._now()
        return lines

    def end(self) -> str:
        return ""

    def totals(self, text: str, end: Finished) -> dict[str, Any]:
        usage = Usage(self._job, [end])
        return {
            "done": True,
            "done_reason": "length" if end.reason == "length" else "stop",
            **self._words.closing(text),
            "total_duration": nanoseconds(time.monotonic() - self._began),
            "load_duration": nanoseconds(self._accepted - self._began),
            "prompt_eval_count": usage.prompt_tokens,
            "prompt_eval_duration": nanoseconds(end.timings.prompt_seconds),
            "eval_count": usage.completion_tokens,
            "eval_duration": nanoseconds(end.timings.reply_seconds),
            "timings": usage.timings(),
        }

    def _lines(self, event: Piece | Progress) -> str:
        match event:
            case Progress():
                return ""
            case Text():
                self._answer.append(event.text)
                return json_line(self.piece(event.text, logprobs=event.logprobs))
            case Reasoning():
                return json_line(self.piece(thinking=event.text))
            case Finished():
                calls = _calls(self._calls, event)
                last = json_line(self.piece() | self.totals("".join(self._answer), event))
                return json_line(self.piece(calls=calls)) + last if calls else last
        # Arguments go out as a mapping, so calls are held until they are complete.
        if event.id and event.name:
            self._calls.append(ToolCall(event.id, event.name, ""))
        begun = self._calls[event.index]
        self._calls[event.index] = replace(begun, arguments=begun.arguments + event.arguments)
        return ""


def _calls(calls: Sequence[ToolCall], end: Finished) -> list[dict[str, Any]]:
    """A call that was cut off is left out: as a mapping it would look whole, and be run."""
    if calls and end.reason == "length" and not _is_json(calls[-1].arguments):
        calls = calls[:-1]
    return [
        {
            "id": c.id,
            "function": {"index": at, "name": c.name, "arguments": arguments_of(c.arguments)},
        }
        for at, c in enumerate(calls)
    ]


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
