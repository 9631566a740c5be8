"""Properties that hold for every format: what its grammar allows, its parser reads as valid."""

import json
import random

import pytest

from ingle.chat.output.parser import ReplyParser
from ingle.errors import InvalidRequest
from ingle.types import Constraint, Tool
from tests.support.chat.constrained import (
    FORMATS,
    SPELLINGS,
    as_parameters,
    corpus_schemas,
    model,
    parse,
    parse_at_every_split,
    passes,
    validate,
)

NOTATIONS = ["Hermes", "Qwen XML", "DeepSeek V3.2", "LFM2", "Gemma 4", "MiniMax M3"]
NODE = {
    "type": "object",
    "properties": {
        "next": {"$ref": "#/$defs/node"},
        "tag": {"enum": ["a", 1, None, [2], {"k": 3}]},
    },
}
RICH = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "code": {"type": "string", "pattern": "^[a-z]+$", "minLength": 2, "maxLength": 4},
        "day": {"type": "string", "format": "date"},
        "mode": {"enum": ["null", "no", "not now", "12"]},
        "count": {"type": "integer", "minimum": -5, "maximum": 40},
        "flag": {"type": "boolean"},
        "maybe": {"anyOf": [{"type": "string", "minLength": 5}, {"type": "null"}]},
        "either": {"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 7}]},
        "pair": {"type": "array", "prefixItems": [{"type": "boolean"}], "items": {"type": "number"},
                 "minItems": 2, "maxItems": 3},
        "node": {"$ref": "#/$defs/node"},
        "map": {"type": "object", "additionalProperties": {"type": "integer"}},
        "never": False,
        "any thing": {},
    },
    "required": ["code", "count", "maybe", "pair"],
    "$defs": {"node": NODE},
}  # fmt: skip
TOOLS = (Tool("get", None, RICH, strict=True), Tool("get_all"), Tool("get.all now/é"))
NOTE = Tool("note", None, {"properties": {"text": {"type": "string"}}, "required": ["text"]})


def random_split(text, seed):
    generator, chunks = random.Random(seed), []
    while text:
        size = generator.randint(1, 9)
        chunks.append(text[:size])
        text = text[size:]
    return chunks


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_random_replies_are_valid_calls(name, spelling):
    speaker = model(name, None, spelling)
    for seed in range(6):
        named = ("get",) if seed % 2 else None
        structure = speaker.structure(*TOOLS, tool_choice="required", allowed_tools=named)
        text = speaker.ramble(structure, 10 * SPELLINGS.index(spelling) + seed, limit=20_000)
        thought, answer, calls = parse(structure, text)
        assert parse(structure, *random_split(text, seed)) == (thought, answer, calls)
        assert (thought, answer) == ("", "")
        assert len(calls) == 1 if named else calls
        for tool, arguments in calls:
            validate(RICH if tool == "get" else {"const": {}}, json.loads(arguments))
            assert tool in [tool.name for tool in TOOLS]


@pytest.mark.parametrize("name", FORMATS)
def test_random_free_replies_leak_no_markup(name):
    speaker = model(name)
    for choice in ("auto", "none"):
        structure = speaker.structure(NOTE, tool_choice=choice)
        for seed in range(8):
            text = speaker.ramble(structure, seed, limit=20_000)
            _, answer, calls = parse(structure, *random_split(text, seed))
            controls = map(speaker.vocabulary.piece, speaker.vocabulary.control_tokens)
            assert not any(control.decode() in answer for control in controls)
            assert choice == "auto" or (answer, calls) == (text, [])
            for _, arguments in calls:
                validate(NOTE.parameters, json.loads(arguments))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_markers_within_a_string_are_text(name, spelling):
    speaker = model(name, None, spelling)
    notation = speaker.calls.arguments
    text = " ".join(m for m in speaker.calls.markup if not any(map(m.count, notation.markup)))
    written = speaker.calls.write([("note", {"text": text})], call_id=an_id(speaker.calls))
    for choice in ("auto", "required"):
        structure = speaker.structure(NOTE, tool_choice=choice)
        assert speaker.accepts(structure, written)
        assert parse(structure, *written) == (
            "",
            "",
            [("note", json.dumps({"text": text}, ensure_ascii=False))],
        )
    assert not speaker.accepts(speaker.structure(NOTE, tool_choice="none"), written)


def an_id(calls):
    return "1" * 9 if "{9}" in calls.id_pattern else "1"


@pytest.mark.parametrize("name", FORMATS)
def test_the_grammar_holds_calls_to_the_request(name):
    speaker = model(name)

    def written(*calls):
        return speaker.calls.write(calls, call_id=an_id(speaker.calls))

    note, empty = ("note", {"text": "a"}), ("get_all", {})
    auto = speaker.structure(NOTE, *TOOLS)
    assert speaker.accepts(auto, "No call.")
    assert speaker.accepts(auto, written(note, empty)) == (speaker.calls.between is not None)
    for wrong in (
        ("other", {}),
        ("note", {}),
        ("note", {"text": "a", "z": 1}),
        ("get_all", {"z": 1}),
    ):
        assert not speaker.accepts(auto, written(wrong))
    assert not speaker.accepts(speaker.structure(NOTE, tool_choice="required"), "No call.")
    assert not speaker.accepts(
        speaker.structure(NOTE, parallel_tool_calls=False), written(note, note)
    )
    narrowed = speaker.structure(NOTE, *TOOLS, allowed_tools=("get_all",))
    assert speaker.accepts(narrowed, written(empty))
    assert not speaker.accepts(narrowed, written(note))


@pytest.mark.parametrize("name", FORMATS)
def test_every_spelling_is_read_and_a_cut_one_leaks_nothing(name):
    speaker = model(name)
    structure = speaker.structure(NOTE)
    before = "" if speaker.calls.stands_alone else "One moment."
    for spelling in speaker.calls.spellings:
        call = speaker.calls.write([("note", {"text": "abc"})], spelling, an_id(speaker.calls))
        text = f"{before}\n\n{call}" if before else call
        assert speaker.accepts(structure, text)
        assert parse_at_every_split(structure, text) == ("", before, [("note", {"text": "abc"})])
        for end in range(len(text) - len(call.lstrip()) + 2, len(text)):
            _, answer, calls = parse(structure, text[:end], cut=True)
            assert answer.strip() == before
            assert all(
                '{"text": "abc"}'.startswith(arguments.rstrip("\\n<]")) for _, arguments in calls
            )


@pytest.mark.parametrize("name", FORMATS)
def test_with_a_schema_the_reply_is_calls_or_a_valid_answer(name):
    speaker = model(name)
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    structure = speaker.structure(NOTE, constraint=Constraint("json_schema", schema, "format"))
    spelling = next(s for s in speaker.calls.spellings if (speaker.calls.begin + s)[0] != "{")
    call = speaker.calls.write([("note", {"text": "a"})], spelling, an_id(speaker.calls))
    answer = json.dumps({"name": call}, ensure_ascii=False)
    assert speaker.accepts(structure, call)
    assert speaker.accepts(structure, answer)
    assert not speaker.accepts(structure, "Hello.")
    assert parse(structure, *call) == ("", "", [("note", '{"text": "a"}')])
    assert parse(structure, *answer) == ("", answer, [])


@pytest.mark.parametrize("name", NOTATIONS)
@pytest.mark.parametrize("schema", [{"type": "string"}, {"type": ["string", "null"]}, {}])
def test_a_long_string_streams(name, schema):
    speaker = model(name)
    parser = ReplyParser(speaker.structure(Tool("note", None, {"properties": {"text": schema}})))
    start, _ = speaker.calls.write([("note", {"text": "none of it is held@"})]).split("@")
    pieces = [piece for character in start for piece in parser.feed(character)]
    assert "".join(text for _, text in pieces) == 'note{"text": "none of it is held'


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, "12", "12"),
        ({"type": "string"}, ' {"a": 1}\n', ' {"a": 1}\n'),
        ({"type": "string"}, "", ""),
        ({"type": "string"}, "a </function> b", "a </function> b"),
        ({"type": "integer"}, "12", 12),
        ({"type": "boolean"}, "True", True),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": ["string", "null"]}, "None of it", "None of it"),
        ({"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 7}]}, "3", "3"),
        ({"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 7}]}, "8", 8),
        ({}, '{"a": [1]}', {"a": [1]}),
        ({}, '{"a": 1, "a": 2}', '{"a": 1, "a": 2}'),
        ({"items": {"type": "null"}}, "[null, 1]", "[null, 1]"),
        ({"required": ["a", "b"]}, '{"b":1,\n"a":2}', {"a": 2, "b": 1}),
        ({}, "[draft] notes", "[draft] notes"),
    ],
)
def test_a_tagged_value_is_typed_by_its_schema(schema, text, value):
    speaker = model("Qwen XML")
    structure = speaker.structure(Tool("f", None, {"properties": {"x": schema}}))
    call = (
        f"<tool_call>\n<function=f>\n<parameter=x>\n{text}\n</parameter>\n</function>\n</tool_call>"
    )
    assert speaker.accepts(structure, call)
    assert parse_at_every_split(structure, call)[2] == [("f", {"x": value})]


@pytest.mark.parametrize("count", [3, 70])
def test_tagged_arguments_come_once_each_in_any_order(count):
    speaker = model("GLM 4.7")
    properties = {f"p{index}": {"type": "integer"} for index in range(count)}
    structure = speaker.structure(Tool("f", None, {"properties": properties, "required": ["p1"]}))

    def accepts(*names):
        tags = "".join(f"<arg_key>{name}</arg_key><arg_value>1</arg_value>" for name in names)
        return speaker.accepts(structure, f"<tool_call>f{tags}</tool_call>")

    assert accepts("p1", "p2")
    assert accepts("p2", "p1")
    assert not accepts("p0", "p2")
    assert not accepts("p1", "p1")


def test_pythonic_strings_may_have_single_quotes():
    speaker = model("LFM2")
    call = "<|tool_call_start|>[note(text='it\\'s \"so\",\\n)')]<|tool_call_end|>"
    assert speaker.accepts(speaker.structure(NOTE), call)
    assert parse_at_every_split(speaker.structure(NOTE), call)[2] == [
        ("note", {"text": 'it\'s "so",\n)'})
    ]


@pytest.mark.parametrize("name", NOTATIONS)
def test_a_hundred_tools(name):
    speaker = model(name)
    tools = [Tool(f"tool_{n}", None, {"properties": {f"x{n}": {"const": n}}}) for n in range(100)]
    structure = speaker.structure(*tools)
    call = speaker.calls.write([("tool_9", {"x9": 9}), ("tool_99", {"x99": 99})])
    assert speaker.accepts(structure, call)
    assert parse(structure, call)[2] == [("tool_9", '{"x9": 9}'), ("tool_99", '{"x99": 99}')]
    assert not speaker.accepts(structure, speaker.calls.write([("tool_9", {"x99": 99})]))


@pytest.mark.parametrize(
    ("tools", "fields", "param", "cause"),
    [
        ([NOTE, Tool("note")], {}, "tools", "Two different tools"),
        ([Tool(" ")], {}, "tools", "cannot have the name"),
        ([Tool("f", None, {"type": "array"})], {}, "tools", "`type`"),
        ([NOTE], {"allowed_tools": ("other",)}, "tool_choice", "'other'"),
        ([], {"tool_choice": "required"}, "tool_choice", "no tool"),
        ([Tool("f", None, {"required": ["a=b"]})], {}, "tools", "'a=b'"),
    ],
)
def test_bad_tools_are_refused(tools, fields, param, cause):
    speaker = model("LFM2")
    with pytest.raises(InvalidRequest, match=cause) as caught:
        speaker.constraint(speaker.structure(*tools, **fields))
    assert caught.value.param == param


def test_a_tool_may_be_listed_twice():
    assert len(model().structure(NOTE, NOTE).tools) == 1


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.survey if name == "MiniMax M3" else pytest.mark.slow)
        for name in NOTATIONS
    ],
)
def test_random_calls_over_the_corpus_are_valid(name):
    speaker, finished = model(name), 0
    for seed, row in enumerate(corpus_schemas()):
        parameters = as_parameters(row["schema"])
        assert speaker.constraint(speaker.structure(Tool("f", None, parameters)))
        try:
            tool = Tool("f", None, parameters, strict=True)
            structure = speaker.structure(tool, tool_choice="required", allowed_tools=("f",))
            text = speaker.ramble(structure, seed)
        except InvalidRequest:
            continue
        if text is not None:
            [(_, arguments)] = parse(structure, text)[2]
            if passes(structure.tools[0].form, arguments):
                validate(parameters, json.loads(arguments))
                finished += 1
    assert finished >= 180
