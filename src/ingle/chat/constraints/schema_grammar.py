"""From a client's schema to the grammar of its values, and to what that grammar leaves undone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ingle.chat.formats.arguments.notation import Notation
from ingle.chat.formats.lark import Lark
from ingle.chat.schemas.proofs import Unenforceable
from ingle.chat.schemas.reduce import ReducedSchema
from ingle.chat.schemas.shapes import Parameters
from ingle.chat.schemas.standard import StandardSchema

_MAY_DECLARE = (
    *("properties", "patternProperties", "additionalProperties", "propertyNames"),
    *("unevaluatedProperties", "minProperties", "required", "$ref", "allOf", "anyOf", "oneOf"),
    *("if", "dependencies", "dependentSchemas", "enum", "const"),
)


@dataclass(frozen=True, slots=True)
class SchemaGrammar:
    """A schema in one notation. It holds schemas as JSON, so that it can be the key of a cache."""

    reduced: str
    grammar: str
    whole: str
    """The standard schema."""
    needs_check: bool
    """Whether the grammar allows values that `whole` does not."""
    has_free_names: bool
    """Whether the grammar lets a name occur twice in an object."""
    names: tuple[str, ...]
    """All that it lists, in order, if the grammar lets some of those occur twice."""
    says_more: bool
    """Whether it has descriptions, or keywords that the grammar leaves out."""

    def parameters(self) -> Parameters:
        return Parameters(json.loads(self.reduced))


@lru_cache(maxsize=1024)  # agents send the same tools with every turn
def form_of(source: str, notation: Notation, strict: bool) -> SchemaGrammar:
    """Raises `Unenforceable`."""
    try:
        standard = StandardSchema(json.loads(source), strict)
        reduced = ReducedSchema(standard.schema, strict)
        lark, parameters = Lark(), Parameters(reduced.schema)
        grammar = lark.text(notation.rule(lark, parameters))
    except RecursionError:
        raise Unenforceable("$ref", "it nests too deeply") from None
    return SchemaGrammar(
        json.dumps(reduced.schema),
        grammar,
        json.dumps(standard.schema),
        not (reduced.is_whole and parameters.is_whole),
        parameters.has_free_names,
        tuple(sorted(parameters.names)) if parameters.has_wide_object else (),
        standard.has_descriptions or not reduced.is_whole,
    )


def as_object(parameters: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """A tool's schema. One that declares no arguments, in whatever words, takes none."""
    parameters = {**(parameters or {}), "nullable": None, "x-nullable": None}
    given = parameters.get("type") or "object"
    types = {str(name).lower() for name in (given if isinstance(given, list) else [given])}
    if types.isdisjoint(("object", "null")):
        raise Unenforceable("type", "the parameters must be an object")
    is_open = parameters.get("additionalProperties") in ({}, [])
    if not (is_open or any(map(parameters.get, _MAY_DECLARE))):
        return {"type": "object", "additionalProperties": False}
    return {**parameters, "type": "object"}
