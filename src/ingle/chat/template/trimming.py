"""Chooses which old turns go when a conversation outgrows the context.

Cuts lie on a grid that is measured from the start of the conversation. A conversation that grows
is therefore cut at the same place for many turns, and its prompt keeps hitting the cache.
"""

import bisect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from ingle.chat.media.images import MARK, Album
from ingle.types import Chat, Message

Encode: TypeAlias = Callable[[str], Sequence[int]]

SYSTEM_ROLES = ("system", "developer")

_STEPS_PER_CONTEXT = 3
_TOKENS_AROUND_MESSAGE = 5
_SAMPLE_CHARACTERS = 128


def trim(
    chat: Chat, album: Album, encode: Encode, context: int, fits: Callable[[Chat], bool]
) -> Chat:
    """The longest cut-down conversation that `fits`, or else the shortest that is allowed."""

    def cut(start: int) -> Chat:
        staying = (message for message in chat.messages[:start] if message.role in SYSTEM_ROLES)
        return replace(chat, messages=(*staying, *chat.messages[start:]))

    cuts = _grid(chat, album, encode, context)
    if not cuts:
        return chat
    first_fit = bisect.bisect_left(cuts, True, hi=len(cuts) - 1, key=lambda at: fits(cut(at)))
    return cut(cuts[first_fit])


def _grid(chat: Chat, album: Album, encode: Encode, context: int) -> list[int]:
    """The first turn after each step's worth of tokens, and the last turn."""

    # Estimates only space the grid. Whether a cut fits is decided by exact count.
    def estimate(text: str) -> int:
        text = MARK.sub("", text)
        sample = text[:_SAMPLE_CHARACTERS]
        return len(encode(sample)) * len(text) // len(sample) if text else 0

    def weight(message: Message) -> int:
        texts = (message.content, *(call.arguments for call in message.tool_calls))
        return _TOKENS_AROUND_MESSAGE + sum(map(estimate, texts)) + album.cells(message.content)

    opening = itertools.takewhile(lambda message: message.role in SYSTEM_ROLES, chat.messages)
    fixed = sum(map(weight, opening)) + sum(estimate(repr(tool)) for tool in chat.tools)
    step = max((context - fixed) // _STEPS_PER_CONTEXT, 1)

    weights = (0 if m.role in SYSTEM_ROLES else weight(m) for m in chat.messages)
    dropped = [0, *itertools.accumulate(weights)]
    starts = _turn_starts(chat.messages)
    cuts, reached = [], 0
    for start in starts:
        if dropped[start] // step > reached or start == starts[-1]:
            cuts.append(start)
            reached = dropped[start] // step
    return cuts


def _turn_starts(messages: Sequence[Message]) -> list[int]:
    """The places of the user's messages, but for those between a call and its result."""
    starts = []
    result_follows = False
    for place, message in reversed(list(enumerate(messages))):
        if message.role in ("tool", "assistant"):
            result_follows = message.role == "tool"
        elif message.role == "user" and not result_follows:
            starts.append(place)
    return starts[::-1]
