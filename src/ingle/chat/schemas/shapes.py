"""A reduced schema taken apart by type. The grammars of all notations are written from this."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from ingle import quota
from ingle.chat.schemas.enforce import is_sentence, json_rule, rule_error, spelled
from ingle.chat.schemas.proofs import NOTHING, Schema, Unenforceable, definition_name
from ingle.chat.schemas.validator import distinct

_ANY_TYPE = ["null", "boolean", "number", "string", "array", "object"]
_OF_NUMBERS = ("enum", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
_OPENING = ("additionalProperties", "patternProperties", "propertyNames")
_KEYWORDS = {
    "null": ("enum",),
    "boolean": ("enum",),
    "integer": _OF_NUMBERS,
    "number": _OF_NUMBERS,
    "string": ("enum", "minLength", "maxLength", "pattern"),
    "array": ("prefixItems", "items", "minItems", "maxItems", "uniqueItems"),
    "object": ("properties", "required", "minProperties", "maxProperties", *_OPENING),
}
_EVERY_VALUE: dict[str, list[Any]] = {"null": [None], "boolean": [True, False]}
_MOST_PRODUCTS = 256
_MOST_NODES = 100_000


@dataclass(frozen=True)
class Shape:
    """Values of one type that fit every one of `parts`, none of which combines or refers."""

    type: str
    parts: tuple[Schema, ...]

    @property
    def schema(self) -> Schema:
        return {"type": self.type, **all_of(self.parts)}

    def all(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]

    def limits(self, of: str) -> tuple[int, int | None]:
        """The least and the greatest `Length`, or number of `Items` or `Properties`."""
        return max(self.all(f"min{of}"), default=0), min(self.all(f"max{of}"), default=None)

    @cached_property
    def required(self) -> dict[str, None]:
        return dict.fromkeys(name for names in self.all("required") for name in names)

    @cached_property
    def names(self) -> dict[str, None]:
        declared = (name for properties in self.all("properties") for name in properties)
        return dict.fromkeys(declared) | self.required

    @cached_property
    def is_record(self) -> bool:
        """Whether it lists properties and says nothing of others. A model must not invent any."""
        is_enough = len(self.names) >= self.limits("Properties")[0]
        return any(self.all("properties")) and not any(map(self.all, _OPENING)) and is_enough

    def member(self, name: str | None) -> Schema:
        """The schema of a property. None stands for any that is not declared."""
        if self.is_record and name not in self.names:
            return NOTHING
        return all_of(
            part["properties"][name] if name in part.get("properties", ()) else _unlisted(part)
            for part in self.parts
        )

    def item(self, index: int) -> Schema:
        return all_of(
            part["prefixItems"][index]
            if index < len(part.get("prefixItems", ()))
            else part.get("items", {})
            for part in self.parts
        )


def _unlisted(part: Schema) -> Schema:
    other: Schema = part.get("additionalProperties", {})
    patterned = part.get("patternProperties")
    return {"anyOf": [*patterned.values(), other]} if patterned else other


class Parameters:
    """A reduced schema, and the shapes that any node of it allows.

    Whoever writes a grammar from it notes here what that grammar leaves undone.
    """

    def __init__(self, root: Schema) -> None:
        self.root = root
        self.is_whole = True
        """False once the grammar allows a value that the schema does not."""
        self.has_free_names = False
        """Whether the grammar would let a name occur twice in some object."""
        self.has_wide_object = False
        """Whether that goes for names that the schema lists, because they are too many."""
        self.names: set[str] = set()
        self.definitions: Schema = root.get("$defs", {})
        self._defined: dict[str, list[Shape]] = {}
        self._shapes: dict[str, list[Shape]] = {}

    def argument(self, name: str) -> Schema:
        """What any alternative of the whole object allows under this name."""
        return {"anyOf": [shape.member(name) for shape in self.expand(self.root)]}

    def shapes(self, node: Schema) -> list[Shape]:
        """Those that some value has."""
        quota.check()
        key = json.dumps(node)
        if key not in self._shapes:
            if len(self._shapes) > _MOST_NODES:
                raise Unenforceable("allOf", "its parts combine in too many ways")
            self._shapes[key] = self.expand(node)  # taken on trust where it refers to itself
            self._shapes[key] = [one for s in self._shapes[key] if (one := self._with_value(s))]
        return self._shapes[key]

    def constants(self, shape: Shape) -> list[Any] | None:
        """Every value of the shape, or None if it does not list them."""
        listed = next(iter(shape.all("enum")), _EVERY_VALUE.get(shape.type))
        if listed is None:
            return None
        grammar = f"start: {json_rule(shape.schema)}"
        return [value for value in listed if is_sentence(grammar, spelled(value))]

    def listed(self, node: Schema) -> list[Any] | None:
        """The same for a node."""
        lists = [self.constants(shape) for shape in self.shapes(node)]
        return None if None in lists else [value for values in lists for value in values or ()]

    def types(self, node: Schema) -> set[str]:
        return {shape.type for shape in self.expand(node)}

    def expand(self, node: Schema) -> list[Shape]:
        """Quicker than `shapes`, and may give some that no value has."""
        quota.check()
        types = node.get("type") or _ANY_TYPE
        if "enum" in node:
            listed = {type_of(value) for value in node["enum"]}
            types = [name for name in types if name.replace("integer", "number") in listed]
        owns = [(name, {k: node[k] for k in _KEYWORDS[name] if k in node}) for name in types]
        shapes = [Shape(name, (own,) if own else ()) for name, own in owns]
        for part in node.get("allOf", ()):
            shapes = self._intersect(shapes, self.expand(part))
        if "$ref" in node:
            shapes = self._intersect(shapes, self._expand_definition(definition_name(node)))
        if "anyOf" in node:
            options = [shape for option in node["anyOf"] for shape in self.expand(option)]
            shapes = self._intersect(shapes, options)
        return shapes

    def accepts(self, node: Schema, text: str) -> bool:
        """Whether `text` is JSON that fits. The work grows with the text, not with the schema."""
        try:
            value = json.loads(text, object_pairs_hook=distinct)
        except (ValueError, RecursionError):
            return False
        verdicts: dict[tuple[int, str], bool] = {}

        def allows(node: Schema, item: Any) -> bool:
            if (key := (id(item), repr(node))) not in verdicts:
                kinds = {type_of(item), type_of(item).replace("number", "integer")}
                verdicts[key] = any(fits(s, item) for s in self.expand(node) if s.type in kinds)
            return verdicts[key]

        def fits(shape: Shape, item: Any) -> bool:
            if not isinstance(item, list | dict):
                held, written = self._with_value(shape), text if item is value else spelled(item)
                return held is not None and is_sentence(f"start: {json_rule(held.schema)}", written)
            fewest, most = shape.limits("Items" if isinstance(item, list) else "Properties")
            if len(item) < fewest or (most is not None and len(item) > most):
                return False
            if isinstance(item, list):
                repeats = shape.all("uniqueItems") and len(set(map(spelled, item))) < len(item)
                return not repeats and all(allows(shape.item(i), x) for i, x in enumerate(item))
            names = all_of(shape.all("propertyNames"))
            return shape.required.keys() <= item.keys() and all(
                allows(names, name) and allows(shape.member(name), x) for name, x in item.items()
            )

        return allows(node, value)

    def _expand_definition(self, name: str) -> list[Shape]:
        if name not in self._defined:
            self._defined[name] = []  # a definition that is its own option adds nothing
            self._defined[name] = self.expand(self.definitions[name])
        return self._defined[name]

    def _intersect(self, left: list[Shape], right: list[Shape]) -> list[Shape]:
        shapes: dict[str, Shape] = {}
        for one in left:
            for other in right:
                quota.check()
                if one.type == other.type or {one.type, other.type} == {"integer", "number"}:
                    # Not by `==`, for which true is 1.
                    parts = {repr(part): part for part in one.parts + other.parts}
                    kind = one.type if one.type == other.type else "integer"
                    shapes[kind + "".join(parts)] = Shape(kind, tuple(parts.values()))
            if len(shapes) > max(len(left), len(right), _MOST_PRODUCTS):
                raise Unenforceable("anyOf", f"it combines into over {_MOST_PRODUCTS} alternatives")
        return list(shapes.values())

    def _with_value(self, shape: Shape) -> Shape | None:
        if shape.type == "object":
            fewest, most = shape.limits("Properties")
            if most is not None and max(fewest, len(shape.required)) > most:
                return None
            if fewest > len(shape.names) and not self.shapes(shape.member(None)):
                return None
            return shape if all(self.shapes(shape.member(n)) for n in shape.required) else None
        if shape.type == "array":
            fewest, most = shape.limits("Items")
            distinct = range(min(fewest, max(map(len, shape.all("prefixItems")), default=0) + 1))
            is_sound = most is None or fewest <= most
            return shape if is_sound and all(self.shapes(shape.item(i)) for i in distinct) else None
        error = _scalar_error(shape)
        if error and not _fits_nothing(error):
            # llguidance does not say where it stumbled, so give it one keyword after another.
            self.is_whole = False
            parts, shape = shape.parts, Shape(shape.type, ())
            for keyword, value in (item for part in parts for item in part.items()):
                longer = Shape(shape.type, (*shape.parts, {keyword: value}))
                error = _scalar_error(longer)
                if _fits_nothing(error):
                    break
                shape = shape if error else longer
        return None if _fits_nothing(error) else shape


def _scalar_error(shape: Shape) -> str:
    if not _have_small_multiple(shape.all("multipleOf")):
        return "too many digits"
    return "" if _is_plain_range(shape) else rule_error(json_rule(shape.schema))


def _have_small_multiple(divisors: list[float]) -> bool:
    """Whether the merger of these `multipleOf`s fits 32 bits. llguidance lets it wrap round."""
    values = {Decimal(repr(divisor)).normalize() for divisor in divisors}
    places = max([0, *(-int(value.as_tuple().exponent) for value in values)])
    return len(values) < 2 or math.lcm(*(int(value.scaleb(places)) for value in values)) < 2**32


def _is_plain_range(shape: Shape) -> bool:
    """Most scalars are, and asking llguidance takes a millisecond for each."""
    lower, upper = ("minLength", "maxLength") if shape.type == "string" else ("minimum", "maximum")
    limits = [item for part in shape.parts for item in part.items()]
    if not all(keyword in (lower, upper) and isinstance(limit, int) for keyword, limit in limits):
        return False
    return all(least <= most for least in shape.all(lower) for most in shape.all(upper))


def _fits_nothing(error: str) -> bool:
    return "Unsatisfiable schema" in error


def all_of(nodes: Iterable[Schema]) -> Schema:
    kept = [node for node in nodes if node]
    return {"allOf": kept} if len(kept) > 1 else kept[0] if kept else {}


def type_of(value: Any) -> str:
    names = {type(None): "null", bool: "boolean", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "number")
