"""Gemma's arguments: like JSON, with bare and sorted names, and strings between two markers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ingle.chat.formats.arguments.notation import (
    JSON_WORDS,
    escaping,
    members,
    raw_string,
    separated,
    to_json,
    words,
)
from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import EMPTY, Lark, either, literal, one_of
from ingle.chat.schemas.enforce import json_rule
from ingle.chat.schemas.proofs import Schema
from ingle.chat.schemas.shapes import Parameters, Shape


@dataclass(frozen=True, slots=True)
class Gemma:
    quote: str

    @property
    def markup(self) -> tuple[str, ...]:
        return (self.quote,)

    @property
    def name_endings(self) -> tuple[str, ...]:
        """A name may hold a colon, so only one that is followed by a value ends it."""
        values = (self.quote, *"{[-0123456789", *JSON_WORDS, *JSON_WORDS.values())
        return tuple(":" + value for value in values)

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        return _Rules(self, lark, parameters).value(parameters.root)

    def read(self, cursor: Cursor, parameters: Parameters, emit: Emit) -> Reading[None]:
        closers: list[str] = []
        while True:
            if closers[-1:] == ["}"] and not (yield from cursor.peek(("}",))):
                name = yield from cursor.word(self.name_endings)
                yield from cursor.expect((":",))
                emit(f"{to_json(name)}: ")
            opener = yield from cursor.skip(("{", "[", self.quote))
            if opener in ("{", "["):
                emit(opener)
                closers.append("}" if opener == "{" else "]")
                continue
            if opener:
                emit('"')
                yield from cursor.through((self.quote,), escaping(emit))
                emit('"')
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


@dataclass(frozen=True, slots=True)
class _Rules:
    notation: Gemma
    lark: Lark
    parameters: Parameters

    def value(self, node: Schema) -> str:
        # Each tool has its own definitions, so equal references may mean different things.
        key = json.dumps(node)
        return self.lark.recursive(
            (self.parameters, key) if "$ref" in key else key,
            lambda: either(map(self._shape, self.parameters.shapes(node))),
        )

    def _shape(self, shape: Shape) -> str:
        quote = self.notation.quote
        if shape.type == "string":
            return f"{literal(quote)} {raw_string(self.lark, self.parameters, shape, quote)}"
        if shape.type in ("boolean", "null"):
            return one_of(words(self.parameters, shape))
        if shape.type in ("integer", "number"):
            return self.lark.rule(json_rule(self.parameters.standalone(shape.schema)))
        if (constants := self.parameters.constants(shape)) is not None:
            return either(self._constant(constant) for constant in constants)
        if shape.type == "array":
            return f'"[" {self._items(shape)} "]"'
        declared, other = members(
            self.lark, self.parameters, shape, "", ":", self.value, self._is_readable
        )
        ordered = [declared[name] for name in sorted(declared, key=str.lower)]
        return f'"{{" {separated(self.lark, ordered, other, ",")} "}}"'

    def _is_readable(self, name: str) -> bool:
        endings = self.notation.name_endings
        return not name.startswith("}") and not any(ending in name for ending in endings)

    def _constant(self, value: Any) -> str:
        """Spelled as a schema, so that it shares its terminals with its neighbours."""
        if isinstance(value, list):
            items = [{"enum": [item]} for item in value]
            size = {"minItems": len(value), "maxItems": len(value)}
            return self.value({"type": "array", "prefixItems": items, **size})
        properties = {name: {"enum": [item]} for name, item in value.items()}
        closed = {"required": list(value), "additionalProperties": {"enum": []}}
        return self.value({"type": "object", "properties": properties, **closed})

    def _items(self, shape: Shape) -> str:
        fewest = max(shape.all("minItems"), default=0)
        most = min(shape.all("maxItems"), default=None)
        # The first item has no comma, so it is always written out.
        listed = max([1, *map(len, shape.all("prefixItems"))])
        for index in range(listed + 1):
            if not self.parameters.shapes(shape.item(index)):
                most = index if most is None else min(most, index)
        rest = EMPTY
        if most is None or most > listed:
            count = f"{max(fewest - listed, 0)},{'' if most is None else most - listed}"
            rest = f'("," {self.value(shape.item(listed))}){{{count}}}'
        for index in reversed(range(listed if most is None else min(listed, most))):
            item = f"{literal(',' if index else '')} {self.value(shape.item(index))} {rest}"
            rest = self.lark.rule(f"({item}){'' if index < fewest else '?'}")
        return rest
