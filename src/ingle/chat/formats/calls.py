"""A format of tool calls: one description, from which come its grammar, parser and writer."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ingle.chat.formats.arguments.notation import Notation
from ingle.chat.formats.arguments.plain_json import Json
from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import Lark, either, literal
from ingle.chat.schemas.shapes import Parameters

_ID = "$id"
_NAME = "$name"
_CALL = re.compile(r"(?s)(.*?)\$name(.*)\$arguments(.*)")
TAG = re.compile(r"<[^<>]*>?|\[/?[A-Z_]+\]")


@dataclass(frozen=True)
class CallFormat:
    """A model writes `begin`, then each call with `between` in between, then `end`."""

    name: str
    call: str
    """One call, with `$name` once or twice, `$arguments`, and `$id` where there is an id."""
    begin: str = ""
    between: str | None = ""
    """None if a turn can hold only one call."""
    end: str = ""
    arguments: Notation = field(default_factory=Json)
    variants: tuple[str, ...] = ()
    """Other spellings of `call` that these models write."""
    id_pattern: str = "[0-9]{1,4}"
    stands_alone: bool = False
    """Whether calls are the whole reply, so that the same text later in an answer is no call."""
    preamble: tuple[str, str] | None = None
    """What goes around text before the calls, if they stand alone and it can have a message."""
    trigger: str | None = None
    """The beginning that commits a reply to calls, if its first tag does not. May hold `$name`."""
    handover: str = ""
    """What the model writes after its calls to ask for the results."""
    sign: str | None = None
    """Text that tells a template of this format, if the template does not print calls."""

    def __post_init__(self) -> None:
        if not all(map(_CALL.fullmatch, self.spellings)):
            raise ValueError(f"A call in the {self.name} format needs $name, and then $arguments.")
        if not all(self.openings.values()):
            raise ValueError(f"The {self.name} format needs some text that begins a call.")

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.call, *self.variants)

    @cached_property
    def _parts(self) -> tuple[tuple[str, ...], ...]:
        """The spellings of the text before the name, before the arguments, and after them."""
        split = [_split(spelling) for spelling in self.spellings]
        return tuple(tuple(dict.fromkeys(spellings)) for spellings in zip(*split, strict=True))

    @cached_property
    def openings(self) -> dict[str, str]:
        """Each text before the first name, and its trigger: the part that commits to a call."""
        openings = [self.begin + head for head in self._parts[0]]
        return {opening: self.trigger or self._trigger(opening) for opening in openings}

    def _trigger(self, opening: str) -> str:
        fixed = opening.partition(_ID)[0]
        tag = None if self.stands_alone else TAG.search(fixed)
        return fixed[: tag.end()] if tag else fixed

    def start_in(self, text: str) -> int | None:
        """The last place in `text` at which calls begin."""
        triggers = (trigger.partition(_NAME)[0] for trigger in self.openings.values())
        return max((text.rindex(trigger) for trigger in triggers if trigger in text), default=None)

    @property
    def around_text(self) -> tuple[str, str] | None:
        """What goes around text that comes before calls. None if a turn cannot have both."""
        return self.preamble if self.stands_alone else ("", "")

    @property
    def closing_tags(self) -> list[str]:
        """The tags after a call's arguments that mean nothing in an answer."""
        return TAG.findall(self._parts[2][0] + self.end)[-1:]

    @property
    def markup(self) -> tuple[str, ...]:
        own = (self.begin, *self.spellings, self.between or "", self.end, self.handover)
        return (*own, *self.arguments.markup)

    def write(
        self,
        calls: Sequence[tuple[str, Mapping[str, Any]]],
        spelling: str | None = None,
        call_id: str | None = None,
    ) -> str:
        """Each (name, arguments) as the model would write it."""
        written = []
        for index, (name, arguments) in enumerate(calls):
            filled = (spelling or self.call).replace(_ID, call_id or str(index))
            head, middle, tail = _split(filled)
            middle = middle.replace(_NAME, name)
            written.append(head + name + middle + self.arguments.write(arguments) + tail)
        between = "\n" if self.between is None else self.between
        return self.begin + between.join(written) + self.end

    def rule(
        self, lark: Lark, calls: Mapping[str, str], before: str, opening: str, many: bool
    ) -> str:
        """The grammar of `before`, and of calls from `opening` on. `calls` has rules by tool."""
        heads, middles, tails = self._parts
        named = {name: [middle.replace(_NAME, name) for middle in middles] for name in calls}
        call = lark.rule(
            either(f"{literal(n)} {self._terminal(lark, named[n])} {calls[n]}" for n in calls)
        )

        def begun(trigger: str, texts: Iterable[str]) -> str:
            rest = self._terminal(lark, [text.removeprefix(trigger) for text in texts])
            return f"{lark.lazy(f'{before} {literal(trigger)}')} {rest}"

        if _NAME in (trigger := self.openings[opening]):
            first = either(
                f"{begun(trigger.replace(_NAME, name), [opening + name + m for m in named[name]])} "
                + rule
                for name, rule in calls.items()
            )
        else:
            first = f"{begun(trigger, [opening])} {call}"
        if not many or self.between is None:
            return f"{first} {self._terminal(lark, [tail + self.end for tail in tails])}"
        further = [tail + gap + head for tail in tails for gap in self._gaps for head in heads]
        # If the model may not go on as it likes, its only other choice is one more call.
        last = [tail + self.end + rest for tail in tails for rest in ("", "\n", self.handover)]
        return f"{first} ({self._terminal(lark, further)} {call})* {self._terminal(lark, last)}"

    def read(
        self,
        cursor: Cursor,
        tools: Mapping[str, Callable[[], Parameters]],
        begin_call: Emit,
        emit_arguments: Emit,
    ) -> Reading[None]:
        """Read from an opening on. The grammar has seen to it that the text is well formed."""
        heads, middles, tails = self._parts
        # A name counts only with what follows it, since it may be the beginning of another.
        named = {
            name + middle.partition(_ID)[0].replace(_NAME, name): (name, middle)
            for name in tools
            for middle in middles
        }
        expected: Iterable[str] = self.openings
        while (yield from _skip_phrase(cursor, expected)):
            name, middle = named[(yield from cursor.expect(named))]
            yield from _skip_id(cursor, middle.replace(_NAME, name))
            begin_call(name)
            yield from self.arguments.read(cursor, tools[name](), emit_arguments)
            yield from _skip_phrase(cursor, tails)
            expected = [gap + head for gap in self._gaps for head in heads]

    @property
    def _gaps(self) -> tuple[str, ...]:
        if self.between is None:
            return ()
        return (self.between,) if self.between.strip() or self.end else ("", "\n", "\n\n")

    def _terminal(self, lark: Lark, phrases: Iterable[str]) -> str:
        hole = f" /{self.id_pattern}/ "
        return lark.terminal(either(hole.join(map(literal, p.split(_ID))) for p in phrases))


def _split(spelling: str) -> tuple[str, ...]:
    found = _CALL.fullmatch(spelling)
    assert found
    return found.groups()


def _skip_phrase(cursor: Cursor, phrases: Iterable[str]) -> Reading[bool]:
    """Pass over whichever of `phrases` comes next, if one does."""
    by_start = {phrase.partition(_ID)[0]: phrase for phrase in phrases}
    start = yield from cursor.skip(by_start)
    if start is not None:
        yield from _skip_id(cursor, by_start[start])
    return start is not None


def _skip_id(cursor: Cursor, phrase: str) -> Reading[None]:
    """Pass over a phrase from its id on. Ingle gives out its own ids, which never repeat."""
    if _ID in phrase:
        yield from cursor.through((phrase.partition(_ID)[2],), lambda _: None)
