"""The items of a reply. Each grows piece by piece, and names the events that tell of that."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeAlias

from ingle.errors import InvalidRequest
from ingle.server.http.body import parse_json
from ingle.server.routes.common.packed_reasoning import ENCRYPTED, packed
from ingle.server.routes.openai.logprobs import chat_logprobs
from ingle.server.routes.openai.responses.items import new_id
from ingle.server.routes.openai.responses.store import Json
from ingle.server.routes.openai.responses.tools import Offered
from ingle.types import TokenLogprob

Note: TypeAlias = tuple[str, Json]
"""An event's name without `response.`, and the fields that are its own."""

_BEFORE_INPUT = re.compile(r'\s*\{\s*"input"\s*:\s*"')
# Whole escapes only, and the first half of a surrogate pair only with what follows it.
_WHOLE_CHARACTERS = re.compile(
    r'(?:[^"\\]+|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}(?:\\u\w{4}|(?=[^\\]|\\[^u])))*+'
)


class OutputItem(ABC):
    def __init__(self, prefix: str) -> None:
        self.id = new_id(prefix)
        self._pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @abstractmethod
    def item(self) -> Json:
        """As far as it has come, without its id and status."""

    def opening(self) -> list[Note]:
        return []

    def add(self, text: str, logprobs: Sequence[TokenLogprob] = ()) -> list[Note]:
        self._pieces.append(text)
        return []

    def closing(self) -> list[Note]:
        return []


class _Prose(OutputItem):
    """An item with one part, whose type also names its events."""

    @abstractmethod
    def _part(self) -> Json: ...

    def opening(self) -> list[Note]:
        return [("content_part.added", {"content_index": 0, "part": self._part()})]

    def closing(self) -> list[Note]:
        part = self._part()
        whole = {name: value for name, value in part.items() if name in ("text", "logprobs")}
        return [
            (f"{part['type']}.done", {"content_index": 0, **whole}),
            ("content_part.done", {"content_index": 0, "part": part}),
        ]

    def _content(self) -> list[Json]:
        return [self._part()] if self._pieces else []


class Answer(_Prose):
    def __init__(self) -> None:
        super().__init__("msg")
        self._logprobs: list[Json] = []

    def item(self) -> Json:
        return {"type": "message", "role": "assistant", "content": self._content()}

    def add(self, text: str, logprobs: Sequence[TokenLogprob] = ()) -> list[Note]:
        entries = chat_logprobs(logprobs)["content"]
        self._pieces.append(text)
        self._logprobs += entries
        return [("output_text.delta", {"content_index": 0, "delta": text, "logprobs": entries})]

    def _part(self) -> Json:
        logprobs = list(self._logprobs)
        return {"type": "output_text", "text": self.text, "annotations": [], "logprobs": logprobs}


class ReasoningOutput(_Prose):
    def __init__(self, packs: bool) -> None:
        super().__init__("rs")
        self._packs = packs

    def item(self) -> Json:
        has_copy = self._packs and self._pieces
        copy = {"encrypted_content": packed(self.text, ENCRYPTED)} if has_copy else {}
        return {"type": "reasoning", "summary": [], "content": self._content(), **copy}

    def add(self, text: str, logprobs: Sequence[TokenLogprob] = ()) -> list[Note]:
        self._pieces.append(text)
        return [("reasoning_text.delta", {"content_index": 0, "delta": text})]

    def _part(self) -> Json:
        return {"type": "reasoning_text", "text": self.text}


class _CallOutput(OutputItem):
    def __init__(self, prefix: str, call_id: str, tool: Offered) -> None:
        super().__init__(prefix)
        namespace = {"namespace": tool.namespace} if tool.namespace else {}
        self._head = {"call_id": call_id, "name": tool.name, **namespace}


class _FunctionCall(_CallOutput):
    def item(self) -> Json:
        # Unless told otherwise, Codex takes one agent's message to another for ciphertext.
        plain = {"arguments": self.text, "encrypted_function_args": []}
        return {"type": "function_call", **self._head, **plain}

    def add(self, text: str, logprobs: Sequence[TokenLogprob] = ()) -> list[Note]:
        self._pieces.append(text)
        return [("function_call_arguments.delta", {"delta": text})] if text else []

    def closing(self) -> list[Note]:
        whole = {"name": self._head["name"], "arguments": self.text}
        return [("function_call_arguments.done", whole)]


class _CustomCall(_CallOutput):
    """The model writes `{"input": "..."}`, and the client gets only that string's text."""

    _unread = ""
    _in_string = False

    def item(self) -> Json:
        return {"type": "custom_tool_call", **self._head, "input": self.text}

    def add(self, text: str, logprobs: Sequence[TokenLogprob] = ()) -> list[Note]:
        self._unread += text
        if not self._in_string and (before := _BEFORE_INPUT.match(self._unread)):
            self._unread, self._in_string = self._unread[before.end() :], True
        whole = _WHOLE_CHARACTERS.match(self._unread) if self._in_string else None
        if not whole or not whole[0]:
            return []
        self._unread = self._unread[whole.end() :]
        self._pieces.append(json.loads(f'"{whole[0]}"', strict=False))
        return [("custom_tool_call_input.delta", {"delta": self._pieces[-1]})]

    def closing(self) -> list[Note]:
        return [("custom_tool_call_input.done", {"input": self.text})]


class _SearchCall(_CallOutput):
    """Its arguments are an object, and have no events of their own."""

    def item(self) -> Json:
        try:
            arguments = parse_json(self.text)
        except InvalidRequest:  # not begun, or cut off
            arguments = {}
        own = {"call_id": self._head["call_id"], "arguments": arguments}
        return {"type": "tool_search_call", "execution": "client", **own}


def call_of(tool: Offered, call_id: str) -> OutputItem:
    match tool.kind:
        case "function":
            return _FunctionCall("fc", call_id, tool)
        case "custom":
            return _CustomCall("ctc", call_id, tool)
        case "tool_search":
            return _SearchCall("tsc", call_id, tool)
