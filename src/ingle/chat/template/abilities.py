"""Finds out what a template can render, by giving it small conversations."""

import os.path
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ingle.chat.formats.calls import TAG, CallFormat
from ingle.chat.formats.reasoning import ReasoningFormat
from ingle.chat.media.images import mark
from ingle.chat.template.efforts import Efforts, probe_efforts
from ingle.chat.template.inputs import Shapes
from ingle.chat.template.recognition import recognise_calls, recognise_reasoning
from ingle.chat.template.trial import (
    ASSISTANT,
    NEXT_USER,
    REASONING,
    TOOL,
    USER,
    WORD,
    Trial,
    exchange,
)
from ingle.types import Message, Role, Tool


@dataclass(frozen=True, slots=True)
class Abilities:
    """Each flag says that the template renders such a conversation whole and in order."""

    shapes: Shapes
    system: bool
    system_without_last_user: bool
    late_system: bool
    system_after_result: Role
    """The role that suits such a message. With `tool`, its text is added to the result."""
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
    text_with_call: bool
    call_format: CallFormat | None
    """None if the template has no tool calls, or has them in a form that cannot be read."""
    reasoning_formats: tuple[ReasoningFormat, ...]
    efforts: Efforts
    space_before_answer: bool
    """Whether it prints a space there that its prompt for a new answer leaves to the model."""
    sample: str
    """A rendering, for the markers that a template puts together from parts."""

    @property
    def keeps_text_with_call(self) -> bool:
        """By itself, or with the help of `Preambles`."""
        return self.text_with_call or bool(self.call_format and self.call_format.around_text)


_SYSTEM = Message("system", "probe_rule")
_LATE_SYSTEM = Message("system", "probe_reminder")
_NEXT_ASSISTANT = Message("assistant", "probe_addition")
_BARE_TOOLS = (Tool("wait"), Tool("find", None, {"properties": {"place": {"type": "string"}}}))


def probe(trial: Trial, end_markers: Collection[str]) -> Abilities:
    """`end_markers` are the spellings of the tokens that end a reply."""
    trial = _with_shapes(trial)
    keeps, render = trial.keeps, trial.render
    call, result = exchange("call00001")
    task = (USER, replace(call, reasoning=REASONING), result)
    remark = replace(call, content="probe_remark", reasoning=REASONING)
    call_format = recognise_calls(trial, end_markers)
    # DeepSeek R1's template opens only the first calls of a conversation.
    again = render(*task, call, result).partition(result.content)[2]
    calls = "probe_placea" in again and (not call_format or call_format.start_in(again) is not None)
    efforts = probe_efforts(trial)
    thinking = replace(trial, variables={**trial.variables, **efforts.on})
    late_system = (
        keeps(_SYSTEM, USER, ASSISTANT, _LATE_SYSTEM, NEXT_USER)
        and keeps(USER, _LATE_SYSTEM, NEXT_USER)
        and _best_role(trial, (USER,), ("system", "user")) == "system"
    )
    roles: tuple[Role, ...] = ("system", "user", "tool") if late_system else ("user", "tool")
    return Abilities(
        trial.shapes,
        system=_SYSTEM.content in render(_SYSTEM, USER),
        system_without_last_user=_SYSTEM.content in render(_SYSTEM, USER, ASSISTANT),
        late_system=late_system,
        system_after_result=_best_role(thinking, task, roles),
        no_user=keeps(_SYSTEM),
        assistant_first=keeps(ASSISTANT, USER),
        empty_assistant=keeps(USER, Message("assistant"), NEXT_USER),
        repeated_roles=keeps(USER, NEXT_USER, ASSISTANT, _NEXT_ASSISTANT) and _reopens(trial),
        tools=str(TOOL.description) in render(USER),
        calls=calls,
        results=keeps(USER, call, result)
        if calls
        else call_format is not None and keeps(USER, ASSISTANT, result),
        parallel_calls=keeps(USER, *exchange("call00001", "call00002")),
        any_call_id=bool(render(USER, *exchange("call_of-any-length"))),
        user_after_result=keeps(USER, call, result, NEXT_USER) and _closes(trial, end_markers),
        text_with_call=keeps(USER, remark, result)
        and keeps(USER, remark, result, ASSISTANT, NEXT_USER),
        call_format=call_format,
        reasoning_formats=recognise_reasoning(trial, efforts, end_markers),
        efforts=efforts,
        space_before_answer=render(USER, ASSISTANT, NEXT_USER).startswith(
            f"{render(USER)} {ASSISTANT.content}"
        ),
        sample=render(*task),
    )


def _with_shapes(trial: Trial) -> Trial:
    """With messages and tools in the shapes that the template expects."""
    if not trial.keeps(USER) and trial.shaped(content_as_parts=True).keeps(USER):
        trial = trial.shaped(content_as_parts=True)
    if not replace(trial, tools=()).render(USER):
        trial = trial.shaped(tools_never_none=True)
    if trial.tools and not replace(trial, tools=_BARE_TOOLS).render(USER):
        trial = trial.shaped(tools_fully_described=True)
    if not trial.render(USER, ASSISTANT, NEXT_USER):
        trial = trial.shaped(reasoning_never_missing=True)
    with_mapping = trial.render(USER, *exchange("call00001"))
    if not with_mapping or "{'place': 'probe" in with_mapping:
        trial = trial.shaped(arguments_as_text=True)
    return trial.shaped(image_placeholder=_image_placeholder(trial))


def _image_placeholder(trial: Trial) -> str | None:
    """What a second image part adds, if each part is printed alike."""
    one, two = (
        trial.shaped(image_placeholder="").render(Message("user", f"probe_a.{marks}probe_b"))
        for marks in (mark(0), mark(0) + mark(1))
    )
    start = len(os.path.commonprefix([one, two]))  # noqa: RUF071
    added = two[start : start + len(two) - len(one)].strip()
    prints_the_list = re.search(r"""['"]image['"]}""", one)
    is_alike = (one.count(added), two.count(added)) == (1, 2)
    keeps_text = WORD.findall(one) == ["probe_a", "probe_b"]
    return added if is_alike and keeps_text and not prints_the_list else None


def _reply_opening(trial: Trial) -> str:
    """The marker that gives the model its turn: the first of that turn, or the user's last."""
    prompt = trial.render(USER)
    own = TAG.findall(prompt.removeprefix(trial.history(USER)))[:1]
    return "".join(own or TAG.findall(prompt.rpartition(USER.content)[2])[-1:])


def _reopens(trial: Trial) -> bool:
    """Whether a second answer in a row gets a turn. Gemma 4 prints it outside of any."""
    text = trial.render(USER, ASSISTANT, _NEXT_ASSISTANT, NEXT_USER)
    between = text.partition(ASSISTANT.content)[2].partition(_NEXT_ASSISTANT.content)[0]
    return not between.strip() or _reply_opening(trial) in between


def _closes(trial: Trial, end_markers: Collection[str]) -> bool:
    """Whether the model's turn ends before a user speaks after a result. Gemma 4's stays open."""
    call, result = exchange("call00001")
    after = trial.render(USER, call, result, NEXT_USER).partition("probe_placea")[2]
    resumed = trial.render(USER, call, result).partition(result.content)[2]
    between = after.partition(NEXT_USER.content)[0]
    return _reply_opening(trial) in resumed or any(end in between for end in end_markers)


def _best_role(trial: Trial, earlier: Sequence[Message], roles: Sequence[Role]) -> Role:
    """The first of `roles` in which a late system message does the least harm."""
    before = trial.render(*earlier)
    start = "".join(before.partition(earlier[-1].content)[:2])
    opening = _reply_opening(trial)
    if "tool" in roles and opening not in before.removeprefix(start):
        return "tool"  # the result lies within the model's turn, which a message would leave open
    text, description = _LATE_SYSTEM.content, str(TOOL.description)

    def merits(role: Role) -> tuple[bool, ...]:
        if role == "tool":
            return (earlier[-1].content in before, True, True, True)
        after = trial.render(*earlier, Message(role, text))
        return (
            text in after.partition(earlier[-1].content)[2],
            opening in after.partition(text)[2],
            after.count(description) == before.count(description),
            after.startswith(start),  # or else reasoning is dropped, and the cache is lost
        )

    return max(roles, key=merits)
