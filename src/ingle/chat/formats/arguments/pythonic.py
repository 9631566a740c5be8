"""Arguments as Python's keywords: `city="Oslo", days=3, metric=True`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ingle.chat.formats.arguments.members import Members
from ingle.chat.formats.arguments.nested import NestedRules
from ingle.chat.formats.arguments.notation import JSON_WORDS, Syntax, to_json
from ingle.chat.formats.arguments.plain_json import Json, copy_json
from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import Lark, either
from ingle.chat.schemas.proofs import Schema
from ingle.chat.schemas.shapes import Parameters

_ESCAPES = {"\\'": "'", '\\"': '"', "\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\t": "\t"}
_SINGLE_QUOTED = r"""/'([^'\\]|\\['"\\nrt])*'/"""


@dataclass(frozen=True, slots=True)
class Pythonic:
    """Lists and dictionaries are written as JSON. A closing bracket must follow the arguments."""

    markup = ()
    syntax = Syntax("", "=", ", ", lambda name: "=" not in name and not name.startswith(")"))

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        rules = NestedRules(Json(), lark, parameters)

        def value(node: Schema) -> str:
            options = [rules.value(node)]
            for shape in parameters.shapes(node):
                if shape.type in ("boolean", "null"):
                    options.append(rules.words(shape))
                elif shape.type == "string" and not shape.parts:
                    options.append(_SINGLE_QUOTED)
            return either(options)

        members = Members(lark, parameters, self.syntax, value)
        return members.of_any(parameters.shapes(parameters.root))

    def read(self, cursor: Cursor, parameters: Parameters, emit: Emit) -> Reading[None]:
        emit("{")
        while not (yield from cursor.peek((")",))):
            name = yield from cursor.word(("=",))
            yield from cursor.expect(("=",))
            emit(f"{to_json(name)}: ")
            yield from _read_value(cursor, emit)
            emit((yield from cursor.skip((", ",))) or "")
        emit("}")

    def write(self, arguments: Mapping[str, Any]) -> str:
        return ", ".join(
            f"{name}={value if value is None or isinstance(value, bool) else to_json(value)}"
            for name, value in arguments.items()
        )


def _read_value(cursor: Cursor, emit: Emit) -> Reading[None]:
    def emit_escaped(text: str) -> None:
        emit(to_json(text)[1:-1])

    if (yield from cursor.peek(('"', "[", "{"))):
        yield from copy_json(cursor, emit)
    elif (yield from cursor.skip(("'",))):
        emit('"')
        while (mark := (yield from cursor.through(("'", *_ESCAPES), emit_escaped))) != "'":
            emit_escaped(_ESCAPES[mark])
        emit('"')
    else:
        word = yield from cursor.word((",", ")"))
        emit(JSON_WORDS.get(word, word))
