"""Arguments as one element each: strings as they are, and other values as JSON."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ingle.chat.formats.arguments.members import Members
from ingle.chat.formats.arguments.nested import NestedRules
from ingle.chat.formats.arguments.notation import (
    JSON_WORDS,
    Syntax,
    closers,
    ends_at,
    read_string,
    to_json,
)
from ingle.chat.formats.arguments.plain_json import Json, copy_json
from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import Lark, either, literal
from ingle.chat.schemas.proofs import Schema
from ingle.chat.schemas.shapes import Parameters, Shape, type_of

_BEGINNINGS = {
    "object": ("{",),
    "array": ("[",),
    "number": tuple("-0123456789"),
    "integer": tuple("-0123456789"),
    "boolean": ("true", "false", "True", "False"),
    "null": ("null", "None"),
}


@dataclass(frozen=True, slots=True)
class Tagged:
    """Each argument is `before` NAME `after` VALUE `closer`."""

    before: str
    after: str
    closer: str
    flag: Callable[[str], str] = lambda kind: ""
    """What precedes a value of each JSON type, in a format that tells them apart."""

    @property
    def markup(self) -> tuple[str, ...]:
        return (self.before, self.after, self.closer)

    @property
    def syntax(self) -> Syntax:
        return Syntax(self.before, self.after, "", partial(ends_at, closer=self.after), order=None)

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        shapes = parameters.shapes(parameters.root)
        for shape in shapes if len(shapes) > 1 else ():
            for name in shape.names:
                self._check_readable(parameters, shape.member(name), name)
        value = partial(self._value_rule, NestedRules(Json(), lark, parameters))
        return Members(lark, parameters, self.syntax, value).of_any(shapes)

    def read(self, cursor: Cursor, parameters: Parameters, emit: Emit) -> Reading[None]:
        separator = ""
        emit("{")
        while (yield from cursor.skip((self.before,))):
            name = yield from cursor.word((self.after,))
            yield from cursor.expect((self.after,))
            emit(f"{separator}{to_json(name)}: ")
            yield from self._read_value(cursor, parameters, parameters.argument(name), emit)
            separator = ", "
        yield from cursor.more()
        emit("}")

    def write(self, arguments: Mapping[str, Any]) -> str:
        def value(item: Any) -> str:
            return self.flag(type_of(item)) + (item if isinstance(item, str) else to_json(item))

        return "".join(
            f"{self.before}{name}{self.after}{value(item)}{self.closer}"
            for name, item in arguments.items()
        )

    def _value_rule(self, rules: NestedRules[Json], node: Schema) -> str:
        by_type: dict[str, list[Shape]] = {}
        for shape in rules.parameters.shapes(node):
            by_type.setdefault(shape.type, []).append(shape)
        return either(
            f"{literal(self.flag(kind))} {self._typed_rule(rules, shapes)}"
            for kind, shapes in by_type.items()
        )

    def _typed_rule(self, rules: NestedRules[Json], shapes: list[Shape]) -> str:
        if shapes[0].type == "string":
            return either(rules.raw_string(shape, self.closer) for shape in shapes)
        if shapes[0].type in ("boolean", "null"):
            return rules.lark.terminal(either(rules.words(shape, self.closer) for shape in shapes))
        return f"{rules.any_of(shapes)} {literal(self.closer)}"

    def _check_readable(self, parameters: Parameters, node: Schema, name: str) -> None:
        """`5` is read as a number if any alternative of the whole object allows that."""
        own, overall = parameters.types(node), parameters.types(parameters.argument(name))
        if "string" in own and own != overall and not self.flag("string"):
            parameters.is_whole = False

    def _read_value(
        self, cursor: Cursor, parameters: Parameters, node: Schema, emit: Emit
    ) -> Reading[None]:
        types, endings = parameters.types(node), closers(self.closer)
        flag = yield from cursor.expect({self.flag(name) for name in types})
        types = {name for name in types if self.flag(name) == flag}
        beginnings = [text for name in types - {"string"} for text in _BEGINNINGS[name]]
        beginning = yield from cursor.peek(beginnings)
        if beginning is None:
            yield from read_string(cursor, endings, emit)
        elif beginning in ("{", "[") and "string" not in types:
            yield from copy_json(cursor, emit)
        else:
            text = yield from cursor.word(endings)
            value = JSON_WORDS.get(text, text)
            is_value = "string" not in types or parameters.accepts(node, value)
            emit(value if is_value else to_json(text))
        yield from cursor.expect(endings)
