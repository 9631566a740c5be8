"""The grammar that is common to notations with arrays and objects of their own."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ingle.chat.formats.lark import EMPTY, Lark, either
from ingle.chat.schemas.proofs import Schema
from ingle.chat.schemas.shapes import Parameters, Shape


class NestedRules(ABC):
    def __init__(self, lark: Lark, parameters: Parameters) -> None:
        self.lark = lark
        self.parameters = parameters

    @abstractmethod
    def scalar(self, shape: Shape) -> str: ...

    @abstractmethod
    def container(self, shape: Shape) -> str: ...

    def value(self, node: Schema) -> str:
        # Each tool has its own definitions, so equal references may mean different things.
        key = json.dumps(node)
        return self.lark.recursive(
            (self.parameters, key) if "$ref" in key else key,
            lambda: either(map(self._shape, self.parameters.shapes(node))),
        )

    def items(self, shape: Shape, item: Callable[[str, bool], str]) -> str:
        """`item` makes the rule for one from that of its value, and from whether it is first."""
        fewest = max(shape.all("minItems"), default=0)
        most = min(shape.all("maxItems"), default=None)
        # The first item may have no separator, so it is always written out.
        listed = max([1, *map(len, shape.all("prefixItems"))])
        for index in range(listed + 1):
            if not self.parameters.shapes(shape.item(index)):
                most = index if most is None else min(most, index)
        rest = EMPTY
        if most is None or most > listed:
            count = f"{max(fewest - listed, 0)},{'' if most is None else most - listed}"
            rest = f"({item(self.value(shape.item(listed)), False)}){{{count}}}"
        for index in reversed(range(listed if most is None else min(listed, most))):
            first = item(self.value(shape.item(index)), index == 0)
            rest = self.lark.rule(f"({first} {rest}){'' if index < fewest else '?'}")
        return rest

    def _shape(self, shape: Shape) -> str:
        if shape.type not in ("array", "object"):
            return self.scalar(shape)
        if (constants := self.parameters.constants(shape)) is not None:
            return either(self._constant(constant) for constant in constants)
        return self.container(shape)

    def _constant(self, value: Any) -> str:
        """Spelled as a schema, so that it shares its terminals with its neighbours."""
        if isinstance(value, list):
            items = [{"enum": [item]} for item in value]
            size = {"minItems": len(value), "maxItems": len(value)}
            return self.value({"type": "array", "prefixItems": items, **size})
        properties = {name: {"enum": [item]} for name, item in value.items()}
        closed = {"required": list(value), "additionalProperties": {"enum": []}}
        return self.value({"type": "object", "properties": properties, **closed})
