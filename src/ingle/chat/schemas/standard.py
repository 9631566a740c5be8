"""Rewrites a schema, as any generator or draft spells it, in JSON Schema 2020-12.

llguidance passes over what it does not know, and obeys options that a schema sets for itself. A
validator would fetch references. So neither is ever shown a client's schema, only this copy.
"""

import json
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT201909, DRAFT202012, specification_with

from ingle import quota
from ingle.chat.schemas.enforce import json_rule, rule_error
from ingle.chat.schemas.patterns import anchors, loosened, respelled, with_unicode_words
from ingle.chat.schemas.proofs import REFERENCE, Schema, Unenforceable
from ingle.chat.schemas.string_formats import PYDANTIC_FORMATS

if TYPE_CHECKING:
    from referencing._core import Resolver

TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")
COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")

_ONE_SCHEMA = (
    *("additionalProperties", "items", "contains", "not", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_LISTS_OF_SCHEMAS = ("allOf", "anyOf", "oneOf", "prefixItems")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
# zod gives local times these formats, which demand a zone, and a pattern that says what it means.
_LOOSELY_USED_FORMATS = ("time", "date-time", "duration")
_MOST_DEFINITIONS = 1000


class StandardSchema:
    """A keyword that makes no sense raises `Unenforceable` if `strict`, and is left out if not."""

    def __init__(self, schema: Mapping[str, Any], strict: bool) -> None:
        self._strict = strict
        self.has_descriptions = False
        self._names: dict[int, str] = {}
        self._unvisited: list[tuple[str, Any, Resolver[Any]]] = []
        self._is_pydantic = _is_by_pydantic(schema)
        self._draft = specification_with(str(schema.get("$schema")), default=DRAFT202012)
        if self._draft is DRAFT202012 and '"items": [' in json.dumps(schema):
            self._draft = DRAFT201909  # the last in which a reference can lead into such a list
        # A registry that is given no way to retrieve fetches nothing.
        resource = self._draft.create_resource(dict(schema))
        resolver: Resolver[Any] = Registry().with_resource("", resource).resolver()
        self.schema = self._schema(resource.contents, resolver, "#")
        """Without annotations. Its references all lead to its own `$defs`."""
        while self._unvisited:
            reference, target, resolver = self._unvisited.pop()
            definition = self._schema(target, resolver, reference)
            self.schema.setdefault("$defs", {})[self._names[id(target)]] = definition

    def _schema(self, node: Any, resolver: "Resolver[Any]", path: str) -> Schema:
        quota.check()
        if isinstance(node, bool):
            return {} if node else {"enum": []}
        node = _mapping(node, "it must hold schemas")
        if isinstance(node.get("$id", node.get("id")), str):
            resolver = resolver.in_subresource(self._draft.create_resource(node))
        self.has_descriptions |= bool(node.get("description"))
        standard: Schema = {}
        for keyword, value in node.items():
            if value is None and keyword != "const":  # as Go and C# write what is not set
                continue
            try:
                addition = self._keyword(keyword, value, node, resolver, f"{path}/{keyword}")
            except (ValueError, OverflowError) as error:
                if self._strict:
                    raise Unenforceable(keyword, f"{error} (at {path})") from None
                continue
            for name, added in addition.items():
                if name in ("allOf", "required"):
                    standard[name] = [*standard.get(name, ()), *added]
                elif name in standard and name not in BOUNDS:
                    standard.setdefault("allOf", []).append({name: added})
                else:
                    standard[name] = added
        if "required" in standard:
            standard["required"] = list(dict.fromkeys(standard["required"]))
        if "patternProperties" not in standard and node.get("patternProperties"):
            standard.pop("additionalProperties", None)  # it would apply to what they stood for
        if True in (node.get("nullable"), node.get("x-nullable")):  # OpenAPI 3.0 and 2.0
            return {"anyOf": [standard, {"type": ["null"]}]}
        return standard

    def _keyword(
        self, keyword: str, value: Any, node: Mapping[str, Any], at: "Resolver[Any]", path: str
    ) -> Schema:
        """What stands for one keyword in the copy. Raises ValueError with the reason if nothing."""
        if keyword in _REFERENCES:
            return {"$ref": REFERENCE + self._definition(value, at)}
        if keyword == "items" and isinstance(value, list):
            keyword = "prefixItems"
        if keyword == "additionalItems" and isinstance(node.get("items"), list):
            keyword = "items"
        if keyword == "extends":
            keyword, value = "allOf", value if isinstance(value, list) else [value]
        if keyword in _ONE_SCHEMA:
            return {keyword: self._schema(value, at, path)}
        if keyword in _LISTS_OF_SCHEMAS:
            _need(isinstance(value, list), "it must be a list of schemas")
            options = [self._schema(item, at, f"{path}/{i}") for i, item in enumerate(value)]
            tag = node.get("discriminator")
            tag = tag.get("propertyName") if isinstance(tag, Mapping) else None
            if keyword == "oneOf" and options and isinstance(tag, str):
                # The reader picks the option by this property, even if a default makes it optional.
                return {"anyOf": options, "required": [tag]}
            return {keyword: options} if options else {}
        if keyword == "propertyNames":
            return {keyword: self._schema(self._as_names(value, at), at, path)}
        if keyword in ("properties", "patternProperties"):
            named = _mapping(value, "it must be an object")
            name_of = self._pattern if keyword == "patternProperties" else str
            schemas = {name_of(k): self._schema(v, at, f"{path}/{k}") for k, v in named.items()}
            marked = [k for k in schemas if _says_required(named.get(k))]
            return {keyword: schemas, "required": marked} if marked else {keyword: schemas}
        if keyword in _DEPENDENCIES:
            dependencies: Schema = {}
            for name, needed in _mapping(value, "it must be an object").items():
                if isinstance(needed, list):
                    dependencies.setdefault("dependentRequired", {})[name] = _names(needed)
                else:
                    schema = self._schema(needed, at, f"{path}/{name}")
                    dependencies.setdefault("dependentSchemas", {})[name] = schema
            return dependencies
        if keyword == "pattern":
            return {keyword: self._pattern(value)}
        assertion = _assertion(keyword, value, node)
        if self._is_pydantic and assertion.get("format") in PYDANTIC_FORMATS:
            return {"pattern": f"^{PYDANTIC_FORMATS[value]}$"}
        return assertion

    def _pattern(self, value: Any) -> str:
        _need(isinstance(value, str), "it must be a string")
        pattern = respelled(value)
        _need((len(pattern) - len(pattern.rstrip("\\"))) % 2 == 0, "it ends within an escape")
        for part in loosened(pattern):
            error = rule_error(json_rule({"type": "string", "pattern": part}))
            # Those other errors are about what it can enforce, not about the syntax.
            _need(not error or "JSON schema:" in error, error)
        return with_unicode_words(pattern) if self._is_pydantic else pattern

    def _as_names(self, node: Any, resolver: "Resolver[Any]") -> Any:
        """pydantic gives the keys of a `dict[IntEnum, ...]` as numbers, which no name can be."""
        target = node
        if isinstance(node, Mapping) and "$ref" in node:
            target = _lookup(node["$ref"], resolver).contents
        listed = target.get("enum") if isinstance(target, Mapping) else None
        if not isinstance(listed, list) or all(isinstance(name, str) for name in listed):
            return node
        return {"enum": [name if isinstance(name, str) else json.dumps(name) for name in listed]}

    def _definition(self, reference: Any, resolver: "Resolver[Any]") -> str:
        found = _lookup(reference, resolver)
        is_schema = isinstance(found.contents, Mapping | bool) or found.contents == []
        _need(is_schema, f"{reference!r} is not a schema")
        if id(found.contents) not in self._names:
            _need(len(self._names) < _MOST_DEFINITIONS, f"it has over {_MOST_DEFINITIONS} targets")
            self._names[id(found.contents)] = f"d{len(self._names)}"
            self._unvisited.append((reference, found.contents, found.resolver))
        return self._names[id(found.contents)]


def _is_by_pydantic(schema: Mapping[str, Any]) -> bool:
    """It names no draft, and makes a field's title from its name."""

    def members(node: Any, keyword: str) -> Mapping[str, Any]:
        found = node.get(keyword) if isinstance(node, Mapping) else None
        return found if isinstance(found, Mapping) else {}

    return "$schema" not in schema and any(
        isinstance(field, Mapping) and field.get("title") == name.title().replace("_", " ").strip()
        for model in (schema, *members(schema, "$defs").values())
        for name, field in members(model, "properties").items()
    )


def _lookup(reference: Any, resolver: "Resolver[Any]") -> Any:
    try:
        return resolver.lookup(reference)
    except (Unresolvable, AttributeError, TypeError):
        raise ValueError(f"{reference!r} is not in the schema, and is never fetched") from None


def _assertion(keyword: str, value: Any, node: Mapping[str, Any]) -> Schema:
    """The same for keywords that hold no schema. Annotations leave nothing."""
    if keyword == "type":
        # Schemas that were written for Gemini have them in capitals. Ollama's SDK joins a union.
        given = value.split(", ") if isinstance(value, str) else _listed(value)
        types = [str(name).lower() for name in (given if isinstance(given, list) else [given])]
        _need(types != [] and all(name in TYPES for name in types), f"{value!r} is not a type")
        value = list(dict.fromkeys(types))
    elif keyword == "enum":
        _need(isinstance(value := _listed(value), list), "it must be a list")
    elif keyword == "required":
        return {} if isinstance(value, bool) else {keyword: _names(value)}
    elif keyword in (*COUNTS, "minContains", "maxContains"):
        _need(_is_number(value) and value >= 0 and value == int(value), "it must be a count")
        value = int(value)
    elif keyword in BOUNDS:
        if isinstance(value, bool) and keyword.startswith("exclusive"):  # as in draft 4
            inclusive = keyword.removeprefix("exclusive").lower()
            if not value or node.get(inclusive) is None:
                return {}
            value = node[inclusive]
        _need(_is_number(value), "it must be a number")
        if value == (-math.inf if keyword.endswith("inimum") else math.inf):
            return {}
    elif keyword in ("multipleOf", "divisibleBy"):
        _need(_is_number(value) and value > 0, "it must be a positive number")
        keyword = "multipleOf"
    elif keyword == "format":
        is_spelled_out = all(anchors(str(node.get("pattern"))))
        if not isinstance(value, str) or (value in _LOOSELY_USED_FORMATS and is_spelled_out):
            return {}
    elif keyword == "uniqueItems":
        return {keyword: True} if value else {}
    elif keyword != "const":
        _need(keyword != "disallow", "JSON Schema has replaced it with `not`")
        return {}
    return {keyword: value}


def _says_required(node: Any) -> bool:
    """As in draft 3, and in many schemas that are written by hand."""
    return isinstance(node, Mapping) and node.get("required") is True


def _mapping(value: Any, reason: str) -> Mapping[str, Any]:
    """PHP and Lua have one type for lists and mappings, and write an empty one as they please."""
    _need(isinstance(value, Mapping) or value == [], reason)
    return value or {}


def _listed(value: Any) -> Any:
    """PHP also writes a list that has gaps as an object."""
    is_list = isinstance(value, Mapping) and all(map(str.isdigit, value))
    return list(value.values()) if is_list else value


def _names(value: Any) -> list[str]:
    names = _listed(value)
    is_sound = isinstance(names, list) and all(isinstance(name, str) for name in names)
    _need(is_sound, "it must be a list of names")
    return list(dict.fromkeys(names))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value == value


def _need(condition: bool, reason: str) -> None:
    if not condition:
        raise ValueError(reason)
