"""Tools, reasoning and schemas through the server, with a model that says what it is told to."""

import json

import pytest

from ingle.chat.constraints.builder import WRAP_UP
from tests.support.chat.conversations import CAPABLE
from tests.support.server.process import COMPLETIONS, error_of, serving, text_of, user
from tests.support.worker.scripted_worker import script, scripted_model

THINKING = CAPABLE + "{{ '<think></think>' if enable_thinking is false else '<think>\n' }}"
LAMP = {"type": "object", "properties": {"state": {"enum": ["on", "off"]}}, "required": ["state"]}
NOTE = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": parameters}}
    for name, parameters in (("set_lamp", LAMP), ("note", NOTE))
]
LAMP_ON = '<tool_call>\n{"name": "set_lamp", "arguments": {"state": "on"}}\n</tool_call>'
NOTE_END = '<tool_call>\n{"name": "note", "arguments": {"text": "END </tool_call>"}}\n</tool_call>'
NO_THOUGHT = {"chat_template_kwargs": {"enable_thinking": False}}
TIDE = {"type": "json_schema", "json_schema": {"name": "t", "schema": {"enum": ["ebb", "flood"]}}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    markers = ("<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>")
    model = scripted_model(folder / "m", template=THINKING, markers=markers)
    with serving(folder, "--model", model, "--context", 32768, scripted=True) as running:
        yield running


def ask(server, say, **fields):
    """(reasoning, content, calls, finish reason), having checked that a stream gives the same."""
    fields = {"messages": user(script(say=say)), "max_tokens": 300, **fields}
    [choice] = server.reply(**fields)["choices"]
    message = choice["message"]
    calls = [
        (c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls") or ()
    ]
    whole = (
        message.get("reasoning") or "",
        message["content"] or "",
        calls,
        choice["finish_reason"],
    )

    chunks = server.chunks(**fields)
    deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
    streamed, ids = [], set()
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
        if piece["index"] == len(streamed):
            assert piece["type"] == "function"
            ids.add(piece["id"])
            streamed.append((piece["function"]["name"], ""))
        assert piece["index"] == len(streamed) - 1
        streamed[-1] = (streamed[-1][0], streamed[-1][1] + piece["function"]["arguments"])
    assert len(ids) == len(streamed)
    reasoning = "".join(delta.get("reasoning_content") or "" for delta in deltas)
    assert (
        reasoning,
        text_of(chunks),
        streamed,
        chunks[-1]["choices"][0]["finish_reason"],
    ) == whole
    return whole


def test_a_thought_a_remark_and_two_calls(server):
    assert ask(server, f"Dark.\n</think>\n\nAt once.\n{LAMP_ON}\n{NOTE_END}", tools=TOOLS) == (
        "Dark.",
        "At once.",
        [("set_lamp", '{"state": "on"}'), ("note", '{"text": "END </tool_call>"}')],
        "tool_calls",
    )


def test_the_sdk_assembles_streamed_calls_and_takes_them_back(server):
    messages = user(script(say=f"Hm.</think>{LAMP_ON}\n{NOTE_END}"))
    completions = server.openai.chat.completions
    with completions.stream(model="default_model", messages=messages, tools=TOOLS) as stream:
        message = stream.get_final_completion().choices[0].message
    assert [json.loads(call.function.arguments) for call in message.tool_calls] == [
        {"state": "on"},
        {"text": "END </tool_call>"},
    ]
    results = [
        {"role": "tool", "tool_call_id": call.id, "content": script(say="Ok.</think>Done.")}
        for call in message.tool_calls
    ]
    reply = completions.create(
        model="default_model", messages=[*messages, message, *results], tools=TOOLS
    )
    assert reply.choices[0].message.content == "Done."


def test_tool_choice_overrules_the_model(server):
    fields = {"tools": TOOLS, **NO_THOUGHT}
    named = {"type": "function", "function": {"name": "set_lamp"}}
    _, content, [(name, arguments)], reason = ask(server, "No.", tool_choice=named, **fields)
    assert (content, name, reason) == ("", "set_lamp", "tool_calls")
    assert json.loads(arguments)["state"] in ("on", "off")

    _, content, calls, _ = ask(server, "No.", tool_choice="required", **fields)
    assert calls
    assert content == ""

    _, content, calls, _ = ask(server, LAMP_ON, tool_choice="none", **fields)
    assert not calls
    assert "tool_call" not in content

    one = ask(server, f"{LAMP_ON}\n{NOTE_END}", parallel_tool_calls=False, **fields)
    assert one == ("", "", [("set_lamp", '{"state": "on"}')], "tool_calls")

    named["function"]["name"] = "other"
    error = error_of(server.post(messages=user("Hi."), tool_choice=named, **fields))
    assert error["param"] == "tool_choice"


def test_a_call_that_is_cut_off_ends_with_length(server):
    for limit in (1, 10, 40, 50):
        _, content, calls, reason = ask(
            server, NOTE_END, tools=TOOLS, max_tokens=limit, **NO_THOUGHT
        )
        assert (content, reason) == ("", "length")
        assert all('{"text": "END </tool_call>"}'.startswith(arguments) for _, arguments in calls)


def test_stop_strings_apply_to_the_answer_alone(server):
    fields = {"tools": TOOLS, "stop": ["END"]}
    assert ask(server, f"The END.</think>An EN\n{NOTE_END}", **fields) == (
        "The END.",
        "An EN",
        [("note", '{"text": "END </tool_call>"}')],
        "tool_calls",
    )
    assert ask(server, f"Hm.</think>An END{LAMP_ON}", **fields) == ("Hm.", "An ", [], "stop")
    cut = ask(server, '"flood"', response_format=TIDE, stop="oo", **NO_THOUGHT)
    assert cut == ("", '"fl', [], "length")


def test_a_thought_that_is_cut_off_is_no_answer(server):
    assert ask(server, "A long thought", max_tokens=4) == ("A lo", "", [], "length")


def test_a_schema_applies_to_the_answer_whether_or_not_there_is_a_thought(server):
    said = ask(server, 'Not JSON.</think>\n\n"flood"', response_format=TIDE)
    assert said == ("Not JSON.", '"flood"', [], "stop")
    assert ask(server, '"flood"', response_format=TIDE, **NO_THOUGHT) == ("", '"flood"', [], "stop")


def test_tools_and_a_schema_together(server):
    fields = {"tools": TOOLS, "response_format": TIDE, **NO_THOUGHT}
    assert ask(server, '"flood"', **fields) == ("", '"flood"', [], "stop")
    assert ask(server, LAMP_ON, **fields)[1:] == (
        "",
        [("set_lamp", '{"state": "on"}')],
        "tool_calls",
    )


@pytest.mark.parametrize("logprobs", [False, True])
def test_a_thinking_budget_leaves_room_for_the_answer(server, logprobs):
    fields = {"thinking_budget": 5, "response_format": TIDE, "logprobs": logprobs}
    reasoning, content, _, reason = ask(server, "Hm" * 100, **fields)
    assert (reasoning, reason) == ("HmHmH" + WRAP_UP.rstrip(), "stop")
    assert json.loads(content) in ("ebb", "flood")


def test_usage_counts_the_thought_and_logprobs_cover_the_answer(server):
    reply = server.reply(
        messages=user(script(say="Hm.</think>\n\nSo.")), logprobs=True, max_tokens=50
    )
    assert reply["usage"]["completion_tokens_details"]["reasoning_tokens"] == len("Hm.</think>")
    assert [entry["token"] for entry in reply["choices"][0]["logprobs"]["content"]] == list("So.")


def test_each_choice_has_its_own_guide(server):
    fields = {"n": 8, "temperature": 2, "seed": 1, "logit_bias": {ord("e"): 1}, **NO_THOUGHT}
    reply = server.reply(messages=user("Tide?"), response_format=TIDE, **fields)
    assert {text_of(reply, index) for index in range(8)} == {'"ebb"', '"flood"'}


@pytest.mark.parametrize(
    "constraint",
    [{"guided_regex": "<think>[0-9]"}, {"guided_choice": ["<think>7", "no"]},
     {"guided_grammar": 'start: "<think>" /[0-9]/'}],
)  # fmt: skip
def test_raw_completions_take_constraints_and_have_no_thought(server, constraint):
    reply = server.reply(COMPLETIONS, prompt=script(say="<think>7 and more"), **constraint)
    assert (text_of(reply), reply["choices"][0]["finish_reason"]) == ("<think>7", "stop")


@pytest.mark.parametrize("stream", [False, True])
def test_a_schema_that_does_not_compile_is_refused_before_any_token(server, stream):
    schema = {"name": "t", "schema": {"type": "string", "pattern": "^(ab$"}}
    bad = {"response_format": {"type": "json_schema", "json_schema": schema}}
    error = error_of(server.post(messages=user("Hi."), stream=stream, **bad))
    assert (error["param"], "`pattern`" in error["message"]) == ("response_format", True)
    error = error_of(server.post(messages=user("Hi."), stream=stream, guided_grammar="start: x"))
    assert error["param"] == "guided_grammar"
    assert ask(server, "Fine.", **NO_THOUGHT)[1] == "Fine."


def test_a_grammar_that_fails_in_mid_reply_fails_that_request_alone(server):
    dead_end = 'start: ("aa" | "bb") "c" rest\nrest: rest'
    other = server.begin(messages=user(script(say="Hm.</think>Fine.", step_seconds=0.02)))
    response = server.post(messages=user("Hi."), guided_grammar=dead_end, **NO_THOUGHT)
    assert "The grammar failed" in error_of(response, 500)["message"]
    assert text_of(json.load(other.getresponse())) == "Fine."
    other.close()


def test_a_hundred_tools(server):
    many = [{"type": "function", "function": {"name": f"tool_{n}"}} for n in range(98)] + TOOLS
    assert ask(server, LAMP_ON, tools=many, **NO_THOUGHT)[2] == [("set_lamp", '{"state": "on"}')]
