"""A message as a stream of events."""

import asyncio
from typing import Any

from ingle.errors import IngleError
from ingle.server.http.call import EVENT_STREAM, sse
from ingle.server.http.errors import anthropic_error
from ingle.server.job import Job, Piece
from ingle.server.routes.anthropic import replies
from ingle.server.routes.anthropic.requests import MessagesRequest
from ingle.server.routes.common.packed_reasoning import SIGNATURE, packed
from ingle.types import Finished, Progress, Reasoning, Text, ToolCallDelta

# Claude Code starts over after ten minutes of nothing but pings. An empty delta reassures it.
_ONLY_PINGS_SECONDS = 240
_DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_use": ("input_json_delta", "partial_json"),
}


class MessageEvents:
    content_type = EVENT_STREAM

    def __init__(self, fields: MessagesRequest) -> None:
        self.job: Job | None = None
        """Set once the request is accepted."""
        self._fields = fields
        self._started = False
        self._index = -1
        self._open = ""
        """The type of the block that is being written."""
        self._hidden: list[str] = []
        self._now = asyncio.get_running_loop().time
        self._last_delta = self._now()

    def wait(self) -> str:
        # The SDK parses every text block by the schema, and would fail on an empty one.
        can_reassure = self._open or not self._fields.has_schema
        if not can_reassure or self._now() - self._last_delta < _ONLY_PINGS_SECONDS:
            return _event("ping")
        opening = "" if self._open else self._start() + self._within(replies.text_block(""))
        return opening + self._delta("")

    def add(self, event: Piece | Progress) -> str:
        # The first progress is what the cache held, for clients that read only the first usage.
        return self._start(event.done if isinstance(event, Progress) else 0) + self._spelt(event)

    def end(self) -> str:
        return _event("message_stop")

    def fail(self, error: IngleError) -> str:
        return _event("error", error=anthropic_error(error)["error"])

    def _start(self, cached: int = 0) -> str:
        if self._started:
            return ""
        self._started, job = True, self.job
        model, prompt = (job.model, job.prompt_tokens[0]) if job else (self._fields.model or "", 0)
        begun = {"content": [], "usage": replies.usage(prompt, cached)}
        return _event("message_start", message=replies.head(model) | replies.NOT_STOPPED | begun)

    def _spelt(self, event: Piece | Progress) -> str:
        match event:
            case Progress():
                return self.wait()
            case Text():
                return self._within(replies.text_block("")) + self._delta(event.text)
            case Reasoning():
                opening = self._within(replies.thinking_block("", ""))
                if not self._fields.hides_reasoning:
                    return opening + self._delta(event.text)
                self._hidden.append(event.text)
                return opening + self._delta("")
            case ToolCallDelta(id=str(call_id), name=str(name)):
                opening = self._close() + self._within(replies.tool_use_block(call_id, name, {}))
                return opening + self._delta(event.arguments)
            case ToolCallDelta():
                return self._delta(event.arguments)
            case Finished():
                assert self.job
                stop = replies.stop_of(event, self._fields)
                usage = replies.final_usage(self.job, event)
                return self._close() + _event("message_delta", delta=stop, usage=usage)

    def _within(self, block: dict[str, Any]) -> str:
        """Opens this block, unless one of its type is open."""
        if self._open == block["type"]:
            return ""
        closing = self._close()
        self._index, self._open = self._index + 1, block["type"]
        return closing + _event("content_block_start", index=self._index, content_block=block)

    def _delta(self, text: str) -> str:
        self._last_delta = self._now()
        kind, field = _DELTAS[self._open]
        return _event("content_block_delta", index=self._index, delta={"type": kind, field: text})

    def _close(self) -> str:
        kind, self._open = self._open, ""
        stop = _event("content_block_stop", index=self._index) if kind else ""
        if kind != "thinking":
            return stop
        hidden, self._hidden = "".join(self._hidden), []
        signed = {"type": "signature_delta", "signature": packed(hidden, SIGNATURE)}
        return _event("content_block_delta", index=self._index, delta=signed) + stop


def _event(kind: str, **content: object) -> str:
    return sse({"type": kind, **content}, kind)
