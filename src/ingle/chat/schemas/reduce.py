"""Cuts a standard schema down to the keywords that a grammar can hold."""

import math
from itertools import permutations, product
from typing import Any

from ingle import quota
from ingle.chat.schemas.patterns import loosened
from ingle.chat.schemas.proofs import NOTHING, Schema, Unenforceable, are_disjoint, can_end
from ingle.chat.schemas.shapes import Parameters
from ingle.chat.schemas.standard import BOUNDS
from ingle.chat.schemas.string_formats import FORMATS, UNENFORCEABLE_FORMATS

_BEYOND_GRAMMARS = (
    *("not", "if", "contains", "dependentRequired", "dependentSchemas"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_IDLE_ALONE = ("then", "else", "minContains", "maxContains")
_MAY_CONTRADICT = (
    *("enum", *BOUNDS, "pattern", "minLength", "minItems", "minProperties"),
    *("allOf", "anyOf", "$ref", "required"),
)
_LOCAL_PART = "^[^@]{1,64}@"
# llguidance holds integer bounds in 64 bits, and constants as doubles.
_LARGEST_BOUND = 9e18
_LARGEST_CONSTANT = 2**53
_LONGEST_STRING = 2**32 - 1
_NEAREST_TO_ZERO = 1e-30
# For `multipleOf` it visits every remainder, and no limit of its own stops that.
_MOST_REMAINDERS = 2**20


class ReducedSchema:
    """If no value fits, it raises `Unenforceable` if `strict`, and leaves out the cause if not.

    In `standard` itself, a `oneOf` that only works with closed records becomes an `anyOf`.
    """

    def __init__(self, standard: Schema, strict: bool) -> None:
        self._strict = strict
        self.is_whole = True
        """Whether nothing was left out that could make a value invalid."""
        self._exclusive_unions: list[tuple[Schema, list[Schema]]] = []
        """Each standard node that has a `oneOf`, and its reduced options."""
        self._required: list[Schema] = []
        """The schemas of required properties, the innermost first."""
        defined = standard.get("$defs", {})
        definitions = {name: self._schema(node) for name, node in defined.items()}
        self.schema = self._schema(standard) | ({"$defs": definitions} if definitions else {})
        """Its `format`s are patterns, and its `enum`s hold no arrays or objects."""
        if not can_end(self.schema, definitions):
            raise Unenforceable("$ref", "every value would have to contain itself")
        parameters = Parameters(self.schema)
        for node, options in self._exclusive_unions:
            if are_disjoint(options, definitions):
                continue
            if _counts_on_closed_records(options, parameters):
                node["allOf"] = [*node.get("allOf", ()), {"anyOf": node.pop("oneOf")}]
            else:
                self.is_whole = False
        if not self._has_value(self.schema):
            self._remove_contradictions()

    def _has_value(self, node: Schema) -> bool:
        return bool(Parameters(self.schema).shapes(node))

    def _remove_contradictions(self) -> None:
        for node in (*self._required, self.schema):
            if self._has_value(node):
                continue
            if self._strict:
                keyword = next((name for name in _MAY_CONTRADICT if name in node), "type")
                raise Unenforceable(keyword, "no value fits the schema")
            for keyword in node.keys() - {"type", "$defs"}:
                del node[keyword]

    def _schema(self, node: Schema) -> Schema:
        quota.check()
        if node.get("not") == {}:  # zod's `never`
            return dict(NOTHING)
        reduced: Schema = {}
        for keyword, value in node.items():
            for addition in self._keyword(keyword, value, node):
                if reduced.keys().isdisjoint(addition):
                    reduced |= addition
                else:
                    reduced["allOf"] = [*reduced.get("allOf", ()), addition]
        if _may_bring_properties(node):
            reduced.setdefault("additionalProperties", {})
        properties = reduced.get("properties", {})
        self._required += [properties[n] for n in node.get("required", ()) if n in properties]
        return reduced

    def _keyword(self, keyword: str, value: Any, node: Schema) -> list[Schema]:
        if keyword in _IDLE_ALONE or keyword == "$defs":
            return []
        if keyword in _BEYOND_GRAMMARS:
            is_idle = keyword.startswith("unevaluated") and not value
            return [] if is_idle else self._left_out()
        if keyword in ("additionalProperties", "items", "propertyNames"):
            return [{keyword: self._schema(value)}]
        if keyword in ("properties", "patternProperties"):
            return [{keyword: {name: self._schema(item) for name, item in value.items()}}]
        if keyword in ("allOf", "anyOf", "oneOf", "prefixItems"):
            options = [self._schema(item) for item in value]
            self._exclusive_unions += [(node, options)] if keyword == "oneOf" else []
            return [{keyword.replace("oneOf", "anyOf"): options}]
        if keyword in ("enum", "const"):
            values = [value] if keyword == "const" else value
            if not _is_exact(values) and self._strict:
                raise Unenforceable(keyword, "it holds a number too long to match exactly")
            return [_constants(values)] if _is_exact(values) else self._left_out()
        if keyword == "pattern":
            patterns = loosened(value)
            self.is_whole &= patterns == [value]
            return [{keyword: pattern} for pattern in patterns]
        if keyword == "format":
            self.is_whole &= value not in UNENFORCEABLE_FORMATS
            patterns = [f"^(?:{FORMATS[value]})$"] if value in FORMATS else []
            patterns += [_LOCAL_PART] if value.endswith("email") and patterns else []
            return [{"pattern": pattern} for pattern in patterns]
        if keyword in BOUNDS:
            return self._bound(keyword, value, is_integer=node.get("type") == ["integer"])
        if keyword == "multipleOf" and (
            value > _LARGEST_BOUND or int(str(_digits(value)).rstrip("0")) > _MOST_REMAINDERS
        ):
            return self._left_out()
        return [{keyword: min(value, _LONGEST_STRING) if keyword == "maxLength" else value}]

    def _left_out(self) -> list[Schema]:
        self.is_whole = False
        return []

    def _bound(self, keyword: str, value: float, is_integer: bool) -> list[Schema]:
        inwards = math.inf if keyword.endswith("inimum") else -math.inf
        if abs(value) > _LARGEST_BOUND:
            return self._left_out()
        if abs(value) >= _LARGEST_CONSTANT:
            value = math.nextafter(value, inwards)
        elif keyword.startswith("exclusive") and not is_integer:
            value = _past_whole(value, inwards)
        return [{keyword: value}]


def _counts_on_closed_records(options: list[Schema], parameters: Parameters) -> bool:
    """Whether only names that one option does not list set another apart from it.

    The grammar closes records. A validator does not, and would find that such values fit both.
    """
    objects = [[s for s in parameters.expand(option) if s.type == "object"] for option in options]
    for these, those in permutations(objects, 2):
        quota.check()
        if any(
            other.is_record
            and other.required.keys() <= one.required.keys()
            and one.names.keys() - other.names.keys()
            for one, other in product(these, those)
        ):
            return True
    return False


def _may_bring_properties(node: Schema) -> bool:
    """Whether a valid object may need, or was meant to have, some that this node does not list."""
    listed = node.get("properties", {}).keys()
    needed = [name for names in node.get("dependentRequired", {}).values() for name in names]
    # Unlike those of `oneOf`, several of these options may apply at once.
    offered = [name for option in node.get("anyOf", ()) for name in option.get("properties", ())]
    return (
        not node.keys().isdisjoint(("if", "dependentSchemas"))
        or node.get("unevaluatedProperties", NOTHING) != NOTHING
        or not listed >= {*needed, *(offered if listed else ())}
    )


def _constants(values: list[Any]) -> Schema:
    scalars = {"enum": [value for value in values if not isinstance(value, list | dict)]}
    others = [_container(value) for value in values if isinstance(value, list | dict)]
    return {"anyOf": [scalars, *others]} if others else scalars


def _container(value: list[Any] | dict[str, Any]) -> Schema:
    if isinstance(value, list):
        items = [_constants([item]) for item in value]
        return {"type": ["array"], "prefixItems": items, "minItems": len(items), "items": NOTHING}
    properties = {name: _constants([item]) for name, item in value.items()}
    closed = {"required": list(value), "additionalProperties": NOTHING}
    return {"type": ["object"], "properties": properties, **closed}


def _past_whole(bound: float, inwards: float) -> float:
    """llguidance lets 2 pass for "over 2" if the other bound is 2.5, and likewise below zero."""
    leads_to_zero = bound != 0 and (bound > 0) != (inwards > 0)
    if leads_to_zero or bound != int(bound) or math.ulp(bound) >= 1:
        return bound
    # It reads only 15 digits exactly, so the next double would be no step.
    places = max(15 - len(str(abs(int(bound)))), 0)
    step = min(10**-places, 0.5) if bound else _NEAREST_TO_ZERO
    return bound + math.copysign(step, inwards)


def _is_exact(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return all(_is_exact(item) for item in value)
    if isinstance(value, float) and abs(value) < _LARGEST_CONSTANT:
        # It reads the digits as one whole number, and divides that.
        value = _digits(value)
    return not isinstance(value, int | float) or abs(value) < _LARGEST_CONSTANT


def _digits(number: float) -> int:
    return int(repr(number).removesuffix(".0").partition("e")[0].replace(".", ""))
