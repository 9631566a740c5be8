"""Arguments as nested elements: `<NAME>VALUE</NAME>`, and `<item>` for each item of an array."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ingle.chat.formats.arguments.nested import NestedRules
from ingle.chat.formats.arguments.notation import JSON_WORDS, Syntax, read_string, to_json
from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import ANY, Lark, literal
from ingle.chat.schemas.proofs import Schema
from ingle.chat.schemas.shapes import Parameters, Shape

_SCALAR_BEGINNINGS = (*"-0123456789", *JSON_WORDS, *JSON_WORDS.values())


@dataclass(frozen=True, slots=True)
class Elements:
    """Only the schema tells the type of a value that has no elements within."""

    opener: str
    closer: str
    """What stands before the name in each of an element's two tags."""

    @property
    def markup(self) -> tuple[str, ...]:
        return (self.opener, self.closer)

    @property
    def syntax(self) -> Syntax:
        return Syntax(self.opener, ">", "", _is_readable, ending=_closing_name, order=None)

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        members = _ElementRules(self, lark, parameters).members
        return members.of_any(parameters.shapes(parameters.root))

    def read(self, cursor: Cursor, parameters: Parameters, emit: Emit) -> Reading[None]:
        # Each element that is open: the shapes that it may have, and how many it holds so far.
        open_ones = [(parameters.expand(parameters.root), 0)]
        emit("{")
        while open_ones:
            shapes, count = open_ones.pop()
            is_array = shapes[0].type == "array"
            if (yield from cursor.peek((self.opener, self.closer))) != self.opener:
                yield from self._skip_closing(cursor) if open_ones else cursor.more()
                emit("]" if is_array else "}")
                continue
            open_ones.append((shapes, count + 1))
            yield from cursor.expect((self.opener,))
            name = yield from cursor.word((">",))
            yield from cursor.expect((">",))
            emit((", " if count else "") + ("" if is_array else f"{to_json(name)}: "))
            nodes = [shape.item(count) if is_array else shape.member(name) for shape in shapes]
            if inner := (yield from self._read_value(cursor, parameters, nodes, emit)):
                open_ones.append((inner, 0))

    def write(self, arguments: Any) -> str:
        if isinstance(arguments, Mapping):
            named = list(arguments.items())
        elif isinstance(arguments, list):
            named = [("item", item) for item in arguments]
        else:
            return arguments if isinstance(arguments, str) else to_json(arguments)
        return "".join(
            f"{self.opener}{n}>{self.write(value)}{self.closer}{n}>" for n, value in named
        )

    def _read_value(
        self, cursor: Cursor, parameters: Parameters, nodes: list[Schema], emit: Emit
    ) -> Reading[list[Shape]]:
        """Reads it whole, unless it has elements within. Then it gives the shapes that may."""
        shapes = {repr(one): one for node in nodes for one in parameters.expand(node)}.values()
        types, item = {shape.type for shape in shapes}, f"{self.opener}item>"
        ahead = yield from cursor.peek((item, self.opener, self.closer, *_SCALAR_BEGINNINGS))
        if ahead in (item, self.opener):
            kind = "array" if ahead == item and "array" in types else "object"
            emit("[" if kind == "array" else "{")
            return [shape for shape in shapes if shape.type == kind]
        if ahead is None or types == {"string"}:
            yield from read_string(cursor, (self.closer,), emit)
        else:
            text = yield from cursor.word((self.closer,))
            readings = [JSON_WORDS.get(text, text), to_json(text)] if text else ['""', "[]", "{}"]
            fitting = (one for one in readings if parameters.accepts({"anyOf": nodes}, one))
            emit(next(fitting, to_json(text)))
        yield from self._skip_closing(cursor)
        return []

    def _skip_closing(self, cursor: Cursor) -> Reading[None]:
        yield from cursor.expect((self.closer,))
        yield from cursor.through((">",), lambda _: None)


class _ElementRules(NestedRules[Elements]):
    """The rule for a value takes in the start of its closing tag, which tells where it ends."""

    def scalar(self, shape: Shape) -> str:
        opener, closer = self.notation.opener, self.notation.closer
        if shape.type == "string":
            text = self.raw_string(shape, closer)
            return self.lark.terminal(f"{text} & ~({literal(opener)} /[^\\/]/ {ANY})")
        if shape.type in ("boolean", "null"):
            return self.lark.terminal(self.words(shape, closer))
        return f"{super().scalar(shape)} {literal(closer)}"

    def array(self, shape: Shape) -> str:
        opening = literal(f"{self.notation.opener}item>")
        items = self.items(shape, lambda value: f'{opening} {value} "item>"')
        return f"{items} {literal(self.notation.closer)}"

    def object(self, members: str) -> str:
        return f"{members} {literal(self.notation.closer)}"


def _closing_name(lark: Lark, name: str) -> str:
    return lark.terminal(f'{name} ">"')


def _is_readable(name: str) -> bool:
    return ">" not in name and not name.startswith("/")
