"""Replies, whole and streamed. `say` checks both against the SDK's types, and each other."""

import json
from typing import Literal

import openai
import pydantic
import pytest

from ingle.server.routes.openai.responses.outputs import call_of
from ingle.server.routes.openai.responses.tools import Offered
from ingle.types import Tool
from tests.support.server.openapi import validator
from tests.support.server.process import user, wait_until
from tests.support.server.responses import (
    SET_LAMP,
    THINK,
    calling,
    post,
    respond,
    say,
    stream,
    told,
)
from tests.support.worker.scripted_worker import script

LAMP_ON = calling("set_lamp", state="on")
ON = '{"state": "on"}'
AWKWARD = 'a "b" \\n\n🦦 鱻\t}'
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin"'}
PATCH = {"type": "custom", "name": "patch", "format": GRAMMAR}
HALL = {"type": "namespace", "name": "hall", "description": "Lights.", "tools": [SET_LAMP, PATCH]}
QUERY = {"type": "object", "properties": {"query": {"type": "string"}}}
SEARCH = {"type": "tool_search", "execution": "client", "parameters": QUERY}
NO_THOUGHT = {"reasoning": {"effort": "none"}}


class Lamp(pydantic.BaseModel):
    state: Literal["on", "off"]


def test_the_events_of_an_answer(server):
    events = stream(server, input=script(say="Hi"))
    assert [event["type"].removeprefix("response.") for event in events] == [
        *("created", "output_item.added", "content_part.added"),
        *("output_text.delta", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", "completed"),
    ]
    assert (events[1]["item"]["content"], events[2]["part"]["text"]) == ([], "")


@pytest.mark.parametrize("text", ["🦦 鱻 ñ\u2028", ""])
def test_an_answer_arrives_as_it_was_made(server, text):
    response = say(server, text)
    assert (response["status"], told(response)) == ("completed", [("message", text)])


def test_a_response_states_the_values_in_effect(server):
    response = respond(server, input="Hi", temperature=None, metadata={"a": "b"}, model="gpt-5")
    stated = [response[name] for name in ("model", "temperature", "top_p", "metadata")]
    assert stated == ["m.gguf", 0.7, 0.5, {"a": "b"}]


@pytest.mark.parametrize("limit", [0, 1, 2])
def test_a_reply_that_is_cut_off_is_incomplete(server, limit):
    response = say(server, "Long", max_output_tokens=limit)
    assert response["incomplete_details"] == {"reason": "max_output_tokens"}
    assert (response["status"], response["usage"]["output_tokens"]) == ("incomplete", limit)
    assert [item["status"] for item in response["output"]] == ["incomplete"] * bool(limit)


def test_a_limit_of_minus_one_is_none(server):
    assert told(say(server, "x" * 40, max_output_tokens=-1)) == [("message", "x" * 40)]


def test_a_stop_string_is_never_sent(server):
    assert told(say(server, "one, two", stop=", t")) == [("message", "one")]


def test_seeds(server):
    def sampled(seed):
        return told(respond(server, input="Hi", temperature=1.2, top_p=1, seed=seed))

    assert sampled(0) == sampled(0) != sampled(1)


def test_logprobs(server):
    fields = {"input": "Hi", "include": ["message.output_text.logprobs"], "top_logprobs": 3}
    *events, last = stream(server, max_output_tokens=4, **fields)
    [part] = last["response"]["output"][0]["content"]
    assert "".join(entry["token"] for entry in part["logprobs"]) == part["text"]
    assert [len(entry["top_logprobs"]) for entry in part["logprobs"]] == [3] * 4
    assert [e for one in events if "delta" in one for e in one["logprobs"]] == part["logprobs"]


def test_a_prewarmed_prompt_is_cached(server):
    question = {"input": "Warm " * 40, "cache_salt": "prewarm"}
    warmed = respond(server, **question, prompt_cache_options={"prewarm": True})
    assert (warmed["status"], warmed["output"]) == ("completed", [])
    assert respond(server, **question)["usage"]["input_tokens_details"]["cached_tokens"] > 200


def test_a_thought_text_and_calls_are_items_in_order(server):
    response = say(server, f"Dark.</think>Wait.{LAMP_ON}\n{LAMP_ON}", tools=[SET_LAMP], **THINK)
    calls = [("function_call", ON)] * 2
    assert told(response) == [("reasoning", "Dark."), ("message", "Wait."), *calls]
    assert len({item["call_id"] for item in response["output"][2:]}) == 2
    assert response["usage"]["output_tokens_details"]["reasoning_tokens"] >= len("Dark.")


def test_a_thought_that_is_cut_off_is_no_answer(server):
    assert told(say(server, "Darkness", max_output_tokens=4, **THINK)) == [("reasoning", "Dark")]


def test_a_thought_comes_back_from_its_encrypted_content_alone(server):
    first = say(server, "Dark é.</think>Yes.", include=["reasoning.encrypted_content"], **THINK)
    thought, answer = first["output"]

    def after(*items):
        return told(respond(server, input=[*user("Hi"), *items, answer, *user("So?")]))

    assert after(thought | {"content": None}) == after(thought) != after()


def test_a_namespace_is_reported_apart_from_the_name(server):
    response = say(server, calling("hall__set_lamp", state="on"), tools=[SET_LAMP, HALL])
    [call] = response["output"]
    assert (call["namespace"], call["name"], call["arguments"]) == ("hall", "set_lamp", ON)
    assert call["encrypted_function_args"] == []


def test_a_custom_tool_gets_plain_text(server):
    response = say(server, calling("patch", input=AWKWARD), tools=[PATCH])
    assert told(response) == [("custom_tool_call", AWKWARD)]


@pytest.mark.parametrize("escaped", [False, True])
def test_a_custom_input_may_be_split_anywhere(escaped):
    arguments = json.dumps({"input": AWKWARD}, ensure_ascii=escaped)
    for at in range(len(arguments)):
        call = call_of(Offered(Tool("patch"), "custom", "patch", None), "c1")
        notes = call.add(arguments[:at]) + call.add(arguments[at:])
        assert "".join(fields["delta"] for _, fields in notes) == call.item()["input"] == AWKWARD


def test_a_custom_tools_regex_is_enforced_and_its_lark_grammar_is_shown(server):
    berth = PATCH | {"format": {"type": "grammar", "syntax": "regex", "definition": r"[a-c]{2}|z"}}
    forced = {"tools": [berth], "tool_choice": {"type": "custom", "name": "patch"}, **NO_THOUGHT}
    [(_, text)] = told(respond(server, input="Hi", max_output_tokens=99, **forced))
    assert text == "z" or (len(text) == 2 and set(text) <= set("abc"))
    count = server.openai.responses.input_tokens.count
    longer = PATCH | {"format": GRAMMAR | {"definition": GRAMMAR["definition"] + "12345"}}
    sizes = [count(input="Hi", tools=[tool]).input_tokens for tool in (PATCH, longer)]
    assert sizes[1] == sizes[0] + 5


def test_a_grammar_that_is_not_enforced_is_named_in_a_header(server):
    def named(*tools):
        return post(server, input="Hi", tools=tools).headers.get("x-ingle-unenforced-grammars")

    assert named(PATCH, HALL) == "hall__patch,patch"
    assert named(PATCH | {"format": GRAMMAR | {"syntax": "regex", "definition": "a"}}) is None
    assert named(PATCH | {"format": {"type": "text"}}, SET_LAMP) is None


def test_a_call_that_is_cut_off_is_incomplete(server):
    response = say(server, calling("patch", input="x" * 99), tools=[PATCH], max_output_tokens=60)
    assert [response["status"], response["output"][0]["status"]] == ["incomplete"] * 2


def test_a_tool_that_a_search_found_can_be_called(server):
    [search] = say(server, calling("tool_search", query="lamp"), tools=[SEARCH])["output"]
    assert (search["type"], search["arguments"]) == ("tool_search_call", {"query": "lamp"})
    found = {"type": "tool_search_output", "call_id": search["call_id"], "tools": [HALL]}
    items = [*user(script(say=calling("hall__set_lamp", state="on"))), search, found]
    assert told(say(server, "", input=items, tools=[SEARCH])) == [("function_call", ON)]


def test_tools_may_come_as_an_item(server):
    own = {"type": "additional_tools", "tools": [HALL | {"name": "functions"}]}
    [call] = say(server, "", input=[own, *user(script(say=LAMP_ON))])["output"]
    assert (call["namespace"], call["name"]) == ("functions", "set_lamp")


def test_hosted_tools_are_left_out_and_named(server):
    hosted = [{"type": "web_search"}, {"type": "mcp", "authorization": "secret"}, {"type": "é\n"}]
    answer = post(server, input="Hi", tools=[*hosted, SET_LAMP])
    assert answer.headers["x-ingle-ignored-tools"] == "mcp,web_search,%C3%A9%0A"
    assert [tool["name"] for tool in answer.json()["tools"]] == ["set_lamp"]


def test_so_are_those_in_a_namespace_or_an_item(server):
    item = {"type": "additional_tools", "tools": [{"type": "mcp"}]}
    answer = post(server, input=[item, *user("Hi")], tools=[HALL | {"tools": [{"type": "shell"}]}])
    assert answer.headers["x-ingle-ignored-tools"] == "mcp,shell"


@pytest.mark.parametrize(
    ("choice", "kind"),
    [
        ("none", "message"),
        ({"type": "function", "name": "set_lamp"}, "function_call"),
        ({"type": "function", "function": {"name": "set_lamp"}}, "function_call"),
        (
            {"type": "allowed_tools", "mode": "required", "tools": [SET_LAMP]},
            "function_call",
        ),
    ],
)
def test_tool_choice_goes_before_the_models_wish(server, choice, kind):
    fields = {"tools": [HALL], "tool_choice": choice, "parallel_tool_calls": False}
    response = say(server, calling("hall__patch", input="x"), max_output_tokens=70, **fields)
    assert [item["type"] for item in response["output"]] == [kind]


def test_a_format_is_enforced(server):
    form = {"type": "json_schema", "name": "t", "schema": {"const": "🦦 鱻 ñ"}}
    [(_, text)] = told(say(server, "No.", text={"format": form}, **NO_THOUGHT))
    assert json.loads(text) == "🦦 鱻 ñ"


def test_a_failure_ends_the_stream_and_completes_no_call(server):
    question = script(say=calling("patch", input="x" * 99), fail_after=80)
    fields = {"input": question, "tools": [PATCH | {"format": {"type": "text"}}], "store": True}
    *before, error, last = stream(server, max_output_tokens=99, **fields)
    assert "response.output_item.done" not in [event["type"] for event in before]
    response = last["response"]
    assert (error["type"], response["status"]) == ("error", "failed")
    assert response["error"] == {"code": "server_error", "message": error["message"]}
    assert [item["status"] for item in response["output"]] == ["incomplete"]
    assert server.http.get(f"/v1/responses/{response['id']}").status_code == 404


def test_an_overflow_is_told_in_the_stream(server):
    failure = stream(server, input="x" * 5000)[-1]["response"]["error"]
    assert failure["code"] == "context_length_exceeded"
    assert "4096" in failure["message"].replace(",", "")


def test_leaving_cancels(server):
    connection = server.begin("/v1/responses", input=script(step_seconds=0.02), stream=True)
    answer = connection.getresponse()
    while b"output_text.delta" not in answer.readline():
        pass
    left = server.metric("ingle_requests_total", status="499")
    connection.close()
    wait_until(lambda: server.metric("ingle_requests_total", status="499") > left, seconds=20)
    wait_until(lambda: server.metric("ingle_running") == 0, seconds=20)


def test_the_sdks_stream_helper(server):
    tool = openai.pydantic_function_tool(Lamp, name="set_lamp")
    question = script(say=f"Dark.</think>Wait.{LAMP_ON}")
    with server.openai.responses.stream(
        model="m.gguf", input=question, tools=[tool], temperature=0, extra_body=THINK
    ) as events:
        snapshots = [event.snapshot for event in events if hasattr(event, "snapshot")]
        thought, _, call = events.get_final_response().output
    assert ("Wait." in snapshots, snapshots[-1]) == (True, ON)
    assert (thought.content[0].text, call.parsed_arguments) == ("Dark.", Lamp(state="on"))


def test_the_sdk_parses_a_format(server):
    reply = server.openai.responses.parse(model="m.gguf", input=script(say=ON), text_format=Lamp)
    assert reply.output_parsed == Lamp(state="on")


@pytest.mark.parametrize("question", [script(fail_after=3), "x" * 5000], ids=["midway", "overflow"])
def test_the_sdk_raises_a_failure(server, question):
    with pytest.raises(openai.APIError):
        list(server.openai.responses.create(model="m.gguf", input=question, stream=True))


def test_all_fits_openais_description(server):
    validate = validator()
    reply = f"Dark.</think>Wait.{LAMP_ON}\n{calling('hall__patch', input='x')}"
    fields = {"tools": [SET_LAMP, HALL, SEARCH], "top_logprobs": 1, "store": True, **THINK}
    events = stream(server, input=script(say=reply), max_output_tokens=400, **fields)
    path = f"/v1/responses/{events[0]['response']['id']}"
    validate("Response", server.http.get(path).json())
    validate("ResponseItemList", server.http.get(f"{path}/input_items").json())
    events += stream(server, input="Hi", max_output_tokens=1)[-1:]
    events += stream(server, input=script(fail_after=1))[-2:]
    for event in {(one["type"], one.get("output_index")): one for one in events}.values():
        # OpenAI sends a null here too, which its description does not allow.
        if event.get("response", {}).get("usage", 0) is None:
            del event["response"]["usage"]
        validate("ResponseStreamEvent", event)
