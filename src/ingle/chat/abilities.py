"""Finds out what a template can render, by giving it small conversations."""

import os.path
import re
from dataclasses import dataclass, replace
from typing import Any

from ingle.chat.formats.calls import CallFormat
from ingle.chat.formats.recognition import recognise_calls
from ingle.chat.images import mark
from ingle.chat.template import Template
from ingle.chat.template_input import Shapes
from ingle.errors import InvalidRequest
from ingle.types import Message, Tool, ToolCall


@dataclass(frozen=True, slots=True)
class Abilities:
    """Each flag says that the template renders such a conversation whole and in order."""

    shapes: Shapes
    system: bool
    system_without_last_user: bool
    late_system: bool
    no_user: bool
    assistant_first: bool
    empty_assistant: bool
    repeated_roles: bool
    tools: bool
    calls: bool
    results: bool
    parallel_calls: bool
    any_call_id: bool
    user_after_result: bool
    thought_and_text_with_call: bool
    call_format: CallFormat | None
    """None if the template has no tool calls, or has them in a form that is not known."""
    space_before_answer: bool
    """Whether it prints a space there that its prompt for a new answer leaves to the model."""


# Whatever must come through is a word of this form.
_WORD = re.compile(r"probe_[a-z]+")

_SYSTEM = Message("system", "probe_rule")
_LATE_SYSTEM = Message("system", "probe_reminder")
_USER = Message("user", "probe_question")
_NEXT_USER = Message("user", "probe_followup")
_ASSISTANT = Message("assistant", "probe_answer")
_NEXT_ASSISTANT = Message("assistant", "probe_addition")
_TOOL = Tool(
    "find",
    "Finds a place.",
    {
        "type": "object",
        "properties": {"place": {"type": "string", "description": "Its name."}},
        "required": ["place"],
    },
)
_BARE_TOOLS = (Tool("wait"), Tool("find", None, {"properties": {"place": {"type": "string"}}}))


def _exchange(*call_ids: str) -> list[Message]:
    """An assistant's calls, and their results."""
    named = list(zip(call_ids, "ab", strict=False))
    calls = tuple(ToolCall(id, "find", f'{{"place": "probe_place{n}"}}') for id, n in named)
    results = [Message("tool", f"probe_result{n}", "find", tool_call_id=id) for id, n in named]
    return [Message("assistant", tool_calls=calls), *results]


@dataclass(frozen=True, slots=True)
class _Trial:
    template: Template
    tools: tuple[Tool, ...]
    shapes: Shapes

    def render(self, *messages: Message) -> str:
        """Empty if the template refuses."""
        try:
            shaped = [self.shapes.message(message) for message in messages]
            return self.template.render(shaped, self.shapes.tools(self.tools))
        except InvalidRequest:
            return ""

    def keeps(self, *messages: Message) -> bool:
        wanted = _WORD.findall(repr(messages))
        return list(dict.fromkeys(_WORD.findall(self.render(*messages)))) == wanted

    def shaped(self, **changes: Any) -> "_Trial":
        return replace(self, shapes=replace(self.shapes, **changes))


def _image_placeholder(trial: _Trial) -> str | None:
    """What a second image part adds, if each part is printed alike."""
    one, two = (
        trial.shaped(image_placeholder="").render(Message("user", f"probe_a.{marks}probe_b"))
        for marks in (mark(0), mark(0) + mark(1))
    )
    start = len(os.path.commonprefix([one, two]))  # noqa: RUF071
    added = two[start : start + len(two) - len(one)].strip()
    prints_the_list = re.search(r"""['"]image['"]}""", one)
    is_alike = (one.count(added), two.count(added)) == (1, 2)
    keeps_text = _WORD.findall(one) == ["probe_a", "probe_b"]
    return added if is_alike and keeps_text and not prints_the_list else None


def probe(template: Template, *, with_tools: bool) -> Abilities:
    trial = _Trial(template, (_TOOL,) if with_tools else (), Shapes())
    call, result = _exchange("call00001")

    if not trial.keeps(_USER) and trial.shaped(content_as_parts=True).keeps(_USER):
        trial = trial.shaped(content_as_parts=True)
    if not replace(trial, tools=()).render(_USER):
        trial = trial.shaped(tools_never_none=True)
    if with_tools and not replace(trial, tools=_BARE_TOOLS).render(_USER):
        trial = trial.shaped(tools_fully_described=True)
    with_mapping = trial.render(_USER, call, result)
    if not with_mapping or "{'place': 'probe" in with_mapping:
        trial = trial.shaped(arguments_as_text=True)
    trial = trial.shaped(image_placeholder=_image_placeholder(trial))

    keeps, render = trial.keeps, trial.render
    exchange = render(_USER, call, result)
    calls = "probe_placea" in exchange
    call_format = recognise_calls(template.source, exchange, ("find", {"place": "probe_placea"}))
    return Abilities(
        trial.shapes,
        system=_SYSTEM.content in render(_SYSTEM, _USER),
        system_without_last_user=_SYSTEM.content in render(_SYSTEM, _USER, _ASSISTANT),
        late_system=keeps(_SYSTEM, _USER, _ASSISTANT, _LATE_SYSTEM, _NEXT_USER)
        and keeps(_USER, _LATE_SYSTEM, _NEXT_USER),
        no_user=keeps(_SYSTEM),
        assistant_first=keeps(_ASSISTANT, _USER),
        empty_assistant=keeps(_USER, Message("assistant"), _NEXT_USER),
        repeated_roles=keeps(_USER, _NEXT_USER, _ASSISTANT, _NEXT_ASSISTANT),
        tools=str(_TOOL.description) in render(_USER),
        calls=calls,
        results=keeps(_USER, call, result)
        if calls
        else call_format is not None and keeps(_USER, _ASSISTANT, result),
        parallel_calls=keeps(_USER, *_exchange("call00001", "call00002")),
        any_call_id=bool(render(_USER, *_exchange("call_of-any-length"))),
        user_after_result=keeps(_USER, call, result, _NEXT_USER),
        thought_and_text_with_call=bool(
            render(_USER, replace(call, content="Wait.", reasoning="Hm."), result)
        ),
        call_format=call_format,
        space_before_answer=render(_USER, _ASSISTANT, _NEXT_USER).startswith(
            f"{render(_USER)} {_ASSISTANT.content}"
        ),
    )
