"""Rewrites a schema so that it holds only keywords that the grammar enforces.

llguidance passes over what it does not know, and obeys options that a schema sets for itself. So
it is never shown a client's schema, only this copy.
"""

import json
import math
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from ingle.chat.schemas.patterns import check_pattern
from ingle.chat.schemas.proofs import REFERENCE, Schema, are_disjoint, can_end, have_small_multiple
from ingle.chat.schemas.string_formats import FORMATS, UNENFORCEABLE_FORMATS
from ingle.engine.compiler import grammar_error

if TYPE_CHECKING:
    from referencing._core import Resolver

TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")
NOTHING: Schema = {"enum": []}

_UNENFORCEABLE = {
    *("not", "if", "contains", "uniqueItems", "propertyNames", "$dynamicRef", "$recursiveRef"),
    *("dependencies", "dependentRequired", "dependentSchemas", "unevaluatedItems"),
    *("unevaluatedProperties", "extends", "disallow", "divisibleBy"),
}
_MAY_ADD_PROPERTIES = {"if", "dependencies", "dependentSchemas", "extends"}
_HARMLESS: dict[str, list[Any]] = {
    "uniqueItems": [False],
    "propertyNames": [True, {}, {"type": "string"}],
    "unevaluatedItems": [True],
    "unevaluatedProperties": [True],
    "dependencies": [{}],
}
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_OBJECT_KEYWORDS = {"properties", "patternProperties", "required", "minProperties"}
_MOST_DEFINITIONS = 1000
# llguidance holds integer bounds in 64 bits, and constants as doubles.
_LARGEST_BOUND = 9e18
_LARGEST_CONSTANT = 2**53
_LONGEST_STRING = 2**32 - 1
_NEAREST_TO_ZERO = 1e-30
# For `multipleOf` it visits every remainder, and no limit of its own stops that.
_MOST_REMAINDERS = 2**20


class Unenforceable(Exception):
    def __init__(self, keyword: str, reason: str) -> None:
        super().__init__(f"cannot enforce `{keyword}`: {reason}")


def reduce_schema(schema: Mapping[str, Any], strict: bool, ignored: Collection[str] = ()) -> Schema:
    """The copy. Its references all lead to its own `$defs`, and its `format`s are patterns.

    What cannot be enforced raises `Unenforceable` if `strict`, and is left out otherwise. So is
    what `ignored` names: a keyword everywhere, or in one place, as in `#/items/enum`.
    """
    return _Reduction(schema, strict, ignored).result


def places_of(schema: Mapping[str, Any], keywords: Collection[str]) -> list[str]:
    places = _Reduction(schema, strict=False, ignored=()).places
    return [place for place, keyword in places.items() if keyword in keywords]


class _Reduction:
    def __init__(self, schema: Mapping[str, Any], strict: bool, ignored: Collection[str]) -> None:
        self._strict = strict
        self._ignored = set(ignored)
        self.places: dict[str, str] = {}
        self._names: dict[int, str] = {}
        self._unvisited: list[tuple[str, Any, Resolver[Any]]] = []
        self._objects: list[Schema] = []
        self._exclusive_unions: list[Schema] = []
        self._multiples: list[Schema] = []
        self._merges_objects = False
        self._draft = specification_with(str(schema.get("$schema")), default=DRAFT202012)
        # A registry that is given no way to retrieve fetches nothing.
        resource = self._draft.create_resource(dict(schema))
        resolver: Resolver[Any] = Registry().with_resource("", resource).resolver()
        self.result = self._schema(resource.contents, resolver, "#")
        definitions: Schema = {}
        while self._unvisited:
            reference, target, resolver = self._unvisited.pop()
            definitions[self._names[id(target)]] = self._schema(target, resolver, reference)
        if not can_end(self.result, definitions):
            raise Unenforceable("$ref", "every value would have to contain itself")
        if definitions:
            self.result["$defs"] = definitions
        for node in self._exclusive_unions:
            if "anyOf" not in node and are_disjoint(node["oneOf"], definitions):
                node["anyOf"] = node.pop("oneOf")
            else:
                self._merges_objects = True
        self._close_objects()
        self._check_multiples()

    def _ignores(self, keyword: str, place: str) -> bool:
        return keyword in self._ignored or place in self._ignored

    def _close_objects(self) -> None:
        """Keep a model from inventing properties, unless other subschemas may declare more."""
        if not self._merges_objects:
            for node in self._objects:
                if set(node.get("required", ())) <= set(node["properties"]):
                    node.setdefault("additionalProperties", NOTHING)

    def _check_multiples(self) -> None:
        if self._merges_objects and not have_small_multiple(self._multiples):
            if self._strict:
                raise Unenforceable("multipleOf", "together, its values have too many digits")
            for node in self._multiples:
                del node["multipleOf"]

    def _schema(self, node: Any, resolver: "Resolver[Any]", path: str) -> Schema:
        if isinstance(node, bool):
            return {} if node else dict(NOTHING)
        if not isinstance(node, Mapping):
            raise ValueError("it must hold schemas")
        if isinstance(node.get("$id", node.get("id")), str):
            resolver = resolver.in_subresource(self._draft.create_resource(node))
        reduced: Schema = {}
        for keyword, value in node.items():
            place = f"{path}/{keyword}"
            self.places[place] = keyword
            if self._ignores(keyword, place) and keyword != "oneOf":
                continue
            try:
                addition = self._keyword(keyword, value, node, resolver, place)
            except (ValueError, OverflowError) as error:
                if self._strict:
                    raise Unenforceable(keyword, f"{error} (at {path})") from None
                self._merges_objects |= keyword in _MAY_ADD_PROPERTIES
                continue
            if "allOf" in addition or not reduced.keys().isdisjoint(addition):
                reduced.setdefault("allOf", []).extend(addition.get("allOf", [addition]))
            else:
                reduced |= addition
        if reduced.get("properties") and reduced.keys().isdisjoint(
            ("patternProperties", "minProperties")
        ):
            self._objects.append(reduced)
        if "multipleOf" in reduced:
            self._multiples.append(reduced)
        if "oneOf" in reduced:
            self._exclusive_unions.append(reduced)
        parts = sum(key in reduced for key in ("$ref", "anyOf", "oneOf"))
        parts += len(reduced.get("allOf", ())) + (not _OBJECT_KEYWORDS.isdisjoint(reduced))
        self._merges_objects |= parts > 1
        return reduced

    def _keyword(
        self, keyword: str, value: Any, node: Mapping[str, Any], at: "Resolver[Any]", path: str
    ) -> Schema:
        """What stands for one keyword in the copy. Raises ValueError with the reason if nothing."""
        if keyword in _UNENFORCEABLE:
            _need(value in _HARMLESS.get(keyword, ()), "no grammar can express it")
        elif keyword == "$ref":
            return {keyword: REFERENCE + self._definition(value, at)}
        elif keyword in _COMBINATORS:
            _need(isinstance(value, list) and value != [], "it must be a list of schemas")
            options = [self._schema(item, at, f"{path}/{i}") for i, item in enumerate(value)]
            return {"anyOf" if self._ignores(keyword, path) else keyword: options}
        elif keyword in ("properties", "patternProperties"):
            _need(isinstance(value, Mapping), "it must be an object")
            for pattern in value if keyword == "patternProperties" else ():
                check_pattern(pattern)
            return {keyword: {k: self._schema(v, at, f"{path}/{k}") for k, v in value.items()}}
        elif keyword in ("items", "prefixItems") and isinstance(value, list):
            return {"prefixItems": [self._schema(item, at, path) for item in value]}
        elif keyword == "additionalItems":
            if isinstance(node.get("items"), list):
                return {"items": self._schema(value, at, path)}
        elif keyword == "additionalProperties":
            # Without its patterns, this would apply to the properties that they stood for.
            patterns = path.removesuffix(keyword) + "patternProperties"
            if not ("patternProperties" in node and self._ignores("patternProperties", patterns)):
                return {keyword: self._schema(value, at, path)}
        elif keyword in ("items", "prefixItems"):
            _need(keyword == "items", "it must be a list of schemas")
            return {keyword: self._schema(value, at, path)}
        else:
            return _assertion(keyword, value, node)
        return {}

    def _definition(self, reference: Any, resolver: "Resolver[Any]") -> str:
        try:
            found = resolver.lookup(reference)
        except (Unresolvable, AttributeError, TypeError):
            raise ValueError(f"{reference!r} is not in the schema, and is never fetched") from None
        _need(isinstance(found.contents, Mapping | bool), f"{reference!r} is not a schema")
        if id(found.contents) not in self._names:
            _need(len(self._names) < _MOST_DEFINITIONS, f"it has over {_MOST_DEFINITIONS} targets")
            self._names[id(found.contents)] = f"d{len(self._names)}"
            self._unvisited.append((reference, found.contents, found.resolver))
        return self._names[id(found.contents)]


def _assertion(keyword: str, value: Any, node: Mapping[str, Any]) -> Schema:
    """The same for keywords that hold no schema. Annotations leave nothing."""
    if keyword == "type":
        # Schemas that were written for Gemini have them in capitals. Ollama's SDK joins a union.
        if isinstance(value, str) and ", " in value:
            value = value.split(", ")
        types = [str(name).lower() for name in (value if isinstance(value, list) else [value])]
        _need(types != [] and all(name in TYPES for name in types), f"{value!r} is not a type")
        value = types if isinstance(value, list) else types[0]
    elif keyword in ("enum", "const"):
        values = [value] if keyword == "const" else value
        _need(isinstance(values, list), "it must be a list")
        _need(_is_exact(values), "it holds a number too long to match exactly")
        return {"enum": values}
    elif keyword == "required":
        names = value if isinstance(value, list) else [None]
        _need(all(isinstance(name, str) for name in names), "it must be a list of names")
    elif keyword in _COUNTS:
        _need(_is_number(value) and value >= 0 and value == int(value), "it must be a count")
        return {keyword: min(int(value), _LONGEST_STRING) if keyword == "maxLength" else int(value)}
    elif keyword in _BOUNDS:
        return _bound(keyword, value, node)
    elif keyword == "multipleOf":
        _need(_is_number(value) and value > 0, "it must be a positive number")
        _need(value <= _LARGEST_BOUND, "it is too large")
        _need(int(str(_digits(value)).rstrip("0")) <= _MOST_REMAINDERS, "it has too many digits")
    elif keyword == "pattern":
        _need(isinstance(value, str), "it must be a string")
        check_pattern(value)
        error = grammar_error("start: %json " + json.dumps({"type": "string", "pattern": value}))
        _need(not error, error)
    elif keyword == "format":
        _need(str(value) not in UNENFORCEABLE_FORMATS, f"no grammar can express {value!r}")
        return {"pattern": f"^(?:{FORMATS[value]})$"} if str(value) in FORMATS else {}
    else:
        return {}
    return {keyword: value}


def _bound(keyword: str, value: Any, node: Mapping[str, Any]) -> Schema:
    if isinstance(value, bool) and keyword.startswith("exclusive"):  # as in draft 4
        inclusive = keyword.removeprefix("exclusive").lower()
        return _bound(keyword, node[inclusive], node) if value and inclusive in node else {}
    _need(_is_number(value), "it must be a number")
    inwards = math.inf if keyword.endswith("inimum") else -math.inf
    if abs(value) > _LARGEST_BOUND:
        _need((value > 0) != (inwards > 0), "it is too large")
        value = _LARGEST_BOUND if value > 0 else -_LARGEST_BOUND
    if abs(value) >= _LARGEST_CONSTANT:
        value = math.nextafter(value, inwards)
    elif keyword.startswith("exclusive") and node.get("type") != "integer":
        value = _past_whole(value, inwards)
    return {keyword: value}


def _past_whole(bound: float, inwards: float) -> float:
    """llguidance lets 2 pass for "over 2" if the other bound is 2.5, and likewise below zero."""
    leads_to_zero = bound != 0 and (bound > 0) != (inwards > 0)
    if leads_to_zero or bound != int(bound) or math.ulp(bound) >= 1:
        return bound
    # It reads only 15 digits exactly, so the next double would be no step.
    places = max(15 - len(str(abs(int(bound)))), 0)
    step = min(10**-places, 0.5) if bound else _NEAREST_TO_ZERO
    return bound + math.copysign(step, inwards)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value == value


def _is_exact(value: Any) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        return all(_is_exact(item) for item in value)
    if isinstance(value, float) and abs(value) < _LARGEST_CONSTANT:
        # It reads the digits as one whole number, and divides that.
        value = _digits(value)
    return not isinstance(value, int | float) or abs(value) < _LARGEST_CONSTANT


def _digits(number: float) -> int:
    return int(repr(number).removesuffix(".0").partition("e")[0].replace(".", ""))


def _need(condition: bool, reason: str) -> None:
    if not condition:
        raise ValueError(reason)
