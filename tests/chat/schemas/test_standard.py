"""Schemas as generators write them, and the keywords that only a validator can hold."""

# ruff: noqa: E501 (a row of a table is one line)
import json
from datetime import datetime, time, timedelta
from enum import IntEnum, StrEnum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, TypeAdapter

from ingle.chat.schemas.validator import CheckFailed, fault_of, find_fault
from ingle.types import Tool
from tests.support.chat.constrained import answer, fits, model, record

Tide = StrEnum("Tide", ["ebb", "flood"])
Level = IntEnum("Level", ["low", "high"])
NUMBER = {"type": "integer"}
ADDRESS = {"type": "object", "properties": {"city": {"type": "string"}}}
ZOD_EMAIL = r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


class Visit(BaseModel):
    first_name: str = Field("", pattern=r"^[\w ]+$", max_length=20)
    letters: str = Field("", pattern=r"^[^\W\d_]\w*$")
    at: time | None = None
    when: datetime | None = None
    lasts: timedelta | None = None


def of(annotation):
    return TypeAdapter(annotation).json_schema()


def text(pattern, **more):
    return {"type": "string", "pattern": pattern, **more}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (of(dict[Tide, int]), {"flood": 1, "ebb": 2}, {"neap": 1}),
        (of(dict[Level, int]), {"2": 1}, {"3": 1}),
        (of(set[Tide]), ["flood", "ebb"], ["ebb", "ebb"]),
        (of(Annotated[Cat | Dog, Field(discriminator="kind")]), {"kind": "dog"}, {}),
        (NUMBER | {"nullable": True}, None, "1"),
        ({"enum": ["a"], "type": "string", "x-nullable": True}, None, "b"),
        ({"allOf": [{"$ref": "#/components/n"}], "nullable": True, "components": {"n": NUMBER}}, None, ""),
        ({"properties": {"a": NUMBER | {"required": True}}}, {"a": 1}, {}),
        ({"type": "object", "properties": [], "required": {}, "additionalProperties": []}, {"a": 1}, []),
        ({"properties": {"a": [], "b": {"type": "array", "items": []}}}, {"b": [1], "a": 2}, {"b": 1}),
        ({"properties": {"a": NUMBER}, "required": {"1": "a"}}, {"a": 1}, {}),
        (NUMBER | {"enum": None, "items": None, "required": None, "minimum": None}, 1, None),
        ({"properties": {"a": {"not": {}}, "b": NUMBER}}, {"b": 1}, {"a": 1}),
        (text(r"^\d\d:\d\d$", format="time"), "09:30", "9:30"),
        (text(r"^[\w-.]+\/[^]{x}[[]\ud83d\ude00\Z"), "a-b./\n{x}[😀", "a/"),
        (text(r"^[^]]{,2}$"), "ab", "a]"),
        ({"type": "array", "items": [NUMBER, {"$ref": "#/items/0"}]}, [1, 2], [1, "2"]),
        ({"oneOf": [ADDRESS, {"properties": {"zip": NUMBER}}]}, {"zip": 1}, {"city": "a", "zip": 1}),
        ({"properties": dict.fromkeys("abc", True), "required": ["b"], "maxProperties": 2}, {"c": 1, "b": 2}, {"a": 1, "c": 2}),
        ({"properties": dict.fromkeys("abc", True), "minProperties": 2}, {"c": 1, "a": 2}, {"a": 1}),
    ],
)  # fmt: skip
def test_the_grammar_alone_holds_what_an_author_meant(schema, good, bad):
    assert not answer(schema).answer_form.needs_check
    assert fits(schema, good)
    assert not fits(schema, bad)


@pytest.mark.parametrize(
    ("keyword", "schema", "good", "bad"),
    [
        ("uniqueItems", of(set[int]), [1, 2], [1, 1]),
        ("not", {"type": "string", "not": {"const": ""}}, "a", ""),
        ("if", NUMBER | {"if": {"minimum": 5}, "then": {"multipleOf": 2}}, 6, 7),
        ("contains", {"type": "array", "contains": {"const": 1}}, [2, 1], [2]),
        ("dependentRequired", {"properties": {"a": {}}, "dependencies": {"a": ["b"]}}, {"a": 1, "b": 2}, {"a": 1}),
        ("oneOf", {"oneOf": [NUMBER, {"type": "number"}]}, 1.5, 1),
        ("oneOf", {"oneOf": [record(a=NUMBER), record(a={"type": "number"})]}, {"a": 1.5}, {"a": 1}),
        ("pattern", text(r"^(?!admin)[a-z]+$"), "adam", "admins"),
        ("pattern", text(r"^(\w)-\1\b"), "a-a", "a-b"),
        ("pattern", text("(?x)^a  # first\n b$"), "ab", "a b"),
        ("format", {"type": "string", "format": "regex"}, "a+", "("),
        ("multipleOf", {"type": "number", "multipleOf": 0.07}, 0.21, 0.2),
        ("multipleOf", NUMBER | {"multipleOf": 2**30}, 2**31, 2),
        ("multipleOf", {"allOf": [{"multipleOf": 65537}, {"multipleOf": 65539}]}, 65537 * 65539, 65537),
        ("maximum", NUMBER | {"maximum": 2**64 - 1}, 2**64 - 1, 2**64),
        ("propertyNames", {"propertyNames": text("^(?!b)")}, {"a": 1}, {"b": 1}),
        ("minimum", {"patternProperties": {"a": NUMBER, "b": {"minimum": 5}}}, {"ab": 5}, {"ab": 4}),
    ],
)  # fmt: skip
def test_the_validator_holds_the_rest_and_names_the_keyword(keyword, schema, good, bad):
    structure = answer(record(field=schema))
    assert structure.answer_form.needs_check
    assert fits(record(field=schema), {"field": good})
    fault = fault_of(structure.answer_form.whole, json.dumps({"field": bad}))
    assert fault.startswith(f"`{keyword}` fails at #/field")


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (text(ZOD_EMAIL, format="email"), "a.b@example.org", "a..b@example.org"),
        (text(r"^(?=.*[A-Z])(?=.*\d)\w{4,}$"), "ab1C", "ab1c"),
        ({"type": "object", "propertyNames": text(r"^\d+$")}, {"12": 1}, {"a": 1}),
        ({"patternProperties": {"^a|b$": NUMBER}, "additionalProperties": False}, {"cb": 1}, {"c": 1}),
    ],
)  # fmt: skip
def test_the_grammar_keeps_what_it_can_of_such_a_keyword(schema, good, bad):
    assert fits(schema, good)
    assert not model().accepts(answer(schema), json.dumps(bad))


@pytest.mark.parametrize(
    "parameters",
    [
        {"type": "object"},
        {"type": "OBJECT", "properties": None, "required": None},
        {"type": "object", "properties": [], "required": []},
        {"type": "object", "properties": {}, "title": "A", "$schema": "urn:any"},
        {"type": "null"},
        {"description": "Takes nothing."},
    ],
)
def test_a_tool_that_declares_no_arguments_gets_none(parameters):
    speaker = model("Hermes")
    structure = speaker.structure(Tool("f", None, parameters, strict=True))
    assert speaker.accepts(structure, speaker.calls.write([("f", {})]))
    assert not speaker.accepts(structure, speaker.calls.write([("f", {"a": 1})]))


@pytest.mark.parametrize("others", [True, {}, []])
def test_a_tool_may_ask_for_any_arguments(others):
    speaker = model("Hermes")
    structure = speaker.structure(Tool("f", None, {"additionalProperties": others}))
    assert speaker.accepts(structure, speaker.calls.write([("f", {"a": 1})]))


@pytest.mark.parametrize(
    ("item", "good"),
    [
        ({"oneOf": [ADDRESS, {"type": "object", "properties": {"zip": NUMBER}}]}, {"city": "a"}),
        ({"oneOf": [record(a=NUMBER), {"allOf": [record(a=NUMBER), record(b=NUMBER)]}]}, {"a": 1, "b": 2}),
        (text("^[[:alpha:]]+[[:space:][:punct:]]+[^[:digit:]]$"), "aB [~x"),
        (text(r"^\w+$"), "a_1"),
    ],
)  # fmt: skip
def test_the_validator_passes_what_the_grammar_was_meant_to(item, good):
    assert fits({"type": "array", "items": item, "uniqueItems": True}, [good])


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("first_name", ["José Müller", "अनिल"], "a-b"),
        ("letters", ["éa1"], "-a"),
        ("at", ["12:30:00", "12:30:00Z"], "25:00:00"),
        ("when", ["2024-02-29T12:30:00", "2024-02-29T12:30:00+01:00"], "2023-02-29T12:30:00"),
        ("lasts", ["PT1.5S", "-P1D", "P1Y35D", "PT1H30S"], "PT"),
    ],
)
def test_pydantic_gets_what_it_allows_and_others_what_the_standard_does(name, good, bad):
    schema = of(Visit)
    for value in good:
        Visit.model_validate({name: value})
        assert fits(schema, {name: value})
        assert not fault_of(answer(schema).answer_form.whole, json.dumps({name: value}))
    assert not fits(schema, {name: bad})
    untitled = {key: value for key, value in schema["properties"][name].items() if key != "title"}
    assert not fits(record(**{name: untitled}), {name: good[0]})


def test_a_check_that_would_never_end_is_ended():
    twice = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    schema = {"$ref": "#/$defs/d0", "$defs": twice | {"d60": NUMBER}}
    with pytest.raises(CheckFailed, match="3 seconds"):
        find_fault(json.dumps(schema), "1")
