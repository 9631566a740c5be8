"""The fields that give a reply a form: OpenAI's `response_format`, and other servers' own."""

from collections.abc import Iterator
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from ingle.errors import InvalidRequest
from ingle.server.http.body import Fields, parse_json
from ingle.server.http.errors import bad_field, required
from ingle.server.routes.common.field_types import described, unsupported
from ingle.types import Constraint

_ANY_OBJECT = {"type": "object"}


def _parsed(value: object) -> object:
    try:
        return parse_json(value) if isinstance(value, str) else value
    except InvalidRequest:
        raise ValueError("must be a JSON Schema, or its JSON text") from None


def _format(value: object) -> dict[str, Any] | None:
    if isinstance(value, dict):
        return value
    if value not in ("", "json"):
        raise ValueError("must be 'json' or a JSON Schema")
    return _ANY_OBJECT if value else None


_Schema = Annotated[
    dict[str, Any], BeforeValidator(_parsed, json_schema_input_type=dict[str, Any] | str)
]
_Choices = Annotated[list[str], Field(min_length=1, fail_fast=True)]


class NamedSchema(Fields):
    schema_: Annotated[dict[str, Any], Field(alias="schema")]
    """Always enforced, whatever `strict` says."""
    description: str | None = None


class ResponseFormat(Fields):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None
    schema_: Annotated[dict[str, Any] | None, Field(alias="schema")] = None
    """Where llama-server's clients put the schema."""

    def constraints(self) -> Iterator[Constraint]:
        named = self.json_schema
        schema = described(named.schema_, named.description) if named else self.schema_
        if schema is None and self.type == "json_schema":
            raise required("response_format.json_schema")
        if self.type != "text":
            schema = _ANY_OBJECT if schema is None else schema
            yield Constraint("json_schema", schema, "response_format")


class StructuredOutputs(Fields):
    json_: Annotated[_Schema | None, Field(alias="json")] = None
    json_object: bool = False
    regex: str | None = None
    choice: _Choices | None = None
    grammar: str | None = None
    """In Lark or GBNF."""
    structural_tag: Annotated[Any, unsupported("use json, regex, choice or grammar")] = None
    whitespace_pattern: Annotated[Any, unsupported("JSON has one layout")] = None

    def constraints(self) -> Iterator[Constraint]:
        if self.json_object:
            yield Constraint("json_schema", _ANY_OBJECT, "structured_outputs.json_object")
        yield from _given("structured_outputs.", self.json_, self.regex, self.choice, self.grammar)


class ConstraintFields(Fields):
    response_format: ResponseFormat | None = None
    structured_outputs: StructuredOutputs | None = None
    guided_json: _Schema | None = None
    guided_regex: str | None = None
    guided_choice: _Choices | None = None
    guided_grammar: str | None = None
    """In Lark or GBNF."""
    grammar: str = ""
    """The same."""
    json_schema: _Schema | None = None
    """An empty one is the same as unset."""
    format: Annotated[
        dict[str, Any] | None,
        PlainValidator(_format, json_schema_input_type=Literal["json"] | dict[str, Any] | None),
    ] = None
    """`json` for any object, or a JSON Schema."""

    def constraint(self) -> Constraint | None:
        guided = (self.guided_json, self.guided_regex, self.guided_choice, self.guided_grammar)
        found = [
            *self.own_constraints(),
            *(self.response_format.constraints() if self.response_format else ()),
            *(self.structured_outputs.constraints() if self.structured_outputs else ()),
            *_given("guided_", *guided),
        ]
        if self.grammar:
            found.append(Constraint("lark", self.grammar, "grammar"))
        if self.json_schema:
            found.append(Constraint("json_schema", self.json_schema, "json_schema"))
        if self.format is not None:
            found.append(Constraint("json_schema", self.format, "format"))
        return reduce(_agreed, found) if found else None

    def own_constraints(self) -> Iterator[Constraint]:
        """From the fields that only one dialect has."""
        yield from ()


def _agreed(one: Constraint, other: Constraint) -> Constraint:
    """Clients that are written for several servers say the same in the words of each."""
    if _covers(one, other):
        return one
    if _covers(other, one):
        return other
    raise bad_field(other.param, f"cannot be used together with {one.param}.")


def _covers(one: Constraint, other: Constraint) -> bool:
    """Whether `other` asks for the same as `one`, or only for JSON beside its schema."""
    if isinstance(one.value, dict) and isinstance(other.value, dict):
        bare = {"description": None}
        return other.value == _ANY_OBJECT or one.value | bare == other.value | bare
    return (one.kind, one.value) == (other.kind, other.value)


def _given(
    prefix: str,
    schema: dict[str, Any] | None,
    regex: str | None,
    choices: list[str] | None,
    grammar: str | None,
) -> Iterator[Constraint]:
    if schema is not None:
        yield Constraint("json_schema", schema, f"{prefix}json")
    if regex is not None:
        yield Constraint("regex", regex, f"{prefix}regex")
    if choices is not None:
        yield Constraint("choice", tuple(choices), f"{prefix}choice")
    if grammar is not None:
        yield Constraint("lark", grammar, f"{prefix}grammar")
