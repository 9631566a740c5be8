"""Creating a message, whole or as a stream of events, and counting its prompt."""

import asyncio
import secrets
from dataclasses import replace
from typing import Any

from ingle.errors import ContextOverflow, IngleError
from ingle.server.http.call import IGNORED_TOOLS, Call, EventStream, sse
from ingle.server.http.errors import anthropic_error
from ingle.server.job import Job, Piece
from ingle.server.outcome import Choice, arguments_of, whole
from ingle.server.routes.anthropic.requests import CountTokensRequest, MessagesRequest
from ingle.server.routes.common.packed_reasoning import SIGNATURE, packed
from ingle.types import Finished, Progress, Reasoning, Request, Text, ToolCallDelta

# Anthropic's schema requires these, if only as null.
_NO_STOP_EXTRAS = dict.fromkeys(("stop_details", "container"))
_NO_USAGE_EXTRAS = dict.fromkeys(
    ("cache_creation", "inference_geo", "server_tool_use", "service_tier")
)
_NOT_STOPPED = {"stop_reason": None, "stop_sequence": None} | _NO_STOP_EXTRAS
# Claude Code starts over after ten minutes of nothing but pings. An empty delta reassures it.
_ONLY_PINGS_SECONDS = 240
_DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_use": ("input_json_delta", "partial_json"),
}


async def create_message(call: Call) -> None:
    """Continues a conversation, in Anthropic's words."""
    fields, request = await call.read(MessagesRequest, lambda body: (body, body.request()))
    call.report(IGNORED_TOOLS, (tool.type for tool in fields.tools if tool.type != "custom"))
    events = _MessageEvents(fields) if fields.stream else None
    async with call.start(fields.model, [request], events) as job:
        if events:
            await call.stream(job, events)
            return
        [choice] = await whole(job)
        end = choice.finished
        content = {"content": _content_of(choice, fields), "usage": _final_usage(job, end)}
        await call.send_json(_head(job.model) | content | _stop_of(end, fields))


async def count(call: Call) -> None:
    """The size of a conversation's prompt, even if the context could not hold it."""
    model, chat = await call.read(CountTokensRequest, lambda body: (body.model, body.chat()))
    try:
        tokens = len((await call.encode(model, Request(replace(chat, trim=False)))).tokens)
    except ContextOverflow as overflow:
        if overflow.tokens is None:
            raise
        tokens = overflow.tokens
    await call.send_json({"input_tokens": tokens})


class _MessageEvents(EventStream):
    def __init__(self, fields: MessagesRequest) -> None:
        self._job: Job | None = None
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
        opening = "" if self._open else self._start() + self._within(_text_block(""))
        return opening + self._delta("")

    def begin(self, job: Job) -> None:
        self._job = job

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
        self._started, job = True, self._job
        model, prompt = (job.model, job.prompt_tokens[0]) if job else (self._fields.model or "", 0)
        begun = {"content": [], "usage": _usage(prompt, cached)}
        return _event("message_start", message=_head(model) | _NOT_STOPPED | begun)

    def _spelt(self, event: Piece | Progress) -> str:
        match event:
            case Progress():
                return self.wait()
            case Text():
                return self._within(_text_block("")) + self._delta(event.text)
            case Reasoning():
                opening = self._within(_thinking_block("", ""))
                if not self._fields.hides_reasoning:
                    return opening + self._delta(event.text)
                self._hidden.append(event.text)
                return opening + self._delta("")
            case ToolCallDelta(id=str(call_id), name=str(name)):
                opening = self._close() + self._within(_tool_use_block(call_id, name, {}))
                return opening + self._delta(event.arguments)
            case ToolCallDelta():
                return self._delta(event.arguments)
            case Finished():
                assert self._job
                stop = _stop_of(event, self._fields)
                usage = _final_usage(self._job, event)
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


def _head(model: str) -> dict[str, Any]:
    message_id = f"msg_{secrets.token_hex(12)}"
    return {"id": message_id, "type": "message", "role": "assistant", "model": model}


def _content_of(choice: Choice, fields: MessagesRequest) -> list[dict[str, Any]]:
    blocks = []
    if reasoning := choice.reasoning:
        shown, hidden = ("", reasoning) if fields.hides_reasoning else (reasoning, "")
        blocks.append(_thinking_block(shown, packed(hidden, SIGNATURE)))
    if choice.text:
        blocks.append(_text_block(choice.text))
    return blocks + [_tool_use_block(c.id, c.name, arguments_of(c.arguments)) for c in choice.calls]


def _text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text, "citations": None}


def _thinking_block(text: str, signature: str) -> dict[str, Any]:
    return {"type": "thinking", "thinking": text, "signature": signature}


def _tool_use_block(call_id: str, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    caller = {"type": "direct"}
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments, "caller": caller}


def _stop_of(end: Finished, fields: MessagesRequest) -> dict[str, Any]:
    if end.reason == "stop":
        reason = "end_turn" if end.stop_string is None else "stop_sequence"
    elif end.reason == "tool_calls":
        reason = "tool_use"
    elif end.stop_string is None and end.completion_tokens < fields.max_tokens:
        reason = "model_context_window_exceeded"
    else:
        reason = "max_tokens"
    sequence = end.stop_string if reason == "stop_sequence" else None
    return {"stop_reason": reason, "stop_sequence": sequence} | _NO_STOP_EXTRAS


def _usage(prompt: int, cached: int, output: int = 0, thinking: int = 0) -> dict[str, Any]:
    """The three counts of input add up to the prompt. Storing is no service of its own here."""
    return {
        "input_tokens": prompt - cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": cached,
        "output_tokens": output,
        "output_tokens_details": {"thinking_tokens": thinking},
        **_NO_USAGE_EXTRAS,
    }


def _final_usage(job: Job, end: Finished) -> dict[str, Any]:
    cached = end.timings.cache.reused
    return _usage(job.prompt_tokens[0], cached, end.completion_tokens, end.reasoning_tokens)


def _event(kind: str, **content: object) -> str:
    return sse({"type": kind, **content}, kind)
