"""The parts of a reply, which a whole message and a stream share."""

import secrets
from typing import Any

from ingle.server.job import Job
from ingle.server.outcome import Choice, arguments_of
from ingle.server.routes.anthropic.requests import MessagesRequest
from ingle.server.routes.common.packed_reasoning import SIGNATURE, packed
from ingle.types import Finished

# Anthropic's schema requires these, if only as null.
_NO_STOP_EXTRAS = dict.fromkeys(("stop_details", "container"))
_NO_USAGE_EXTRAS = dict.fromkeys(
    ("cache_creation", "inference_geo", "server_tool_use", "service_tier")
)
NOT_STOPPED = {"stop_reason": None, "stop_sequence": None} | _NO_STOP_EXTRAS


def head(model: str) -> dict[str, Any]:
    message_id = f"msg_{secrets.token_hex(12)}"
    return {"id": message_id, "type": "message", "role": "assistant", "model": model}


def content_of(choice: Choice, fields: MessagesRequest) -> list[dict[str, Any]]:
    blocks = []
    if reasoning := choice.reasoning:
        shown, hidden = ("", reasoning) if fields.hides_reasoning else (reasoning, "")
        blocks.append(thinking_block(shown, packed(hidden, SIGNATURE)))
    if choice.text:
        blocks.append(text_block(choice.text))
    return blocks + [tool_use_block(c.id, c.name, arguments_of(c.arguments)) for c in choice.calls]


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text, "citations": None}


def thinking_block(text: str, signature: str) -> dict[str, Any]:
    return {"type": "thinking", "thinking": text, "signature": signature}


def tool_use_block(call_id: str, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    caller = {"type": "direct"}
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments, "caller": caller}


def stop_of(end: Finished, fields: MessagesRequest) -> dict[str, Any]:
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


def usage(prompt: int, cached: int, output: int = 0, thinking: int = 0) -> dict[str, Any]:
    """The three counts of input add up to the prompt. Storing is no service of its own here."""
    return {
        "input_tokens": prompt - cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": cached,
        "output_tokens": output,
        "output_tokens_details": {"thinking_tokens": thinking},
        **_NO_USAGE_EXTRAS,
    }


def final_usage(job: Job, end: Finished) -> dict[str, Any]:
    cached = end.timings.cache.reused
    return usage(job.prompt_tokens[0], cached, end.completion_tokens, end.reasoning_tokens)
