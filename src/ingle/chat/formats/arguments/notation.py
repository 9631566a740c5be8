"""What a notation must do, and the pieces of grammar that several of them share."""

import json
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import ANY, Lark, either, one_of, regex
from ingle.chat.schemas.patterns import alternatives, anchors
from ingle.chat.schemas.shapes import Parameters, Shape

# Templates print these values as Python does, so models write both.
JSON_WORDS = {"True": "true", "False": "false", "None": "null"}
_FLAGS = re.compile(r"\(\?[a-zA-Z-]+\)")
_LONGEST_COUNTED = 256  # beyond it, counting while watching for a closer exhausts the lexer
# Any but the marks with which some notation ends a name or an object.
_BARE_NAME = r'/[^\x00-\x20<>:="{}\[\](),\/][^\x00-\x1f<>:="{}\[\](),]{0,127}/'


@dataclass(frozen=True, slots=True)
class Syntax:
    """A member is `before` NAME `after` VALUE."""

    before: str
    after: str
    separator: str = ""
    is_readable: Callable[[str], bool] = lambda name: True
    spell: Callable[[str], str] = str
    any_name: str = _BARE_NAME
    ending: Callable[[Lark, str], str] = lambda lark, name: ""
    """The grammar of what follows the value, from that of the name."""
    order: Callable[[str], str] | None = lambda name: ""
    """The key by which models sort the names of a record. None if they keep to no order."""


class Notation(Hashable, Protocol):
    @property
    def markup(self) -> tuple[str, ...]:
        """Its fixed texts, in which a vocabulary may have tokens of its own."""

    @property
    def syntax(self) -> Syntax: ...

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        """The grammar of valid arguments. Raises `Unenforceable`."""

    def read(self, cursor: Cursor, parameters: Parameters, emit: Emit) -> Reading[None]:
        """Pass on, as JSON, arguments that `rule` accepts."""

    def write(self, arguments: Mapping[str, Any]) -> str: ...


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def read_string(cursor: Cursor, endings: tuple[str, ...], emit: Emit) -> Reading[None]:
    """Passes the raw text before one of `endings` on as a JSON string."""
    emit('"')
    yield from cursor.until(endings, lambda text: emit(to_json(text)[1:-1]))
    emit('"')


def ends_at(text: str, closer: str) -> bool:
    """Whether a parser that looks for `closer` would read all of `text`."""
    return (text + closer).index(closer) == len(text)


def closers(closer: str) -> tuple[str, ...]:
    """Models sometimes leave out the line break before a closing tag."""
    return tuple(dict.fromkeys((closer, closer.removeprefix("\n"))))


def string_conditions(parameters: Parameters, shape: Shape) -> str:
    """The expression for the text of a string, without quotes or escapes."""
    if (constants := parameters.constants(shape)) is not None:
        return one_of(constants)
    conditions = [search(pattern) for pattern in shape.all("pattern")]
    shortest, longest = shape.limits("Length")
    parameters.is_whole &= max(shortest, longest or 0) <= _LONGEST_COUNTED
    shortest = min(shortest, _LONGEST_COUNTED)
    most = "" if longest is None or longest > _LONGEST_COUNTED else longest
    if shortest or most != "":
        conditions.append(f"/(?s:.{{{shortest},{most}}})/")
    return f"({' & '.join(conditions or [ANY])})"


def search(pattern: str) -> str:
    """A schema's pattern may match anywhere in the string, unless it is anchored."""
    options = []
    # A flag such as `(?i)` reaches across the alternatives.
    for option in [pattern] if _FLAGS.search(pattern) else alternatives(pattern):
        before, after = ("" if is_anchored else ANY for is_anchored in anchors(option))
        options.append(f"{before} {regex(option) if option else ''} {after}")
    return either(options)
