"""Arguments as a JSON object."""

from collections.abc import Mapping
from typing import Any

from ingle.chat.formats.arguments.notation import to_json
from ingle.chat.formats.cursor import Cursor, Emit, Reading
from ingle.chat.formats.lark import Lark
from ingle.chat.schemas.enforce import json_rule
from ingle.chat.schemas.shapes import Parameters

_DEPTH = {"{": 1, "[": 1, "}": -1, "]": -1, '"': 0}


class Json:
    markup = ()

    def rule(self, lark: Lark, parameters: Parameters) -> str:
        # Properties come in order, and a model that starts with a required one must still be
        # able to add the others.
        root = dict(parameters.root)
        if properties := root.get("properties"):
            names = sorted(properties, key=lambda name: name not in root.get("required", ()))
            root["properties"] = {name: properties[name] for name in names}
        return lark.rule(json_rule(root))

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
