"""In every notation, the order of names costs no value, and no name comes twice."""

import json
from itertools import permutations

import pytest

from ingle.types import Tool
from tests.support.chat.constrained import allowed, answer, fits, model, parse, record, tokens_of

NOTATIONS = ["Hermes", "Qwen XML", "DeepSeek V3.2", "LFM2", "Gemma 4", "MiniMax M3"]
NUMBER = {"type": "integer"}
SPAN = {"properties": dict.fromkeys(("end", "path", "start"), NUMBER), "required": ["path"]}
MAP = {"type": "object", "additionalProperties": NUMBER}
WIDE = {"properties": {f"p{n}": NUMBER for n in range(70)} | {"only_a": NUMBER, "only_b": NUMBER}}


def spoken(speaker, names, nested):
    """A call with these names in this order, whichever the notation would write."""
    members = {f"@{index}@": index for index in range(len(names))}
    text = speaker.calls.write([("f", {"inner": members} if nested else members)])
    for index, name in enumerate(names):
        text = text.replace(f"@{index}@", name)
    return text


def offered(speaker, schema, nested):
    schema = schema | {"type": "object"}
    return speaker.structure(Tool("f", None, record(inner=schema) if nested else schema))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("name", NOTATIONS)
def test_arguments_come_in_any_order_and_once(name, nested):
    speaker = model(name)
    structure = offered(speaker, SPAN, nested)
    for names in permutations(SPAN["properties"]):
        text = spoken(speaker, names, nested)
        assert speaker.accepts(structure, text)
        arguments = json.loads(parse(structure, text)[2][0][1])
        assert tuple(arguments["inner"] if nested else arguments) == names
    for names in (("start", "end"), ("path", "end", "end"), ("path", "path")):
        assert not speaker.accepts(structure, spoken(speaker, names, nested))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("name", NOTATIONS)
def test_a_free_name_comes_once(name, nested):
    speaker = model(name)
    structure = offered(speaker, MAP, nested)
    assert speaker.accepts(structure, spoken(speaker, ("ab", "a", "abc", "Tromsø/2"), nested))
    assert not speaker.accepts(structure, spoken(speaker, ("ab", "a", "ab"), nested))


@pytest.mark.parametrize("name", NOTATIONS)
def test_many_listed_names_come_in_any_order_and_lead_into_no_dead_end(name):
    speaker = model(name)
    structure = offered(speaker, WIDE, False)
    assert speaker.accepts(structure, spoken(speaker, ("p69", "p6", "p0", "p60"), False))
    text = spoken(speaker, ("only_b", "only_a", "#"), False).partition("#")[0]
    constraint = speaker.constraint(structure)
    for token in tokens_of(speaker.vocabulary, text):
        constraint.advance(token)
    constraint.forced()
    assert list(allowed(constraint, speaker.vocabulary)[[*b"op"]]) == [False, True]


@pytest.mark.parametrize(
    ("text", "is_allowed"),
    [
        ('{"a": {"a": 1}, "b": [{"a": 1}, {"a": ", \\"a\\""}], "c": ["x", "a"]}', True),
        ('{"a": {"b": 1}, "b": "a", "a\\"": 1}', True),
        ('{"a": {"b": 1}, "a": 2}', False),
        ('{"a": "}", "a": 2}', False),
        ('{"a\\\\": [], "a\\\\": 2}', False),
        ('{"": 1, "": 2}', False),
        ('{"a": 1, "\\u0061": 2}', False),
    ],
)
def test_each_object_of_an_answer_has_its_own_names(text, is_allowed):
    assert model().accepts(answer({"type": "object"}), text) == is_allowed


def test_a_record_of_required_properties_keeps_its_order_so_that_its_names_are_forced():
    constraint = model().constraint(answer(record(thought={"type": "string"}, answer=NUMBER)))
    assert b"".join(map(model().vocabulary.piece, constraint.forced())).startswith(b'{"thought":')


def test_the_first_name_does_not_choose_between_records():
    union = {"anyOf": [record(size=NUMBER, kind={"const": 1}), record(kind={"const": 2})]}
    assert fits(union, {"kind": 1, "size": 3})
    tagged = {"anyOf": [record(kind={"const": n}, size=NUMBER) for n in (1, 2)]}
    assert not fits(tagged, {"size": 3, "kind": 1})


def test_more_required_names_than_bits_still_leave_the_others_free():
    required = {f"r{n}": 1 for n in range(65)}
    schema = {"properties": dict.fromkeys([*required, "x", "y"], NUMBER), "required": [*required]}
    assert fits(schema, {"y": 1, **required, "x": 1})
    assert not fits(schema, {"y": 1, "r0": 1})
