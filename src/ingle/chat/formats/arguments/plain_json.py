"""Arguments as a JSON object."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ingle.chat.formats.arguments.nested import NestedRules
from ingle.chat.formats.arguments.notation import Syntax, to_json
from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import Lark
from ingle.chat.schemas.shapes import Parameters

_DEPTH = {"{": 1, "[": 1, "}": -1, "]": -1, '"': 0}
_ANY_NAME = r'/([^"\\\x00-\x1f]|\\["\\bfnrt])*/'


@dataclass(frozen=True, slots=True)
class Json:
    markup = ()
    # One layout only: whitespace cannot run away, and all between two values can be forced. And
    # one spelling of each name, so that an escape cannot disguise it.
    syntax = Syntax('"', '": ', ", ", spell=lambda name: to_json(name)[1:-1], any_name=_ANY_NAME)

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        return NestedRules(self, lark, parameters).value(parameters.root)

    def read(self, cursor: Cursor, parameters: Parameters, emit: Emit) -> Reading[None]:
        return copy_json(cursor, emit)

    def write(self, arguments: Mapping[str, Any]) -> str:
        return to_json(arguments)


def copy_json(cursor: Cursor, emit: Emit) -> Reading[None]:
    """Pass on one object, array or string. Its own brackets end it, never a marker within."""
    depth = 0
    while True:
        mark = yield from cursor.through(tuple(_DEPTH), emit)
        emit(mark)
        depth += _DEPTH[mark]
        in_string = mark == '"'
        while in_string:
            mark = yield from cursor.through(('"', '\\"', "\\\\"), emit)
            emit(mark)
            in_string = mark != '"'
        if depth <= 0:
            return
