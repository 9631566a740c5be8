"""Arguments as Python's keywords: `city="Oslo", days=3, metric=True`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ingle.chat.formats.arguments.members import Members, Syntax
from ingle.chat.formats.arguments.notation import JSON_WORDS, escaping, to_json, words
from ingle.chat.formats.arguments.plain_json import JsonRules, copy_json
from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import Lark, either, one_of
from ingle.chat.schemas.proofs import Schema
from ingle.chat.schemas.shapes import Parameters

_ESCAPES = {"\\'": "'", '\\"': '"', "\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\t": "\t"}
_SINGLE_QUOTED = r"""/'([^'\\]|\\['"\\nrt])*'/"""


@dataclass(frozen=True, slots=True)
class Pythonic:
    """Lists and dictionaries are written as JSON. A closing bracket must follow the arguments."""

    markup = ()
    around_name = (", ", "=")

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        def value(node: Schema) -> str:
            options = [JsonRules(lark, parameters).value(node)]
            for shape in parameters.shapes(node):
                if shape.type in ("boolean", "null"):
                    options.append(one_of(words(parameters, shape)))
                elif shape.type == "string" and not shape.parts:
                    options.append(_SINGLE_QUOTED)
            return either(options)

        members = Members(lark, parameters, Syntax("", "=", ", ", _is_readable), value)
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


def _is_readable(name: str) -> bool:
    return "=" not in name and not name.startswith(")")


def _read_value(cursor: Cursor, emit: Emit) -> Reading[None]:
    if (yield from cursor.peek(('"', "[", "{"))):
        yield from copy_json(cursor, emit)
    elif (yield from cursor.skip(("'",))):
        emit('"')
        while (mark := (yield from cursor.through(("'", *_ESCAPES), escaping(emit)))) != "'":
            escaping(emit)(_ESCAPES[mark])
        emit('"')
    else:
        word = yield from cursor.word((",", ")"))
        emit(JSON_WORDS.get(word, word))
