"""A real model, which knows nothing of the schemas, is held to them."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.backends.models import smol_gguf
from tests.support.chat.constrained import as_parameters, closed, corpus_schemas, validate
from tests.support.server.process import serving, text_of, user

RIVER = user("Name a river.")


def tool(name, parameters, description=None):
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def shaped(schema):
    return {"type": "json_schema", "json_schema": {"name": "t", "strict": True, "schema": schema}}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    flags = ("--model", smol_gguf(), "--threads", 1, "--context", 8192)
    with serving(tmp_path_factory.mktemp("small"), *flags) as server:
        yield server


SHORE = {"Shore": closed(sand={"$ref": "#/$defs/Grain"}), "Grain": {"enum": ["fine", "coarse"]}}
EITHER = {
    **closed(
        dry={"type": "boolean"}, sky={"anyOf": [{"enum": ["clear", "grey"]}, {"type": "null"}]}
    ),
    "required": [],
    "anyOf": [{"required": ["dry"]}, {"required": ["sky"]}],
}


@pytest.mark.parametrize(
    "schema",
    [
        {"$defs": SHORE, **closed(shore={"$ref": "#/$defs/Shore"})},
        {"$defs": dict(reversed(SHORE.items())), **closed(shore={"$ref": "#/$defs/Shore"})},
        EITHER,
        closed(gate={"type": "string", "pattern": r"^\w{2}-\d{2}$"}),
    ],
    ids=["references", "references reversed", "keywords beside anyOf", "pattern"],
)
def test_every_sample_is_valid(small, schema):
    fields = {"n": 10, "temperature": 1, "seed": 1, "max_tokens": 200}
    reply = small.reply(messages=RIVER, response_format=shaped(schema), **fields)
    for choice in reply["choices"]:
        assert choice["finish_reason"] == "stop"
        validate(schema, json.loads(choice["message"]["content"]))


def test_what_the_schema_decides_is_not_sampled(small):
    schema = closed(colour={"enum": ["red", "green"]}, fragile={"type": "boolean"})
    reply = small.reply(messages=RIVER, response_format=shaped(schema), max_tokens=50)
    validate(schema, json.loads(text_of(reply)))
    assert reply["usage"]["completion_tokens"] - reply["timings"]["forced_n"] <= 3


def test_characters_that_span_tokens_stream_whole(small):
    fields = {"messages": RIVER, "response_format": shaped({"const": "🦭 鱻 ñ"}), "max_tokens": 64}
    with ThreadPoolExecutor(4) as pool:
        streams = list(pool.map(lambda _: small.chunks(**fields), range(4)))
    assert [text_of(chunks) for chunks in streams] == ['"🦭 鱻 ñ"'] * 4


def test_json_object_gives_an_object(small):
    fields = {"response_format": {"type": "json_object"}, "max_tokens": 3}
    assert text_of(small.reply(messages=RIVER, **fields)).startswith("{")


def test_a_named_tool_is_called_and_an_unanchored_pattern_does_no_harm(small):
    parameters = closed(state={"enum": ["on", "off"]}, room={"type": "string", "pattern": "[a-z]"})
    fields = {"messages": user("Hall lamp on."), "tools": [tool("lamp", parameters)]}
    small.reply(**fields, max_tokens=2)
    named = {"type": "function", "function": {"name": "lamp"}}
    [choice] = small.reply(**fields, tool_choice=named, max_tokens=64)["choices"]
    [call] = choice["message"]["tool_calls"]
    assert (call["function"]["name"], choice["finish_reason"]) == ("lamp", "tool_calls")
    validate(parameters, json.loads(call["function"]["arguments"]))


def without_prose(node):
    """Descriptions constrain nothing, and would take most of the test's time."""
    if isinstance(node, list):
        return [without_prose(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: without_prose(value)
        for key, value in node.items()
        if not (key in ("description", "title", "$comment") and isinstance(value, str))
    }


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    flags = ("--model", smol_gguf("4bit"), "--context", 8192)
    with serving(tmp_path_factory.mktemp("quick"), *flags) as server:
        server.http.timeout = 600  # some schemas are thousands of tokens long
        yield server


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "part",
    [pytest.param(n, marks=pytest.mark.survey if n else pytest.mark.slow) for n in range(10)],
)
def test_forced_calls_over_the_corpus(quick, part):
    def force(row):
        parameters = as_parameters(without_prose(row["schema"]))
        function = {"name": "record", "parameters": parameters, "strict": True}
        fields = {
            "messages": user("Record a short example."),
            "tools": [{"type": "function", "function": function}],
            "tool_choice": {"type": "function", "function": {"name": "record"}},
            "max_tokens": 96,
        }
        response = quick.post(**fields)
        if response.status_code == 400:
            error = response.json()["error"]
            if error["code"] == "context_length_exceeded":
                return "too long"
            assert "cannot enforce `" in error["message"]
            return "refused"
        if response.status_code == 422:
            assert "` fails at #" in response.json()["error"]["message"]
            return "never fitted"
        assert response.status_code == 200, response.text
        [choice] = response.json()["choices"]
        assert not choice["message"]["content"]
        if choice["finish_reason"] != "length":
            assert choice["finish_reason"] == "tool_calls"
            [call] = choice["message"]["tool_calls"]
            validate(parameters, json.loads(call["function"]["arguments"]))
        return choice["finish_reason"]

    with ThreadPoolExecutor(4) as pool:
        outcomes = Counter(pool.map(force, corpus_schemas()[part::10]))
    print(dict(outcomes))
    assert outcomes["tool_calls"] >= 5


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_larger_model_finishes_a_loop_of_two_steps(tmp_path):
    """The second call needs the result of the first."""
    text = {"type": "string"}
    tools = [
        tool("find_order", closed(customer=text), "Finds a customer's latest order id."),
        tool("track_order", closed(order_id=text), "Gets the status of an order."),
    ]
    results = {"find_order": '{"order_id": "A17"}', "track_order": '{"status": "in transit"}'}
    messages, made = [], []

    def ask(completions, question):
        messages.extend(user(question))
        for _ in range(3):
            [choice] = completions.create(
                model="default_model", messages=messages, tools=tools, temperature=0, max_tokens=60
            ).choices
            messages.append(choice.message)
            if choice.finish_reason == "stop":
                return choice.message.content
            for call in choice.message.tool_calls:
                name = call.function.name
                made.append((name, json.loads(call.function.arguments)))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": results[name]})
        raise AssertionError(f"The model never answered: {made}")

    flags = ("--model", smol_gguf("4bit", "1.7B"), "--context", 2048, "--deterministic")
    with serving(tmp_path, *flags) as server:
        completions = server.openai.with_options(timeout=600).chat.completions
        assert "A17" in ask(completions, "Find Ben's latest order.")
        assert "in transit" in ask(completions, "Now call the function that tracks that order.")
    assert made == [("find_order", {"customer": "Ben"}), ("track_order", {"order_id": "A17"})]
