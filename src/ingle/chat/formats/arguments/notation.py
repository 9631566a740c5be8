"""What a notation must do, and the pieces of grammar that several of them share."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import ANY, EMPTY, Lark, either, ending_with, literal, one_of, regex
from ingle.chat.schemas.proofs import Schema
from ingle.chat.schemas.reduce import Unenforceable
from ingle.chat.schemas.shapes import Parameters, Shape

# Templates print these values as Python does, so models write both.
JSON_WORDS = {"True": "true", "False": "false", "None": "null"}
_MOST_IN_ANY_ORDER = 64
_LONGEST_COUNTED = 256  # beyond it, counting while watching for a closer exhausts the lexer
UNDECLARED_NAME = "/[A-Za-z0-9_$@][A-Za-z0-9_.$@ -]{0,127}/"


class Notation(Protocol):
    @property
    def markup(self) -> tuple[str, ...]:
        """Its fixed texts, in which a vocabulary may have tokens of its own."""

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
    conditions = [_search(pattern) for pattern in shape.all("pattern")]
    shortest = max(_lengths(parameters, shape, "minLength"), default=0)
    longest = _lengths(parameters, shape, "maxLength")
    if shortest or longest:
        conditions.append(f"/(?s:.{{{shortest},{min(longest, default='')}}})/")
    body = f"({' & '.join(conditions or [ANY])})"
    if tag != closer:
        line_break = literal("\n")
        body = either([f"{body} {line_break}", f"({body} & ~({ANY} {line_break}))"])
    return lark.terminal(ending_with(tag, body))


def _lengths(parameters: Parameters, shape: Shape, keyword: str) -> list[int]:
    lengths = [length for length in shape.all(keyword) if length <= _LONGEST_COUNTED]
    if len(lengths) < len(shape.all(keyword)):
        parameters.cannot_enforce(keyword)
    return lengths


def members(
    lark: Lark,
    parameters: Parameters,
    shape: Shape,
    before: str,
    after: str,
    value: Callable[[Schema], str],
    is_readable: Callable[[str], bool],
) -> tuple[dict[str, tuple[str, bool]], str | None]:
    """An object's properties, each written as `before` NAME `after` VALUE.

    Gives (rule, required) for each declared name, and the rule for any other if one may occur.
    """
    for keyword in ("patternProperties", "minProperties", "maxProperties"):
        if any(keyword != "minProperties" or limit for limit in shape.all(keyword)):
            parameters.cannot_enforce(keyword)
    declared = {}
    for name in shape.names:
        if not is_readable(name):
            if name in shape.required:
                raise Unenforceable("required", f"this model cannot write the name {name!r}")
            parameters.cannot_enforce("properties")
        elif parameters.shapes(shape.member(name)):
            rule = lark.rule(f"{literal(before + name + after)} {value(shape.member(name))}")
            declared[name] = (rule, name in shape.required)
    if not parameters.shapes(shape.member(None)):
        return declared, None
    name = UNDECLARED_NAME + (f" & ~{one_of(shape.names)}" if shape.names else "")
    key = lark.terminal(f"{literal(before)} ({name}) {literal(after)}")
    return declared, lark.rule(f"{key} {value(shape.member(None))}")


def separated(
    lark: Lark, declared: list[tuple[str, bool]], other: str | None, separator: str
) -> str:
    others = [(lark.rule(f"{other} ({literal(separator)} {other})*"), False)] if other else []
    return lark.in_order(declared + others, separator)


def in_any_order(lark: Lark, declared: list[tuple[str, bool]], other: str | None) -> str:
    """For members between tags, which models write in the order that they think of them."""
    if len(declared) <= _MOST_IN_ANY_ORDER:
        sequence = lark.any_order(declared)
    else:
        sequence = " ".join(rule if required else f"{rule}?" for rule, required in declared)
    return f"{sequence} {f'{other}*' if other else EMPTY}"


def _search(pattern: str) -> str:
    """A schema's pattern may match anywhere in the string, unless it is anchored."""
    before = "" if "^" in pattern.replace("[^", "") else ANY
    after = "" if "$" in pattern else ANY
    return f"({before} {regex(pattern)} {after})"
