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
_FIELD = re.compile(r"\$name|\$arguments")
_TAG = re.compile(r"<[^<>]*>?|\[[A-Z_]+\]")


@dataclass(frozen=True)
class CallFormat:
    """A model writes `begin`, then each call with `between` in between, then `end`."""

    name: str
    call: str
    """One call, with `$name` and `$arguments`, and `$id` where the model writes an id."""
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
    handover: str = ""
    """What the model writes after its calls to ask for the results."""
    sign: str | None = None
    """Text that tells a template of this format, if the template does not print calls."""

    def __post_init__(self) -> None:
        if any(_FIELD.findall(spelling) != ["$name", "$arguments"] for spelling in self.spellings):
            raise ValueError(f"A call in the {self.name} format needs $name, and then $arguments.")
        if not all(self.openings.values()):
            raise ValueError(f"The {self.name} format needs some text that begins a call.")

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.call, *self.variants)

    @cached_property
    def _parts(self) -> tuple[tuple[str, ...], ...]:
        """The spellings of the text before the name, before the arguments, and after them."""
        split = [_FIELD.split(spelling) for spelling in self.spellings]
        return tuple(tuple(dict.fromkeys(spellings)) for spellings in zip(*split, strict=True))

    @cached_property
    def openings(self) -> dict[str, str]:
        """Each text before the first name, and its trigger: the part that commits to a call."""
        openings = [self.begin + head for head in self._parts[0]]
        tags = {opening: [] if self.stands_alone else _TAG.findall(opening) for opening in openings}
        return {opening: next(iter(tags[opening]), opening.split(_ID)[0]) for opening in openings}

    @property
    def closing_tags(self) -> list[str]:
        """The tags after a call's arguments that mean nothing in an answer."""
        return _TAG.findall(self._parts[2][0] + self.end)[-1:]

    @property
    def markup(self) -> tuple[str, ...]:
        return (self.begin, *self.spellings, self.end, self.handover, *self.arguments.markup)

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
            head, middle, tail = _FIELD.split(filled)
            written.append(head + name + middle + self.arguments.write(arguments) + tail)
        between = "\n" if self.between is None else self.between
        return self.begin + between.join(written) + self.end

    def rule(self, lark: Lark, calls: Mapping[str, str], opening: str, many: bool) -> str:
        """The grammar from the end of an opening's trigger on. `calls` has rules by tool."""
        heads, middles, tails = self._parts
        middle = self._terminal(lark, middles)
        call = lark.rule(either(f"{literal(name)} {middle} {rule}" for name, rule in calls.items()))
        first = self._terminal(lark, [opening.removeprefix(self.openings[opening])])
        if not many or self.between is None:
            return f"{first} {call} {self._terminal(lark, [tail + self.end for tail in tails])}"
        further = [tail + gap + head for tail in tails for gap in self._gaps for head in heads]
        # If the model may not go on as it likes, its only other choice is one more call.
        last = [tail + self.end + rest for tail in tails for rest in ("", "\n", self.handover)]
        return (
            f"{first} {call} ({self._terminal(lark, further)} {call})* {self._terminal(lark, last)}"
        )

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
            name + middle.partition(_ID)[0]: (name, middle) for name in tools for middle in middles
        }
        expected: Iterable[str] = self.openings
        while (yield from _skip_phrase(cursor, expected)):
            name, middle = named[(yield from cursor.expect(named))]
            yield from _skip_id(cursor, middle)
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
