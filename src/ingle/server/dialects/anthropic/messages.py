"""A message, whole or as a stream of events."""

import secrets
from dataclasses import replace
from typing import Any

from ingle.errors import ContextOverflow, IngleError
from ingle.server.call import EVENT_STREAM, Call, to_json
from ingle.server.dialects.anthropic.errors import error_body
from ingle.server.dialects.anthropic.requests import CountTokensRequest, MessagesRequest
from ingle.server.dialects.anthropic.signatures import signature
from ingle.server.job import Job, Piece
from ingle.server.outcome import Choice, arguments_of, whole
from ingle.types import Finished, Progress, Reasoning, Request, Text, ToolCallDelta


async def create_message(call: Call) -> None:
    """Continues a conversation, in Anthropic's words."""
    fields, request = await call.read(MessagesRequest, lambda body: (body, body.request()))
    async with call.start(fields.model, [request], _Events() if fields.stream else None) as job:
        if fields.stream:
            await call.stream(job, _MessageEvents(job, fields))
            return
        [choice] = await whole(job)
        end = choice.finished
        content = {"content": _content(choice, fields), "usage": _final_usage(job, end)}
        await call.send_json(_head(job) | content | _stop(end, fields))


async def count_tokens(call: Call) -> None:
    """The size of a conversation's prompt, even if the context could not hold it."""
    model, chat = await call.read(CountTokensRequest, lambda body: (body.model, body.chat()))
    try:
        count = len((await call.encode(model, Request(replace(chat, trim=False)))).tokens)
    except ContextOverflow as overflow:
        if overflow.tokens is None:
            raise
        count = overflow.tokens
    await call.send_json({"input_tokens": count})


class _Events:
    content_type = EVENT_STREAM

    def wait(self) -> str:
        return _event("ping")

    def fail(self, error: IngleError) -> str:
        return _event("error", error=error_body(error)["error"])


class _MessageEvents(_Events):
    def __init__(self, job: Job, fields: MessagesRequest) -> None:
        self._job = job
        self._fields = fields
        self._started = False
        self._index = -1
        self._open: str | None = None
        """The type of the block that is being written."""
        self._hidden: list[str] = []

    def add(self, event: Piece | Progress) -> str:
        if self._started:
            return self._spelt(event)
        self._started = True
        # The first progress is what the cache held, for clients that read only this usage.
        cached = event.done if isinstance(event, Progress) else 0
        unknown: dict[str, Any] = {"content": [], "stop_reason": None, "stop_sequence": None}
        message = _head(self._job) | unknown | {"usage": _usage(self._job, cached, 0)}
        return _event("message_start", message=message) + self._spelt(event)

    def end(self) -> str:
        return _event("message_stop")

    def _spelt(self, event: Piece | Progress) -> str:
        match event:
            case Progress():
                return self.wait()
            case Text():
                return self._within(_text("")) + self._delta("text_delta", text=event.text)
            case Reasoning():
                opening, shown = self._within(_thinking("", "")), event.text
                if self._fields.hides_thoughts:
                    # The empty delta still tells the client that the model is at work.
                    self._hidden.append(shown)
                    shown = ""
                return opening + self._delta("thinking_delta", thinking=shown)
            case ToolCallDelta():
                opening = ""
                if event.id and event.name:
                    opening = self._close() + self._within(_tool_use(event.id, event.name, {}))
                return opening + self._delta("input_json_delta", partial_json=event.arguments)
            case Finished():
                stop, usage = _stop(event, self._fields), _final_usage(self._job, event)
                return self._close() + _event("message_delta", delta=stop, usage=usage)

    def _within(self, block: dict[str, Any]) -> str:
        """Opens this block, unless one of its type is open."""
        if self._open == block["type"]:
            return ""
        closing = self._close()
        self._index, self._open = self._index + 1, block["type"]
        return closing + _event("content_block_start", index=self._index, content_block=block)

    def _close(self) -> str:
        kind, self._open = self._open, None
        stop = _event("content_block_stop", index=self._index) if kind else ""
        if kind != "thinking":
            return stop
        hidden, self._hidden = "".join(self._hidden), []
        return self._delta("signature_delta", signature=signature(hidden)) + stop

    def _delta(self, kind: str, **content: str) -> str:
        return _event("content_block_delta", index=self._index, delta={"type": kind, **content})


def _event(kind: str, **content: object) -> str:
    return f"event: {kind}\ndata: {to_json({'type': kind, **content})}\n\n"


def _head(job: Job) -> dict[str, Any]:
    message_id = f"msg_{secrets.token_hex(12)}"
    return {"id": message_id, "type": "message", "role": "assistant", "model": job.model}


def _content(choice: Choice, fields: MessagesRequest) -> list[dict[str, Any]]:
    blocks = []
    if thought := choice.reasoning:
        shown, hidden = ("", thought) if fields.hides_thoughts else (thought, "")
        blocks.append(_thinking(shown, signature(hidden)))
    if choice.text:
        blocks.append(_text(choice.text))
    return blocks + [_tool_use(c.id, c.name, arguments_of(c.arguments)) for c in choice.calls]


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _thinking(text: str, signature: str) -> dict[str, Any]:
    return {"type": "thinking", "thinking": text, "signature": signature}


def _tool_use(call_id: str, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def _stop(end: Finished, fields: MessagesRequest) -> dict[str, Any]:
    if end.reason == "stop":
        reason = "end_turn" if end.stop_string is None else "stop_sequence"
    elif end.reason == "tool_calls":
        reason = "tool_use"
    elif end.stop_string is None and end.completion_tokens < fields.max_tokens:
        reason = "model_context_window_exceeded"
    else:
        reason = "max_tokens"
    sequence = end.stop_string if reason == "stop_sequence" else None
    return {"stop_reason": reason, "stop_sequence": sequence}


def _usage(job: Job, cached: int, output: int) -> dict[str, Any]:
    """The three counts of input add up to the prompt. Storing is no service of its own here."""
    return {
        "input_tokens": job.prompt_tokens[0] - cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": cached,
        "output_tokens": output,
    }


def _final_usage(job: Job, end: Finished) -> dict[str, Any]:
    details = {"output_tokens_details": {"thinking_tokens": end.reasoning_tokens}}
    return _usage(job, end.timings.cache.reused, end.completion_tokens) | details
