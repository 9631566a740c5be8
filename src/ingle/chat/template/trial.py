"""Small conversations, whose renderings show what a template does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ingle.chat.template.chat_template import ChatTemplate
from ingle.chat.template.inputs import Shapes
from ingle.errors import InvalidRequest
from ingle.types import Message, Tool, ToolCall

WORD = re.compile(r"probe_[a-z]+")
"""Whatever must come through is a word of this form."""

REASONING = "probe_thought"
USER = Message("user", "probe_question")
NEXT_USER = Message("user", "probe_followup")
ASSISTANT = Message("assistant", "probe_answer")
TOOL = Tool(
    "find",
    "Finds a place.",
    {
        "type": "object",
        "properties": {"place": {"type": "string", "description": "Its name."}},
        "required": ["place"],
    },
)


def exchange(*call_ids: str) -> list[Message]:
    """An assistant's calls, and their results."""
    named = list(zip(call_ids, "ab", strict=False))
    calls = (ToolCall(id, "find", f'{{"place": "probe_place{n}"}}') for id, n in named)
    results = [Message("tool", f"probe_result{n}", "find", tool_call_id=id) for id, n in named]
    return [Message("assistant", tool_calls=tuple(calls)), *results]


@dataclass(frozen=True, slots=True)
class Trial:
    template: ChatTemplate
    tools: tuple[Tool, ...] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)
    shapes: Shapes = Shapes()  # noqa: RUF009 (it is frozen)

    def render(self, *messages: Message, **variables: Any) -> str:
        """Empty if the template refuses."""
        try:
            shaped = [self.shapes.message(message) for message in messages]
            given = {**self.variables, **variables}
            return self.template.render(shaped, self.shapes.tools(self.tools), given)
        except InvalidRequest:
            return ""

    def history(self, *messages: Message, **variables: Any) -> str:
        """Without the opening of a new reply."""
        return self.render(*messages, **variables, add_generation_prompt=False)

    def keeps(self, *messages: Message) -> bool:
        """Whether all comes through, and in order. Reasoning may be left out."""
        wanted = WORD.findall(repr(messages).replace(REASONING, ""))
        found = WORD.findall(self.render(*messages).replace(REASONING, ""))
        return list(dict.fromkeys(found)) == wanted

    def shaped(self, **changes: Any) -> "Trial":
        return replace(self, shapes=replace(self.shapes, **changes))
