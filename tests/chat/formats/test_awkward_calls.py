"""Schemas and replies that are not quite as they should be."""

import pytest

from ingle.types import Tool
from tests.support.chat.constrained import model, parse_at_every_split

TEXT = {"type": "string"}


def tool(strict=False, required=(), **properties):
    return Tool("f", None, {"properties": properties, "required": list(required)}, strict)


def takes(speaker, offered, **arguments):
    structure = speaker.structure(offered, tool_choice="required")
    return speaker.accepts(structure, speaker.calls.write([("f", arguments)]))


def is_checked(speaker, offered):
    return speaker.structure(offered).tools[0].form.needs_check


@pytest.mark.parametrize("name", ["Qwen XML", "Gemma 4"])
def test_a_long_bound_on_a_raw_string_is_left_to_the_validator(name):
    speaker, long = model(name), TEXT | {"minLength": 1, "maxLength": 65536}
    assert takes(speaker, tool(a=long), a="tide")
    assert not takes(speaker, tool(a=long), a="")
    assert is_checked(speaker, tool(a=long))
    assert not is_checked(model("Hermes"), tool(a=long))


@pytest.mark.parametrize(
    "broken",
    [TEXT | {"enum": []}, TEXT | {"enum": [1]}, {"type": "integer", "minimum": 5, "maximum": 1}],
)
def test_a_keyword_is_left_out_only_where_it_cannot_be_enforced(broken):
    count = {"type": "integer", "minimum": 5, "maximum": 9}
    offered = tool(required="abc", a={"enum": ["x"]}, b=count, c=broken)
    free = "z" if broken["type"] == "string" else 1
    assert takes(model("Hermes"), offered, a="x", b=5, c=free)
    assert not takes(model("Hermes"), offered, a="y", b=5, c=free)
    assert not takes(model("Hermes"), offered, a="x", b=4, c=free)


def test_a_condition_that_is_left_out_may_still_bring_its_properties():
    schema = {"properties": {"a": TEXT}, "if": {}, "then": {"required": ["b"]}}
    assert takes(model("Hermes"), Tool("f", None, schema), a="x", b="y")


def test_types_in_capitals_are_enforced():
    offered = Tool("f", None, {"type": "OBJECT", "properties": {"a": {"type": "INTEGER"}}})
    assert [takes(model("Hermes"), offered, a=value) for value in (1, "1")] == [True, False]


@pytest.mark.parametrize("value", [[0.0, 1.5], {"step": 1e-07}, "a\x7f"])
def test_a_constant_is_offered_however_python_spells_it(value):
    speaker = model("Gemma 4")
    offered = tool(strict=True, required="a", a={"const": value})
    structure = speaker.structure(offered, tool_choice="required", parallel_tool_calls=False)
    assert parse_at_every_split(structure, speaker.ramble(structure, 0))[2] == [("f", {"a": value})]


def test_a_constant_object_need_not_have_the_order_of_its_properties():
    unordered = {"properties": {"x": {}, "y": {}}, "const": {"y": 1, "x": 2}}
    assert takes(model("Gemma 4"), tool(strict=True, required="a", a=unordered), a={"x": 2, "y": 1})


def test_an_optional_argument_may_follow_a_required_one_that_is_declared_later():
    assert takes(model("Hermes"), tool(required=["path"], limit={}, path=TEXT), path="a", limit=5)


@pytest.mark.parametrize("value", ["", "v"])
def test_a_closing_tag_without_its_line_break_still_closes(value):
    speaker = model("Qwen XML")
    structure = speaker.structure(tool(a=TEXT, b=TEXT))
    text = speaker.calls.write([("f", {"a": value, "b": "x"})])
    text = text.replace("\n</parameter>", "</parameter>", 1)
    assert speaker.accepts(structure, text)
    assert parse_at_every_split(structure, text) == ("", "", [("f", {"a": value, "b": "x"})])


@pytest.mark.parametrize("spelling", ["added", "text"])
def test_a_thought_is_closed_once_and_before_any_call(spelling):
    speaker = model("Hermes", "think tags", spelling)
    structure = speaker.structure(tool(), prompt="<think>\n")
    call = speaker.calls.write([("f", {})])
    assert speaker.accepts(structure, f"Hm.</think>{call}")
    assert not speaker.accepts(structure, f"Hm.{call}</think>")
    assert not speaker.accepts(structure, "Hm.</think>So.</think>")


@pytest.mark.parametrize(("name", "answer"), [("generic", "<html>"), ("Llama 3", '{"a": 1}')])
def test_with_calls_forbidden_an_answer_may_begin_as_a_call_does(name, answer):
    speaker = model(name, None, "text")
    structure = speaker.structure(tool(), tool_choice="none")
    assert speaker.accepts(structure, answer)
    assert not speaker.accepts(structure, speaker.calls.write([("f", {})]))
