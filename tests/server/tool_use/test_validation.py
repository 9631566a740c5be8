"""Keywords that no grammar holds, through the server: the check, further tries, and the error."""

import json
from string import ascii_lowercase

import pytest

from ingle.server.routes.openai.responses.tools import ResponseTool
from ingle.types import Finished, Text, Tool, ToolCallDelta
from ingle.worker.validation import Checking
from tests.support.chat.constrained import model, record
from tests.support.chat.conversations import CAPABLE
from tests.support.server.process import error_of, serving, text_of, user
from tests.support.worker.scripted_worker import script, scripted_model

THINKING = CAPABLE + "{{ '<think></think>' if enable_thinking is false else '<think>\n' }}"
NO_THOUGHT = {"chat_template_kwargs": {"enable_thinking": False}}
SET = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checking")
    markers = ("<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>")
    path = scripted_model(folder / "m", template=THINKING, markers=markers)
    with serving(folder, "--model", path, scripted=True) as running:
        yield running


def form(schema, **named):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema, **named}}}


def saying(text):
    return {"messages": user(script(say=text)), "max_tokens": 200, **NO_THOUGHT}


def test_a_valid_value_passes_at_once(server):
    reply = server.reply(**saying("[1, 2]"), **form(SET), n=2)
    ends = [(one["message"]["content"], one["finish_reason"]) for one in reply["choices"]]
    assert (ends, reply["timings"]["discarded_n"]) == ([("[1, 2]", "stop")] * 2, 0)


def test_a_further_try_keeps_the_thought_and_only_it_is_sent_and_counted(server):
    barred = list(ascii_lowercase[:13])
    schema = {"enum": list(ascii_lowercase), "not": {"enum": barred}}
    # The model's letters depend on the prompt, so look for one that needs a further try.
    for number in range(30):
        fields = {"messages": user(f"Pick {number}."), "max_tokens": 200, "thinking_budget": 6}
        reply = server.post(**fields, **form(schema)).json()
        if reply.get("timings", {}).get("discarded_n"):
            break
    assert reply["timings"]["discarded_n"]
    [choice] = reply["choices"]
    thought, answer = choice["message"]["reasoning"], choice["message"]["content"]
    assert json.loads(answer) not in barred
    assert choice["finish_reason"] == "stop"
    assert thought.count("My time to think is up") == 1
    assert reply["usage"]["completion_tokens"] <= len(f"{thought}\n</think>\n\n{answer}") + 1
    chunks = server.chunks(**fields, **form(schema))
    thoughts = (chunk["choices"][0]["delta"].get("reasoning") or "" for chunk in chunks)
    assert ("".join(thoughts), text_of(chunks)) == (thought, answer)


def test_a_value_that_never_fits_is_an_error_and_is_never_sent(server):
    response = server.post(**saying("[71, 71]"), **form(SET))
    error = error_of(response, 422)
    assert (error["code"], error["param"]) == ("schema_not_met", "response_format")
    assert "4 tries: `uniqueItems`" in error["message"]
    streamed = server.post(**saying("[71, 71]"), **form(SET), stream=True).text
    assert "`uniqueItems`" in streamed
    assert '"content":"[' not in streamed.replace(" ", "")
    assert '"stop"' not in streamed


def test_a_value_that_is_cut_off_is_sent_as_such(server):
    [choice] = server.reply(**saying("[1, 1]") | {"max_tokens": 5}, **form(SET))["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("[1, 1", "length")


def test_only_a_strict_tool_fails_on_a_call_that_never_fits(server):
    def fields(strict):
        call = '<tool_call>\n{"name": "f", "arguments": {"a": [1, 1]}}\n</tool_call>'
        tool = {"name": "f", "parameters": record(a=SET), "strict": strict}
        return {**saying(call), "tools": [{"type": "function", "function": tool}]}

    assert "call of 'f'" in error_of(server.post(**fields(True)), 422)["message"]
    reply = server.reply(**fields(False))
    [call] = reply["choices"][0]["message"]["tool_calls"]
    assert call["function"]["arguments"] == '{"a": [1, 1]}'
    assert reply["timings"]["discarded_n"] > 0


@pytest.mark.parametrize(
    ("last", "reason", "sent"),
    [
        ("[4, 4]", "tool_calls", "[1, 1]"),
        ("[4, 5]", "tool_calls", "[4, 5]"),
        ("[4", "length", "[1, 1]"),
    ],
)
def test_a_call_that_is_not_strict_is_one_that_fits_or_else_the_first(last, reason, sent):
    checking = Checking(model().structure(Tool("f", None, record(a=SET))))
    for number, value in enumerate(["[1, 1]", "[2, 2]", "[3, 3]", last]):
        if number:
            assert not checking.accepts()
            checking.start_over()
            assert checking.pass_on([Text(0, "Again.")], 1) == []
        assert checking.pass_on([ToolCallDelta(0, 0, f'{{"a": {value}}}', "c", "f")], 2) == []
        ended = checking.end([Finished(0, reason if value == last else "tool_calls", 1)])
    assert ended or checking.accepts()
    *_, call, end = checking.held
    assert (call.arguments, end.reason) == (f'{{"a": {sent}}}', "tool_calls")


PATCHES = r"""start: "*** Begin Patch" LF line+ "*** End Patch" LF?
line: "+" /(.*)/ LF -> added
%import common.LF
"""


@pytest.mark.parametrize(
    ("grammar", "text", "passes"),
    [
        (PATCHES, "*** Begin Patch\n+é\n+\n*** End Patch\n", True),
        (PATCHES, "*** Begin Patch\n+a\n", False),
        ("start: missing", "a", True),
    ],
)
def test_a_custom_tools_input_is_checked_against_its_grammar(grammar, text, passes):
    custom = {"type": "custom", "name": "f", "format": {"type": "grammar", "definition": grammar}}
    [offered] = ResponseTool.model_validate(custom).offered("tools")
    structure = model().structure(offered.tool)
    assert structure.needs_check
    checking = Checking(structure)
    assert checking.pass_on([ToolCallDelta(0, 0, json.dumps({"input": text}), "c", "f")], 1) == []
    checking.end([Finished(0, "tool_calls", 1)])
    assert checking.accepts() == passes


def test_a_tool_may_have_phps_empty_parameters(server):
    tools = [{"type": "function", "function": {"name": "f", "parameters": []}}]
    fields = {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False}
    [call] = server.reply(**saying("x"), **fields)["choices"][0]["message"]["tool_calls"]
    assert call["function"]["arguments"] == "{}"


def test_descriptions_are_shown_before_what_changes_and_a_bare_schema_is_not(server):
    def usage(text, schema, **named):
        return server.reply(messages=user(text), max_tokens=1, **form(schema, **named))["usage"]

    bare, words = record(a={"type": "integer"}), "The height of the tide, in feet. " * 4
    plain = server.reply(messages=user("a"), max_tokens=1)["usage"]["prompt_tokens"]
    assert usage("a", bare)["prompt_tokens"] == plain
    assert usage("a", bare, description=words)["prompt_tokens"] > plain + len(words)
    described = record(a={"type": "integer", "description": words})
    usage("a", described)
    assert usage("b", described)["prompt_tokens_details"]["cached_tokens"] > len(words)
