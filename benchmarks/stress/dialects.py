"""One question in each dialect, and the text or the error of its reply."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.server.process import text_of


@dataclass(frozen=True)
class Dialect:
    path: str
    body: Callable[[list[dict], int], dict]
    """Of a system message and a user's, and the most tokens."""
    text: Callable[[dict], str]
    """Of a whole reply, or of one object in a stream."""
    ending: str
    """What the last line of a complete stream holds."""

    def read(self, status, content, streamed):
        """(text, the error's message or None). Raises if the reply is neither whole nor failed."""
        lines = [line.removeprefix("data: ") for line in content.decode().splitlines() if line]
        objects = [json.loads(line) for line in lines if line.startswith("{")]
        if error := next((one["error"] for one in objects if one.get("error")), None):
            return "", error if isinstance(error, str) else error["message"]
        if status != 200 or not objects or (streamed and self.ending not in lines[-1]):
            raise ValueError(f"A reply with status {status} ends with {content[-200:]!r}")
        return "".join(map(self.text, objects)), None


def _joined(messages):
    return "\n".join(message["content"] for message in messages) + "\n"


def _response_text(one):
    if one.get("type") == "response.output_text.delta":
        return one["delta"]
    return "".join(part["text"] for item in one.get("output", ()) for part in item["content"])


def _message_text(one):
    return "".join(part.get("text", "") for part in one.get("content", [one.get("delta", {})]))


CHAT = Dialect(
    "/v1/chat/completions",
    lambda messages, most: {"messages": messages, "max_tokens": most},
    text_of,
    "[DONE]",
)
COMPLETIONS = Dialect(
    "/v1/completions",
    lambda messages, most: {"prompt": _joined(messages), "max_tokens": most},
    text_of,
    "[DONE]",
)
RESPONSES = Dialect(
    "/v1/responses",
    lambda messages, most: {"input": messages, "max_output_tokens": most},
    _response_text,
    '"total_tokens"',
)
ANTHROPIC = Dialect(
    "/v1/messages",
    lambda messages, most: {
        "system": messages[0]["content"],
        "messages": messages[1:],
        "max_tokens": most,
    },
    _message_text,
    "message_stop",
)
OLLAMA_CHAT = Dialect(
    "/api/chat",
    lambda messages, most: {"messages": messages, "options": {"num_predict": most}},
    lambda one: one["message"]["content"],
    '"done":true',
)
OLLAMA_GENERATE = Dialect(
    "/api/generate",
    lambda messages, most: {
        "system": messages[0]["content"],
        "prompt": messages[1]["content"],
        "options": {"num_predict": most},
    },
    lambda one: one["response"],
    '"done":true',
)
DIALECTS = (CHAT, COMPLETIONS, RESPONSES, ANTHROPIC, OLLAMA_CHAT, OLLAMA_GENERATE)
