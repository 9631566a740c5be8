"""Rewrites a conversation into one that a template accepts, losing nothing that a user wrote.

Every change is local, so a conversation that grows keeps the beginning of its prompt.
"""

import hashlib
import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from ingle.chat.template.abilities import Abilities
from ingle.types import Message, Role, ToolCall

WriteCalls: TypeAlias = Callable[[Sequence[ToolCall]], str]

_NO_ANSWER = Message("assistant", "...")
"""Stands where a template insists on an answer and the conversation has none."""


def adapt(messages: Sequence[Message], can: Abilities, write: WriteCalls) -> list[Message]:
    """`write` gives the text for calls that the template would drop."""
    adapted = [replace(m, role="system") if m.role == "developer" else m for m in messages]
    if not can.repeated_roles and can.keeps_text_with_call:
        adapted = list(_merge_into_calls(adapted))
    adapted = list(_adapt_exchanges(adapted, can, write))
    opening, turns = _adapt_system(adapted, can)
    if not can.repeated_roles:
        turns = list(_merge_repeats(turns))
    return opening + list(_fill_gaps(turns, can))


def _merge_into_calls(messages: Iterable[Message]) -> Iterator[Message]:
    """Join what an assistant says to the calls that it makes next."""
    for role, group in itertools.groupby(messages, key=lambda message: message.role):
        *earlier, last = run = list(group)
        if role == "assistant" and last.tool_calls and not any(m.tool_calls for m in earlier):
            yield replace(_merged(run), tool_calls=last.tool_calls)
        else:
            yield from run


def _adapt_exchanges(
    messages: Sequence[Message], can: Abilities, write: WriteCalls
) -> Iterator[Message]:
    """Adapt each message with calls together with the results that follow it."""
    starts = [at for at, message in enumerate(messages) if at == 0 or message.role != "tool"]
    for start, end in itertools.pairwise([*starts, len(messages)]):
        first, *results = messages[start:end]
        if first.tool_calls and not can.calls:
            written = filter(None, (first.content, write(first.tool_calls)))
            yield replace(first, content="\n".join(written), tool_calls=())
            answers, strays = _pair(first.tool_calls, results)
            named = (replace(answers[at], name=first.tool_calls[at].name) for at in sorted(answers))
            results = [*named, *strays]
            yield from results if can.results else _merge_repeats(map(_as_user_text, results))
        elif first.tool_calls:
            yield from _adapt_exchange(first, results, can)
        else:
            yield from (_as_user_text(m) if m.role == "tool" else m for m in (first, *results))


def _adapt_exchange(message: Message, results: list[Message], can: Abilities) -> list[Message]:
    said = []
    if message.content and not can.keeps_text_with_call:
        said, message = [Message("assistant", message.content)], replace(message, content="")

    calls = [
        replace(call, id=_usable_id(call.id or f"call_{place}", can))
        for place, call in enumerate(message.tool_calls)
    ]
    answers, strays = _pair(message.tool_calls, results) if can.results else ({}, results)
    answers = {
        place: replace(result, name=result.name or calls[place].name, tool_call_id=calls[place].id)
        for place, result in answers.items()
    }
    if can.parallel_calls or not can.results:
        # In the order of the calls: most templates print no ids.
        exchange = [replace(message, tool_calls=tuple(calls))]
        exchange += [answers[place] for place in sorted(answers)]
    else:
        exchange = []
        for place, call in enumerate(calls):
            exchange.append(replace(Message("assistant") if place else message, tool_calls=(call,)))
            if place in answers:
                exchange.append(answers[place])
    return [*said, *exchange, *map(_as_user_text, strays)]


def _pair(
    calls: Sequence[ToolCall], results: list[Message]
) -> tuple[dict[int, Message], list[Message]]:
    """The results by the place of their call, found by id or else by order, and those left over."""
    places: dict[str | None, deque[int]] = defaultdict(deque)
    for place, call in enumerate(calls):
        places[call.id].append(place)
    answers, unmatched = {}, []
    for result in results:
        if places[result.tool_call_id]:
            answers[places[result.tool_call_id].popleft()] = result
        else:
            unmatched.append(result)
    unanswered = [place for place in range(len(calls)) if place not in answers]
    answers.update(zip(unanswered, unmatched, strict=False))
    return answers, unmatched[len(unanswered) :]


def _usable_id(call_id: str, can: Abilities) -> str:
    """Mistral's templates take only nine letters or digits."""
    if can.any_call_id or (len(call_id) == 9 and call_id.isascii() and call_id.isalnum()):
        return call_id
    return hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:9]


def _as_user_text(result: Message) -> Message:
    """In plain words, since the model has learnt no markup for it."""
    function = f"The function {result.name}" if result.name else "A function"
    return Message("user", f"{function} returned:\n{result.content}")


def _adapt_system(messages: list[Message], can: Abilities) -> tuple[list[Message], list[Message]]:
    """The opening system messages, and the turns after them."""
    opening = list(itertools.takewhile(lambda message: message.role == "system", messages))
    turns = list(_place_late_system(messages[len(opening) :], can))
    if not can.late_system:
        opening = list(_merge_repeats(opening))
    if not can.no_user and all(message.role != "user" for message in turns):
        turns.insert(0, Message("user"))
    ends_with_user = bool(turns) and turns[-1].role == "user"
    if opening and not (can.system if ends_with_user else can.system_without_last_user):
        spoken = [replace(message, role="user") for message in opening]
        return [], [*_merge_repeats(spoken + turns[:1]), *turns[1:]]
    return opening, turns


def _place_late_system(turns: list[Message], can: Abilities) -> Iterator[Message]:
    usual: Role = "system" if can.late_system else "user"
    starts = [at for at, message in enumerate(turns) if message.role != "system"]
    for start, end in itertools.pairwise([*starts, len(turns)]):
        first, *late = turns[start:end]
        role = can.system_after_result if first.role == "tool" else usual
        if late and role == "tool":
            yield replace(first, content=_join(*(m.content for m in (first, *late))))
        else:
            yield first
            yield from (replace(m, role=role) for m in late)


def _merge_repeats(messages: Iterable[Message]) -> Iterator[Message]:
    # Not into a message with calls, whose text some templates drop.
    for role, group in itertools.groupby(messages, key=lambda m: None if m.tool_calls else m.role):
        run = list(group)
        if role in (None, "tool") or len(run) == 1:
            yield from run
        else:
            yield _merged(run)


def _merged(run: Sequence[Message]) -> Message:
    return replace(
        run[0],
        content=_join(*(message.content for message in run)),
        reasoning=_join(*(message.reasoning for message in run)),
    )


def _fill_gaps(turns: list[Message], can: Abilities) -> Iterator[Message]:
    if turns and turns[0].role == "assistant" and (turns[0].tool_calls or not can.assistant_first):
        yield Message("user")
    in_exchange = answered = False
    for message in turns:
        if message.role == "user" and in_exchange and can.results and not can.user_after_result:
            yield _NO_ANSWER
        if message.tool_calls and answered and not can.repeated_roles:
            yield Message("user")
        in_exchange = message.role == "tool" or bool(message.tool_calls)
        answered = message.role == "assistant" and not in_exchange
        is_refused = answered and not message.content and not can.empty_assistant
        yield _NO_ANSWER if is_refused else message


def _join(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
