"""Messages and tools as the dictionaries that templates expect."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ingle.chat.media.images import MARK
from ingle.types import Message, Tool, ToolCall

_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "tool_plan")


@dataclass(frozen=True, slots=True)
class Shapes:
    """The defaults are transformers' conventions. The rest is for templates that fail on them."""

    arguments_as_text: bool = False
    tools_never_none: bool = False
    tools_fully_described: bool = False
    content_as_parts: bool = False
    reasoning_never_missing: bool = False
    image_placeholder: str | None = None
    """What the template prints for an image part. With none, images stay marks in the text."""

    def message(self, message: Message) -> dict[str, Any]:
        # Unset keys are left out: templates test `'tool_calls' in message`.
        shaped: dict[str, Any] = {"role": message.role, "content": self._content(message)}
        if message.name:
            shaped["name"] = message.name
        if message.reasoning or (self.reasoning_never_missing and message.role == "assistant"):
            shaped |= dict.fromkeys(_REASONING_KEYS, message.reasoning or "")
        if message.tool_calls:
            shaped["tool_calls"] = [self._call(call) for call in message.tool_calls]
        if message.tool_call_id:
            shaped["tool_call_id"] = message.tool_call_id
        return shaped

    def tools(self, tools: Sequence[Tool]) -> list[dict[str, Any]] | None:
        if not tools and not self.tools_never_none:
            return None
        return [{"type": "function", "function": self._function(tool)} for tool in tools]

    def with_marks(self, rendered: str, messages: Sequence[Message]) -> str | None:
        """The marks of images in place of their placeholders. None if the two do not pair up."""
        with_images = filter(self._has_image_parts, messages)
        marks = [mark for message in with_images for mark in MARK.findall(message.content)]
        if not marks:
            return rendered
        first, *texts = rendered.split(self.image_placeholder)
        if len(texts) != len(marks):
            return None
        return first + "".join(mark + text for mark, text in zip(marks, texts, strict=True))

    def _has_image_parts(self, message: Message) -> bool:
        # In other turns, many templates drop such a part or refuse it.
        takes_them = self.image_placeholder is not None and message.role == "user"
        return takes_them and MARK.search(message.content) is not None

    def _content(self, message: Message) -> str | list[dict[str, str]]:
        if self._has_image_parts(message):
            return [
                {"type": "image"} if MARK.fullmatch(text) else {"type": "text", "text": text}
                for text in filter(None, MARK.split(message.content))
            ]
        if self.content_as_parts:
            return [{"type": "text", "text": message.content}]
        return message.content

    def _call(self, call: ToolCall) -> dict[str, Any]:
        parsed = parse_arguments(call.arguments)
        arguments = json.dumps(parsed, ensure_ascii=False) if self.arguments_as_text else parsed
        function = {"name": call.name, "arguments": arguments}
        return {"id": call.id, "type": "function", "function": function}

    def _function(self, tool: Tool) -> dict[str, Any]:
        description, parameters = tool.description, tool.parameters
        if self.tools_fully_described:
            description, parameters = description or "", _described(parameters or {})
        function = {"name": tool.name, "description": description, "parameters": parameters}
        return {key: value for key, value in function.items() if value is not None}


def parse_arguments(text: str) -> dict[str, Any]:
    """A call's arguments as a mapping. Whatever is no JSON object is kept under one key."""
    try:
        value = json.loads(text) if text.strip() else None
    except (ValueError, RecursionError):
        value = text
    if isinstance(value, dict):
        return value
    return {} if value in (None, []) else {"arguments": value}


def _described(schema: Mapping[str, Any]) -> dict[str, Any]:
    given = schema.get("properties")
    properties = {}
    for name, field in given.items() if isinstance(given, Mapping) else ():
        field = field if isinstance(field, Mapping) else {}
        properties[name] = {**field, "description": field.get("description") or ""}
    return {"type": "object", **schema, "properties": properties}
