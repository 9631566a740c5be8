"""Tells a model's formats from its chat template: by the table, or else by learning them."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from ingle.chat.formats import learning
from ingle.chat.formats.calls import TAG, CallFormat
from ingle.chat.formats.learning import FIRST, IDS, NAME, SECOND
from ingle.chat.formats.reasoning import ReasoningFormat, between_tags
from ingle.chat.formats.table import CALL_FORMATS, REASONING_FORMATS
from ingle.chat.template.efforts import Efforts
from ingle.chat.template.trial import ASSISTANT, NEXT_USER, REASONING, USER, Trial, exchange
from ingle.types import Message, ToolCall

_REASONING_TAG = re.compile(r"</((?:[\w|-]+[:|_])?(?:think|thinking|thought|reasoning))>")
_OPEN_REASONING = re.compile(r"<([\w:|-]*(?:think|thought|reason)[\w:|-]*)>\s*\Z")


def recognise_calls(trial: Trial, end_markers: Collection[str]) -> CallFormat | None:
    """The format that the template prints, or else the one that it teaches."""
    rendered = trial.render(USER, *exchange("call00001"))
    call = ("find", {"place": "probe_placea"})

    def listed(loosely: bool) -> Iterator[CallFormat]:
        return (one for one in CALL_FORMATS if learning.prints(rendered, one, [call], loosely))

    source = trial.template.source
    hinted = (known for known in CALL_FORMATS if known.sign and known.sign in source)
    return (
        next(listed(False), None)
        or next(listed(True), None)
        or next(hinted, None)
        or _printed(trial, end_markers)
        or learning.from_example(trial.render(USER), replace(trial, tools=()).render(USER))
    )


def _printed(trial: Trial, end_markers: Collection[str]) -> CallFormat | None:
    answered = trial.history(USER, ASSISTANT).rpartition(USER.content)[2]
    opening, _, ending = answered.partition(ASSISTANT.content)

    def written(*arguments: dict[str, object]) -> str:
        """What the model writes for these calls: the turn, less what an answer's has too."""
        calls = (ToolCall(id, NAME, json.dumps(a)) for id, a in zip(IDS, arguments, strict=False))
        text = trial.history(USER, Message("assistant", tool_calls=tuple(calls)))
        text = text.rpartition(USER.content)[2]
        text = text.removeprefix(learning.common_start(text, opening)).removesuffix(ending)
        return _before_end(text, end_markers).strip()

    learnt = learning.from_printed(written(FIRST), written(FIRST, SECOND))
    # A marker that an answer has too cannot tell that calls begin.
    return learnt if learnt and not any(t in answered for t in learnt.openings.values()) else None


def _before_end(text: str, end_markers: Collection[str]) -> str:
    places = (text.index(end) for end in end_markers if end and end in text)
    return text[: min(places, default=None)]


def recognise_reasoning(
    trial: Trial, efforts: Efforts, end_markers: Collection[str]
) -> tuple[ReasoningFormat, ...]:
    """The usual format first, and then any other that some level of effort opens."""
    source = trial.template.source
    if listed := next((known for known in REASONING_FORMATS if known.sign in source), None):
        return (listed,)
    thinking = replace(trial, variables={**trial.variables, **efforts.variables("high")})
    prompts = [thinking.render(USER, **efforts.variables(level)) for level in efforts.levels]
    opened = (_OPEN_REASONING.search(prompt) for prompt in (thinking.render(USER), *prompts))
    names = [found[1] for found in opened if found]
    printed = _printed_reasoning(thinking, end_markers)
    if not (printed or names):
        mentioned = _REASONING_TAG.findall(source)
        names = ["think"] if "think" in mentioned else mentioned[:1]
    found = (printed, *(between_tags(f"<{name}>", f"</{name}>") for name in names))
    return tuple(dict.fromkeys(filter(None, found)))


def _printed_reasoning(trial: Trial, end_markers: Collection[str]) -> ReasoningFormat | None:
    text = trial.history(USER, replace(ASSISTANT, reasoning=REASONING))
    found = re.search(f"(?s)(.*){REASONING}(.*){ASSISTANT.content}(.*)", text)
    if not found:
        return None
    before, between, after = found.groups()
    if TAG.fullmatch(closing := between.strip()):
        opening = "".join(TAG.findall(before)[-1:])
        is_own = opening not in before.partition(USER.content)[0] or closing == f"</{opening[1:]}"
        fits = opening and is_own and before.rstrip().endswith(opening)
        return between_tags(opening, closing) if fits else None
    # The reasoning and the answer may be messages of their own.
    prompt = trial.render(USER)
    plain = trial.render(USER, ASSISTANT, NEXT_USER).partition(ASSISTANT.content)[0]
    if not (before.startswith(prompt) and plain.startswith(prompt)):
        return None
    opening, answer_opening = before.removeprefix(prompt), plain.removeprefix(prompt)
    closing = between.removesuffix(answer_opening)
    if not (TAG.search(opening) and TAG.search(closing) and between.endswith(answer_opening)):
        return None
    answer_closing = _before_end(after, end_markers)
    return ReasoningFormat(
        "learnt",
        (opening,),
        closing,
        answer_openings=(answer_opening,) if answer_opening else (),
        answer_closing="" if answer_closing == after else answer_closing,
        channels=True,
    )
