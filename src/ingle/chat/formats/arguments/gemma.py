"""Gemma's arguments: like JSON, with bare and sorted names, and strings between two markers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ingle.chat.formats.arguments.nested import NestedRules
from ingle.chat.formats.arguments.notation import JSON_WORDS, Syntax, read_string, to_json
from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import Lark, literal
from ingle.chat.schemas.shapes import Parameters, Shape


@dataclass(frozen=True, slots=True)
class Gemma:
    quote: str

    @property
    def markup(self) -> tuple[str, ...]:
        return (self.quote,)

    @property
    def syntax(self) -> Syntax:
        return Syntax("", ":", ",", self._is_readable, order=str.lower)

    @property
    def _name_endings(self) -> tuple[str, ...]:
        """A name may hold a colon, so only one that is followed by a value ends it."""
        values = (self.quote, *"{[-0123456789", *JSON_WORDS, *JSON_WORDS.values())
        return tuple(":" + value for value in values)

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        return _GemmaRules(self, lark, parameters).value(parameters.root)

    def read(self, cursor: Cursor, parameters: Parameters, emit: Emit) -> Reading[None]:
        closers: list[str] = []
        while True:
            if closers[-1:] == ["}"] and not (yield from cursor.peek(("}",))):
                name = yield from cursor.word(self._name_endings)
                yield from cursor.expect((":",))
                emit(f"{to_json(name)}: ")
            opener = yield from cursor.skip(("{", "[", self.quote))
            if opener in ("{", "["):
                emit(opener)
                closers.append("}" if opener == "{" else "]")
                continue
            if opener:
                yield from read_string(cursor, (self.quote,), emit)
                yield from cursor.expect((self.quote,))
            else:  # the word is empty before the end of an empty object or array
                word = yield from cursor.word((",", "}", "]"))
                emit(JSON_WORDS.get(word, word))
            while closers and (yield from cursor.expect((",", closers[-1]))) != ",":
                emit(closers.pop())
            if not closers:
                return
            emit(", ")

    def write(self, arguments: Any) -> str:
        if isinstance(arguments, Mapping):
            names = sorted(arguments, key=str.lower)
            return "{" + ",".join(f"{name}:{self.write(arguments[name])}" for name in names) + "}"
        if isinstance(arguments, list):
            return "[" + ",".join(map(self.write, arguments)) + "]"
        if isinstance(arguments, str):
            return self.quote + arguments + self.quote
        return to_json(arguments)

    def _is_readable(self, name: str) -> bool:
        return not name.startswith("}") and not any(end in name for end in self._name_endings)


class _GemmaRules(NestedRules[Gemma]):
    def scalar(self, shape: Shape) -> str:
        quote = self.notation.quote
        if shape.type == "string":
            return f"{literal(quote)} {self.raw_string(shape, quote)}"
        if shape.type in ("boolean", "null"):
            return self.words(shape)
        return super().scalar(shape)
