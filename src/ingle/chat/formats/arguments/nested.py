"""The grammar that is common to notations with arrays and objects of their own."""

import json
from collections.abc import Callable
from typing import Generic, TypeVar

from ingle.chat.formats.arguments.members import Members
from ingle.chat.formats.arguments.notation import Notation, closers, ends_at, string_conditions
from ingle.chat.formats.lark import ANY, BITS, EMPTY, Lark, either, ending_with, literal, one_of
from ingle.chat.schemas.enforce import json_rule, spelled
from ingle.chat.schemas.proofs import Schema, Unenforceable
from ingle.chat.schemas.shapes import Parameters, Shape

N = TypeVar("N", bound=Notation)


class NestedRules(Generic[N]):
    """Values are spelled as in JSON, unless a subclass says otherwise."""

    def __init__(self, notation: N, lark: Lark, parameters: Parameters) -> None:
        self.notation = notation
        self.lark = lark
        self.parameters = parameters
        self.members = Members(lark, parameters, notation.syntax, self.value)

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

    def words(self, shape: Shape, closer: str = "") -> str:
        """Any spelling of a boolean or null shape, and its closer."""
        values = self.parameters.constants(shape) or ()
        return one_of(word + closer for value in values for word in (spelled(value), str(value)))

    def raw_string(self, shape: Shape, closer: str) -> str:
        """A string that is written as it is, and its closer."""
        tag = closers(closer)[-1]
        if (constants := self.parameters.constants(shape)) is not None:
            if any(not ends_at(text, tag) for text in constants):
                raise Unenforceable("enum", f"a value holds {tag!r}, which would end it")
            return self.lark.terminal(one_of(text + closer for text in constants))
        body = string_conditions(self.parameters, shape)
        if tag != closer:
            line_break = literal("\n")
            body = either([f"{body} {line_break}", f"({body} & ~({ANY} {line_break}))"])
        return self.lark.terminal(ending_with(tag, body))

    def items(self, shape: Shape, wrap: Callable[[str], str] = str) -> str:
        """`wrap` makes the rule for an item from that of its value."""
        parameters, separator = self.parameters, self.notation.syntax.separator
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
