"""A reduced schema taken apart by type, for the formats that do not write arguments as JSON."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ingle.chat.schemas.enforce import accepts, schema_error
from ingle.chat.schemas.proofs import Schema, definition_name, types_of
from ingle.chat.schemas.reduce import Unenforceable

_ANY_TYPE = ["null", "boolean", "number", "string", "array", "object"]
_STRUCTURE = ("type", "$ref", "allOf", "anyOf", "oneOf", "$defs")
_EVERY_VALUE: dict[str, list[Any]] = {"null": [None], "boolean": [True, False]}
_MOST_SHAPES = 256


@dataclass(frozen=True, slots=True)
class Shape:
    """Values of one type that fit every one of `parts`, none of which combines or refers."""

    type: str
    parts: tuple[Schema, ...]

    @property
    def schema(self) -> Schema:
        return {"type": self.type, **_all_of(list(self.parts))}

    def all(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]

    @property
    def required(self) -> list[str]:
        return [name for names in self.all("required") for name in names]

    @property
    def names(self) -> list[str]:
        declared = [name for properties in self.all("properties") for name in properties]
        return list(dict.fromkeys(declared + self.required))

    def member(self, name: str | None) -> Schema:
        """The schema of a property. None stands for any that is not declared."""
        return _all_of(
            [
                part.get("properties", {}).get(
                    name,
                    {} if "patternProperties" in part else part.get("additionalProperties", {}),
                )
                for part in self.parts
            ]
        )

    def item(self, index: int) -> Schema:
        return _all_of(
            [
                part["prefixItems"][index]
                if index < len(part.get("prefixItems", ()))
                else part.get("items", {})
                for part in self.parts
            ]
        )


class Parameters:
    """A tool's reduced schema, and the shapes that any node of it allows."""

    def __init__(self, root: Schema, strict: bool) -> None:
        self.root = root
        self._strict = strict
        self._definitions: Schema = root.get("$defs", {})
        self._defined: dict[str, list[Shape]] = {}

    def cannot_enforce(self, keyword: str) -> None:
        if self._strict:
            raise Unenforceable(keyword, "this model's format of tool calls cannot express it")

    def standalone(self, node: Schema) -> Schema:
        return {**node, "$defs": self._definitions} if '"$ref"' in json.dumps(node) else node

    def argument(self, name: str) -> Schema:
        """What any alternative of the whole object allows under this name."""
        return {"anyOf": [shape.member(name) for shape in self.expand(self.root)]}

    def shapes(self, node: Schema) -> list[Shape]:
        """Those that some value has."""
        return [
            shape
            for shape in self.expand(node)
            if not (shape.parts and schema_error(self.standalone(shape.schema)))
        ]

    def constants(self, shape: Shape) -> list[Any] | None:
        """Every value of the shape, or None if it does not list them."""
        listed = next(iter(shape.all("enum")), _EVERY_VALUE.get(shape.type))
        if listed is None:
            return None
        schema = self.standalone(shape.schema)
        fitting = [value for value in listed if accepts(schema, _spelled(value))]
        if not fitting:
            raise Unenforceable("enum", "this model's format of tool calls can write none of it")
        return fitting

    def types(self, node: Schema) -> set[str]:
        return {shape.type for shape in self.expand(node)}

    def expand(self, node: Schema) -> list[Shape]:
        """Quicker than `shapes`, and may give some that no value has."""
        own = {keyword: value for keyword, value in node.items() if keyword not in _STRUCTURE}
        types = types_of(node) or _ANY_TYPE
        if "enum" in own:
            listed = {type_of(value) for value in own["enum"]}
            types = [name for name in types if name.replace("integer", "number") in listed]
        shapes = [Shape(name, (own,) if own else ()) for name in types]
        for part in node.get("allOf", ()):
            shapes = _intersect(shapes, self.expand(part))
        if "$ref" in node:
            shapes = _intersect(shapes, self._expand_definition(definition_name(node)))
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                options = [shape for option in node[keyword] for shape in self.expand(option)]
                shapes = _intersect(shapes, options)
        return shapes

    def _expand_definition(self, name: str) -> list[Shape]:
        if name not in self._defined:
            self._defined[name] = []  # a definition that is its own option adds nothing
            self._defined[name] = self.expand(self._definitions[name])
        return self._defined[name]


def _intersect(left: list[Shape], right: list[Shape]) -> list[Shape]:
    shapes = [
        Shape(
            "integer" if one.type != other.type else one.type,
            one.parts + tuple(part for part in other.parts if part not in one.parts),
        )
        for one in left
        for other in right
        if one.type == other.type or {one.type, other.type} == {"integer", "number"}
    ]
    if len(shapes) > _MOST_SHAPES:
        raise Unenforceable("anyOf", f"it has more than {_MOST_SHAPES} alternatives")
    return shapes


def _all_of(nodes: list[Schema]) -> Schema:
    nodes = [node for node in nodes if node]
    return {"allOf": nodes} if len(nodes) > 1 else nodes[0] if nodes else {}


def _spelled(value: Any) -> str:
    """As llguidance writes a constant: `1` for 1.0, no exponents, and DEL as an escape."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_spelled(k)}:{_spelled(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spelled, value)) + "]"
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007F")


def type_of(value: Any) -> str:
    names = {type(None): "null", bool: "boolean", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "number")
