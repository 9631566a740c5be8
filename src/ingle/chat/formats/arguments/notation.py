"""What a notation must do, and the pieces of grammar that several of them share."""

import json
import re
from collections.abc import Hashable, Mapping
from typing import Any, Protocol

from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import ANY, Lark, either, ending_with, literal, one_of, regex
from ingle.chat.schemas.patterns import alternatives, anchors
from ingle.chat.schemas.proofs import Unenforceable
from ingle.chat.schemas.shapes import Parameters, Shape

# Templates print these values as Python does, so models write both.
JSON_WORDS = {"True": "true", "False": "false", "None": "null"}
_FLAGS = re.compile(r"\(\?[a-zA-Z-]+\)")
_LONGEST_COUNTED = 256  # beyond it, counting while watching for a closer exhausts the lexer


class Notation(Hashable, Protocol):
    @property
    def markup(self) -> tuple[str, ...]:
        """Its fixed texts, in which a vocabulary may have tokens of its own."""

    @property
    def around_name(self) -> tuple[str, str]:
        """What stands before and after the name of any member but an object's first."""

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        """The grammar of valid arguments. Raises `Unenforceable`."""

    def read(self, cursor: Cursor, parameters: Parameters, emit: Emit) -> Reading[None]:
        """Pass on, as JSON, arguments that `rule` accepts."""

    def write(self, arguments: Mapping[str, Any]) -> str: ...


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def escaping(emit: Emit) -> Emit:
    """Passes raw text on as the inside of a JSON string."""
    return lambda text: emit(to_json(text)[1:-1])


def ends_at(text: str, closer: str) -> bool:
    """Whether a parser that looks for `closer` would read all of `text`."""
    return (text + closer).index(closer) == len(text)


def words(parameters: Parameters, shape: Shape) -> list[str]:
    """The spellings of a boolean or null shape."""
    return [word for v in parameters.constants(shape) or () for word in (to_json(v), str(v))]


def closers(closer: str) -> tuple[str, ...]:
    """Models sometimes leave out the line break before a closing tag."""
    return tuple(dict.fromkeys((closer, closer.removeprefix("\n"))))


def raw_string(lark: Lark, parameters: Parameters, shape: Shape, closer: str) -> str:
    """A string that is written as it is, and its closer."""
    tag = closers(closer)[-1]
    if (constants := parameters.constants(shape)) is not None:
        if any(not ends_at(text, tag) for text in constants):
            raise Unenforceable("enum", f"a value holds {tag!r}, which would end it")
        return lark.terminal(one_of(text + closer for text in constants))
    body = string_conditions(parameters, shape)
    if tag != closer:
        line_break = literal("\n")
        body = either([f"{body} {line_break}", f"({body} & ~({ANY} {line_break}))"])
    return lark.terminal(ending_with(tag, body))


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
