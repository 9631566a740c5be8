"""The grammar that is common to notations with arrays and objects of their own."""

import json
from collections.abc import Callable

from ingle.chat.formats.arguments.members import Members, Syntax
from ingle.chat.formats.lark import BITS, EMPTY, Lark, either, literal
from ingle.chat.schemas.enforce import json_rule, spelled
from ingle.chat.schemas.proofs import Schema, Unenforceable
from ingle.chat.schemas.shapes import Parameters, Shape


class NestedRules:
    """Values are spelled as in JSON, unless a subclass says otherwise."""

    def __init__(self, lark: Lark, parameters: Parameters, syntax: Syntax) -> None:
        self.lark = lark
        self.parameters = parameters
        self.members = Members(lark, parameters, syntax, self.value)
        self._separator = syntax.separator

    def scalar(self, shape: Shape) -> str:
        return self.lark.rule(json_rule(shape.schema))

    def array(self, shape: Shape) -> str:
        return f'"[" {self.items(shape)} "]"'

    def object(self, members: str) -> str:
        return f'"{{" {members} "}}"'

    def value(self, node: Schema) -> str:
        # Each tool has its own definitions, so equal references may mean different things.
        key = json.dumps(node)
        return self.lark.recursive(
            (self.parameters, key) if "$ref" in key else key,
            lambda: self.any_of(self.parameters.shapes(node)),
        )

    def any_of(self, shapes: list[Shape]) -> str:
        if not shapes:
            raise Unenforceable("$ref", "it leads to a schema that no value fits")
        options = [
            self.array(shape) if shape.type == "array" else self.scalar(shape)
            for shape in shapes
            if shape.type != "object"
        ]
        if objects := [shape for shape in shapes if shape.type == "object"]:
            options.append(self.object(self.members.of_any(objects)))
        return either(options)

    def items(self, shape: Shape, wrap: Callable[[str], str] = str) -> str:
        """`wrap` makes the rule for an item from that of its value."""
        parameters, separator = self.parameters, self._separator
        fewest, most = shape.limits("Items")
        listed = max(map(len, shape.all("prefixItems")), default=0)
        if shape.all("uniqueItems"):
            values = None if listed else parameters.listed(shape.item(0))
            distinct = {spelled(value): value for value in values or ()}.values()
            if values is not None and fewest <= len(distinct) <= BITS:
                items = [(wrap(self.value({"enum": [value]})), False) for value in distinct]
                return self.lark.any_order(items, None, separator, fewest, most)
            parameters.is_whole = False
        for index in range(listed + 1):
            if not parameters.shapes(shape.item(index)):
                most = index if most is None else min(most, index)
        # The first item has no separator, so it is always written out.
        listed = max(listed, 1)
        gap, rest = literal(separator), EMPTY
        if most is None or most > listed:
            count = f"{max(fewest - listed, 0)},{'' if most is None else most - listed}"
            rest = f"({gap} {wrap(self.value(shape.item(listed)))}){{{count}}}"
        for index in reversed(range(listed if most is None else min(listed, most))):
            item = f"{gap if index else ''} {wrap(self.value(shape.item(index)))}"
            rest = self.lark.rule(f"({item} {rest}){'' if index < fewest else '?'}")
        return rest
