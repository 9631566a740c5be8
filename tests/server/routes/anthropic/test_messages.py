"""Replies, through Anthropic's SDK."""

from typing import Literal

import anthropic
import pytest
from pydantic import BaseModel

from ingle.chat.constraints.builder import WRAP_UP
from tests.support.server.dialects import (
    LAMP_TOOL,
    MESSAGES,
    anthropic_error,
    events_of,
    lamp_call,
    says,
)
from tests.support.server.process import user
from tests.support.worker.scripted_worker import script

THINK = {"type": "enabled", "budget_tokens": 1024}


def ask(server, messages, **fields):
    """The whole reply, having checked its shape, and that a stream adds up to the same."""
    fields = {"model": "claude-any", "max_tokens": 200, "messages": messages, **fields}
    raw = server.anthropic.messages.with_raw_response.create(**fields)
    whole = anthropic.types.Message.model_validate(raw.http_response.json())
    with server.anthropic.messages.stream(**fields) as stream:
        text = "".join(stream.text_stream)
        streamed = stream.get_final_message()
    assert text == "".join(block.text for block in whole.content if block.type == "text")
    assert gist(streamed) == gist(whole)
    return whole


def gist(message):
    usage = message.usage
    counts = (usage.input_tokens + usage.cache_read_input_tokens, usage.output_tokens)
    return blocks(message), message.stop_reason, message.stop_sequence, counts


def blocks(message):
    fields = {"text": "text", "thinking": "thinking", "tool_use": "input"}
    return [(block.type, getattr(block, fields[block.type])) for block in message.content]


def test_text_whose_characters_span_tokens(able):
    reply = ask(able, user(script(say="🦦 鱻 ñ")))
    assert (blocks(reply), reply.stop_reason) == ([("text", "🦦 鱻 ñ")], "end_turn")
    assert (reply.model, reply.usage.output_tokens) == (able.openai.models.list().data[0].id, 12)


def test_the_order_of_events(able):
    say = f"Dark.</think>\n\nAt once.\n{lamp_call('on')}\n{lamp_call('off')}"
    fields = {"messages": user(script(say=say)), "tools": [LAMP_TOOL], "thinking": THINK}
    events = events_of(able.post(MESSAGES, stream=True, max_tokens=300, **fields).text)
    assert [event["type"] for event in events[:2]] == ["message_start", "ping"]
    steps = [(e["type"], e.get("index"), e.get("delta", {}).get("type")) for e in events]
    deltas = ["thinking_delta signature_delta", "text_delta", *["input_json_delta"] * 2]
    assert list(dict.fromkeys(steps))[2:] == [
        *(
            step
            for index, kinds in enumerate(deltas)
            for step in (
                ("content_block_start", index, None),
                *(("content_block_delta", index, kind) for kind in kinds.split()),
                ("content_block_stop", index, None),
            )
        ),
        ("message_delta", None, None),
        ("message_stop", None, None),
    ]

    reply = ask(able, max_tokens=300, **fields)
    assert blocks(reply) == [
        ("thinking", "Dark."),
        ("text", "At once."),
        ("tool_use", {"state": "on"}),
        ("tool_use", {"state": "off"}),
    ]
    assert reply.stop_reason == "tool_use"
    assert reply.content[2].id != reply.content[3].id
    assert reply.usage.output_tokens_details.thinking_tokens > 0


def test_the_sdks_tool_runner_makes_a_round_trip(able):
    @anthropic.beta_tool
    def set_lamp(state: Literal["on", "off"]) -> str:
        """Switches the lamp."""
        return script(say=f"It is {state}.")

    runner = able.anthropic.beta.messages.tool_runner(
        model="claude-any",
        max_tokens=200,
        tools=[set_lamp],
        messages=user(script(say=lamp_call("on"))),
    )
    assert blocks(runner.until_done()) == [("text", "It is on.")]


def test_a_stop_sequence_is_reported_and_left_out(able):
    said = user(script(say="One. STOP Two."))
    reply = ask(able, said, stop_sequences=["never", "STOP"])
    assert gist(reply)[:3] == ([("text", "One. ")], "stop_sequence", "STOP")
    assert gist(ask(able, said, stop_sequences=["Two.§§"]))[:3] == (
        [("text", "One. STOP Two.")],
        "end_turn",
        None,
    )


@pytest.mark.parametrize("limit", [0, 1, 2])
def test_a_reply_that_is_cut_off_says_so(able, limit):
    reply = ask(able, user("Go on."), max_tokens=limit)
    assert (reply.stop_reason, reply.usage.output_tokens) == ("max_tokens", limit)


def test_a_full_context_is_told_from_the_limit(able):
    reply = ask(able, user("x" * 2020))
    assert reply.stop_reason == "model_context_window_exceeded"
    assert sum(gist(reply)[3]) == 2048


def test_a_call_that_is_cut_off_is_no_tool_use(able):
    for limit in (40, 48):
        reply = ask(able, user(script(say=lamp_call("on"))), tools=[LAMP_TOOL], max_tokens=limit)
        assert (blocks(reply), reply.stop_reason) == ([("tool_use", {})], "max_tokens")


def test_tool_choice(able):
    prose, calls = (
        user(script(say="No.")),
        user(script(say=lamp_call("on") + "\n" + lamp_call("off"))),
    )
    tools = [{"name": "wait", "input_schema": {"type": "object", "properties": {}}}, LAMP_TOOL]

    def called(messages, **choice):
        reply = ask(able, messages, tools=tools, tool_choice=choice, thinking={"type": "disabled"})
        return [block.name for block in reply.content if block.type == "tool_use"]

    assert called(prose, type="auto") == []
    assert called(prose, type="tool", name="wait") == ["wait"]
    assert called(prose, type="any")
    assert called(calls, type="auto") == ["set_lamp"] * 2
    assert called(calls, type="auto", disable_parallel_tool_use=True) == ["set_lamp"]
    assert called(calls, type="none") == []


def test_a_thought_keeps_to_its_budget_and_is_never_the_answer(able):
    said = user(script(say="Let me see about that."))
    cut = ask(able, said, thinking={"type": "adaptive"}, max_tokens=6)
    assert (blocks(cut), cut.stop_reason) == ([("thinking", "Let me")], "max_tokens")
    assert cut.content[0].signature
    brief = ask(able, said, thinking={"type": "enabled", "budget_tokens": 6})
    assert [kind for kind, _ in blocks(brief)] == ["thinking", "text"]
    assert brief.content[0].thinking == "Let me" + WRAP_UP.rstrip()


def test_an_omitted_thought_comes_back_in_its_signature(able):
    def next_turn(display):
        thinking, said = THINK | {"display": display}, user(script(say="Hm, 鱻.</think>So."))
        fields = {"model": "claude-any", "max_tokens": 99, "messages": said, "thinking": thinking}
        with able.anthropic.messages.stream(**fields) as stream:
            streamed = stream.get_final_message()
        whole = ask(able, **fields)
        assert whole.content[0].signature == streamed.content[0].signature
        later = ask(able, [*said, whole.to_param(), *user(script())], max_tokens=9)
        return whole.content[0].thinking, gist(later)

    (shown, after_shown), (omitted, after_omitted) = map(next_turn, ("summarized", "omitted"))
    assert (shown, omitted) == ("Hm, 鱻.", "")
    assert after_shown == after_omitted


def test_structured_output(able):
    class Tide(BaseModel):
        level: Literal["ebb", "flood"]

    reply = able.anthropic.messages.parse(
        model="claude-any",
        max_tokens=99,
        messages=user(script(say='{"level": "flood"} and more')),
        thinking={"type": "disabled"},
        output_format=Tide,
    )
    assert (reply.parsed_output, reply.stop_reason) == (Tide(level="flood"), "end_turn")


def test_a_prefill_is_continued_and_not_repeated(able):
    begun = [*user(script(say="The river Wye.")), says("assistant", "The river")]
    for more in ({}, {"thinking": THINK}, {"tools": [LAMP_TOOL]}):
        assert blocks(ask(able, begun, **more)) == [("text", " Wye.")]


def test_usage_parts_the_prompt_into_computed_and_cached(able):
    fields = {"system": "A rule that nobody has seen. " * 10, "messages": user("Hi")}
    total = able.anthropic.messages.count_tokens(model="claude-any", **fields).input_tokens
    first = able.reply(MESSAGES, cache_salt="usage", max_tokens=0, **fields)["usage"]
    assert (first["input_tokens"], first["cache_read_input_tokens"]) == (total, 0)
    start, *_, delta, _ = events_of(
        able.post(MESSAGES, cache_salt="usage", stream=True, **fields).text
    )
    for usage in (start["message"]["usage"], delta["usage"]):
        assert usage["cache_read_input_tokens"] > 290
        assert usage["input_tokens"] + usage["cache_read_input_tokens"] == total
        assert usage["cache_creation_input_tokens"] == 0


@pytest.mark.parametrize("stream", [False, True])
def test_an_overflow_has_the_words_that_claude_code_knows(able, stream):
    long = user("pebble " * 1000)
    count = able.anthropic.messages.count_tokens(model="claude-any", messages=long).input_tokens
    message = anthropic_error(able.post(MESSAGES, messages=long, stream=stream))
    assert count > 7000
    assert message.startswith(f"prompt is too long: {count} tokens > 2047 maximum")


def test_a_prompt_too_long_to_count_is_refused_and_not_guessed(able):
    response = able.post(f"{MESSAGES}/count_tokens", messages=user("pebble " * 20_000))
    assert anthropic_error(response).startswith("prompt is too long")


def test_a_failure_in_a_stream_is_raised_by_the_sdk(able):
    fields = {"model": "claude-any", "max_tokens": 99, "messages": user(script(fail_after=3))}
    with pytest.raises(anthropic.APIStatusError, match="the script says to fail"):
        list(able.anthropic.messages.create(stream=True, **fields))
    *before, last = events_of(able.post(MESSAGES, stream=True, **fields).text)
    assert last["error"]["type"] == "api_error"
    assert not {"message_delta", "message_stop"} & {event["type"] for event in before}
    anthropic_error(able.post(MESSAGES, **fields), 500, "api_error")


def test_the_sdk_lists_models(able):
    listed = list(able.anthropic.models.list())
    default = able.anthropic.models.retrieve("claude-any")
    assert listed[0] == anthropic.types.ModelInfo.model_validate(default.to_dict())
    assert default.max_input_tokens == 2048
    with pytest.raises(anthropic.NotFoundError) as missing:
        able.anthropic.models.retrieve("nobody/nothing")
    anthropic_error(missing.value.response, 404, "not_found_error")
