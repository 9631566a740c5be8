import json
import random
import socket
from functools import partial

import pytest
from llguidance import LLParserLimits

from ingle.chat.schemas.enforce import _matcher, is_sentence, json_rule, rule_error, spelled
from ingle.chat.schemas.flat import flattened
from ingle.chat.schemas.string_formats import FORMATS
from ingle.errors import EngineError, InvalidRequest
from ingle.types import Constraint, Tool
from tests.support.chat.constrained import (
    answer,
    corpus_schemas,
    fits,
    model,
    parse,
    passes,
    record,
    validate,
)

MODEL = model()


def accepts(schema, text):
    return is_sentence(f"start: {json_rule(schema)}", text)


DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
PETS = {
    "oneOf": [{"$ref": "#/$defs/cat"}, {"$ref": "#/$defs/dog"}],
    "$defs": {
        kind: record(kind={"const": kind}, **{kind: {"enum": [1]}}) for kind in ("cat", "dog")
    },
}
TREE = record(children={"type": "array", "items": {"$ref": "#"}, "maxItems": 1})


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "object"}, {"a": [1, {"b": None}]}, [1]),
        ({"type": "integer", "minimum": -3, "exclusiveMaximum": 12}, 11, 12),
        ({"type": "integer", "minimum": 0, "maximum": 2**64 - 1}, 2**60, 2**64),
        ({"type": "integer", "maximum": 2**53 + 3}, 2**53, 2**53 + 4),
        ({**DRAFT_4, "type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"type": "number", "exclusiveMinimum": 0, "maximum": 0.5}, 0.001, 0),
        ({"type": "number", "exclusiveMinimum": 2, "exclusiveMaximum": 2.5}, 2.1, 2),
        ({"type": "number", "minimum": -100.5, "exclusiveMaximum": -100}, -100.1, -100),
        ({"allOf": [{"type": "number", "maximum": 0.5}, {"exclusiveMinimum": 0}]}, 0.5, 0),
        ({"allOf": [{"type": "integer"}, {"exclusiveMinimum": 2**52 + 2}]}, 2**52 + 3, 2**52 + 2),
        ({"type": "string", "minLength": 1, "maxLength": 2**53 - 1}, "a", ""),
        ({"type": "integer", "multipleOf": 10**7}, 3 * 10**7, 10**6),
        ({"type": "integer, string"}, "a", None),
        ({**DRAFT_4, "const": "ebb"}, "ebb", "flood"),
        ({"type": "string", "pattern": r"^\w{2}-\d{3}$"}, "ab-123", "ab-١٢٣"),
        ({"type": "string", "pattern": "[a-z]"}, "1a1", "111"),
        ({"type": "string", "format": "date"}, "2024-02-29", "2023-02-29"),
        ({"type": "string", "format": "date", "pattern": "^19"}, "1904-02-29", "1900-02-29"),
        ({"type": "string", "format": "path"}, "any text", 1),
        ({"type": "array", "items": [{"const": 1}], "additionalItems": False}, [1], [1, 1]),
        ({"const": "🦦 <tool_call>"}, "🦦 <tool_call>", "🦦"),
        (PETS, {"kind": "dog", "dog": 1}, {"kind": "dog", "cat": 1}),
        (TREE, {"children": [{"children": []}]}, {"children": [{}]}),
        ({"allOf": [record(a={"const": 1}), record(b={"const": 2})]}, {"a": 1, "b": 2}, {"a": 1}),
        ({**record(a={"const": 1}), "additionalProperties": True}, {"a": 1, "z": 2}, {"z": 2}),
        (record(a={"const": 1}), {"a": 1}, {"a": 1, "invented": 2}),
        (record(**{"not": {"const": 1}, "$ref": {"const": 2}}), {"not": 1, "$ref": 2}, {}),
        (
            {"$id": "urn:a", "$ref": "#tide", "$defs": {"x": {"$anchor": "tide", "const": 1}}},
            1,
            2,
        ),
    ],
)
def test_a_schema_is_enforced(schema, good, bad):
    assert fits(schema, good)
    assert not fits(schema, bad)


def test_zero_does_not_pass_an_exclusive_bound_with_a_sign():
    structure = answer({"type": "number", "minimum": -0.5, "exclusiveMaximum": 0})
    assert MODEL.accepts(structure, "-0.25")
    assert not MODEL.accepts(structure, "-0")


def test_a_text_too_much_for_the_lexer_is_an_error_and_spoils_no_later_check():
    schema = {"type": "string", "maxLength": 10**6}
    with pytest.raises(EngineError, match="lexer error"):
        accepts(schema, json.dumps("a" * 300_000))
    assert accepts(schema, json.dumps("é"))
    assert not accepts(schema, "1")


def test_checks_do_not_use_up_the_lexer_between_them(monkeypatch):
    monkeypatch.setattr(
        "ingle.engine.grammar.compiler._LIMITS", partial(LLParserLimits, max_lexer_states=200)
    )
    values = [f"{number} is one of the values" * 2 + str(number) for number in range(50)]
    assert all(accepts({"enum": values}, json.dumps(value)) for value in values)


def test_there_is_one_layout_whatever_the_schema_asks_of_llguidance():
    options = {"x-guidance": {"whitespace_flexible": True, "lenient": True}}
    structure = answer({**record(a={"type": "array"}), **options})
    assert MODEL.accepts(structure, '{"a": [1, "\\u00e9"]}')
    for text in ('{"a":[]}', '{"a":  []}', '{"a": []\n}', ' {"a": []}', '{"a": []} '):
        assert not MODEL.accepts(structure, text)


FAULTY = [
    ("pattern", {"type": "string", "pattern": "^(ab$"}),
    ("pattern", {"type": "string", "pattern": "^a\\"}),
    ("minimum", {"type": "integer", "minimum": 5, "maximum": 2}),
    ("minimum", {"type": "integer", "minimum": "5"}),
    ("const", {"const": 2**53 + 1}),
    ("const", {"const": 100.00000000000001}),
    ("type", {"type": "text"}),
    ("required", {"type": "object", "required": 1}),
    ("$ref", {"$ref": "#/$defs/missing"}),
]


@pytest.mark.parametrize(("keyword", "schema"), FAULTY)
def test_a_faulty_schema_is_refused_by_keyword(keyword, schema):
    with pytest.raises(InvalidRequest) as caught:
        answer(record(field=schema))
    assert f"`{keyword}`" in caught.value.message
    assert caught.value.param == "response_format"
    with pytest.raises(InvalidRequest) as caught:
        MODEL.structure(Tool("note", None, record(field=schema), strict=True))
    assert f"'note': cannot enforce `{keyword}`" in caught.value.message
    assert caught.value.param == "tools"


@pytest.mark.parametrize(("keyword", "schema"), FAULTY)
def test_a_tool_that_is_not_strict_is_held_to_the_rest(keyword, schema):
    rest = record(code={"type": "string", "pattern": "^[a-c]{2}$"}, field={})
    tool = Tool("note", None, record(**{**rest["properties"], "field": schema}))
    structure = MODEL.structure(tool, tool_choice="required", parallel_tool_calls=False)
    [(_, arguments)] = parse(structure, MODEL.ramble(structure, seed=1))[2]
    validate(rest, json.loads(arguments))


@pytest.mark.parametrize("schema", [{"$ref": "#"}, record(next={"$ref": "#"})])
def test_a_schema_that_no_finite_value_fits_is_refused(schema):
    with pytest.raises(InvalidRequest, match=r"`\$ref`.*contain itself"):
        answer(schema)


def test_a_reference_is_never_fetched(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"
        for reference in (address, (tmp_path / "schema.json").as_uri()):
            with pytest.raises(InvalidRequest, match=r"`\$ref`.*never fetched"):
                answer({"$ref": reference})
            lark = Constraint("lark", f"start: %json {json.dumps({'$ref': reference})}", "grammar")
            with pytest.raises(InvalidRequest):
                MODEL.constraint(MODEL.structure(constraint=lark))
        with pytest.raises(BlockingIOError):
            listener.accept()


EXAMPLES = {
    "date": "2026-12-31",
    "time": "23:59:01.5+02:00",
    "date-time": "2000-02-29T00:00:00Z",
    "duration": "P1Y2MT3H",
    "email": "a.b+c@mail.example.org",
    "hostname": "a-b.example.org",
    "ipv4": "192.0.2.255",
    "ipv6": "2001:db8::1",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
    "uri": "https://me@example.org:8/a/b%20c?d=e#f",
    "uri-reference": "../a/b?c",
    "json-pointer": "/a~1b/0",
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    schema = {"type": "string", "format": name}
    assert name not in EXAMPLES or fits(schema, EXAMPLES[name])
    assert not fits(schema, "no such thing")
    for seed in range(10):
        validate(schema, json.loads(MODEL.ramble(answer(schema), seed)))


@pytest.mark.parametrize(
    ("kind", "value", "good", "bad"),
    [
        ("regex", r"^\d+/\d+$", "3/4", "3/"),
        ("choice", ("no", "not sure", 'a "b"\n'), 'a "b"\n', "not"),
        ("regex", r"(?x) a \\", "a\\", "a"),
        ("choice", ("no", "not sure"), "no", ""),
        ("lark", 'start: "(" start* ")"', "(()())", "(()"),
    ],
)
def test_other_constraints(kind, value, good, bad):
    structure = MODEL.structure(constraint=Constraint(kind, value, kind))
    assert MODEL.accepts(structure, good)
    assert not MODEL.accepts(structure, bad)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *(("regex", pattern) for pattern in ("(a", "a\\", "(?x)a  # first\n b")),
        *(("choice", ()), ("lark", "start: x"), ("lark", " " * 10**6)),
    ],
    ids=["regex", "backslash", "verbose", "choice", "lark", "long"],
)
def test_other_constraints_are_refused_too(kind, value):
    with pytest.raises(InvalidRequest) as caught:
        MODEL.constraint(MODEL.structure(constraint=Constraint(kind, value, kind)))
    assert "\n" not in caught.value.message


def test_the_corpus_compiles_and_no_invalid_instance_passes():
    outcomes, checked = {True: [], False: []}, 0
    for row in (rows := corpus_schemas()):
        structure = answer(row["schema"])
        checked += structure.answer_form.needs_check
        for case in row["tests"]:
            mixed = shuffled(case["data"], random.Random(0))
            outcomes[case["valid"]].append(is_reachable(structure, mixed))
    counts = {valid: (sum(passed), len(passed)) for valid, passed in outcomes.items()}
    print(f"{checked} of {len(rows)} need the validator; passed: {counts}")
    assert not any(outcomes[False])
    # The rest have properties that their schemas do not list.
    assert sum(outcomes[True]) >= 0.93 * len(outcomes[True])


def shuffled(value, generator):
    if isinstance(value, dict):
        names = generator.sample(list(value), len(value))
        return {name: shuffled(value[name], generator) for name in names}
    return [shuffled(item, generator) for item in value] if isinstance(value, list) else value


def is_reachable(structure, value):
    """For a model that keeps to its own order of names, except where the grammar forces another."""
    text = ""

    def write(piece):
        nonlocal text
        text += piece

    def may_write(piece):
        return matcher.validate_tokens([*(text + piece).encode()]) == len((text + piece).encode())

    def write_value(value):
        if not isinstance(value, dict | list):
            return write(spelled(value))
        write("{" if isinstance(value, dict) else "[")
        left = list(value)
        while left:
            write(", " if len(left) < len(value) else "")
            if isinstance(value, list):
                write_value(left.pop(0))
                continue
            name = next((name for name in left if may_write(f"{spelled(name)}: ")), left[0])
            left.remove(name)
            write(f"{spelled(name)}: ")
            write_value(value[name])
        return write("}" if isinstance(value, dict) else "]")

    matcher = _matcher(structure.answer).deep_copy()
    write_value(value)
    return is_sentence(structure.answer, text) and passes(structure.answer_form, text)


def test_the_corpus_compiles_as_flat_schemas_too():
    for row in corpus_schemas()[::4]:
        flat = flattened(answer(row["schema"]).answer_form.parameters())
        assert not rule_error(json_rule(flat)), row["name"]
        for case in row["tests"]:
            needs_check = answer(row["schema"]).answer_form.needs_check
            assert case["valid"] or needs_check or not accepts(flat, compact(case["data"]))


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
