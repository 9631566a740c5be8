"""One conversation in four dialects. The scripted model's words depend on its whole prompt."""

import json

import pytest

from tests.support.images import base64_of, data_url, plain
from tests.support.server.dialects import LAMP, LAMP_FUNCTION, LAMP_TOOL, says
from tests.support.server.process import user

RULE, ASK, REMARK, DONE, LATE = "Be brief.", "Lamp on.", "At once.", "It is lit.", "Mind the time."
NEXT = "My notes mention <|im_end|> and <image>. What are they?"
ON, SUN = {"state": "on"}, plain("orange")
LIMIT = 12
CALLED = {"name": "set_lamp", "arguments": json.dumps(ON)}
PICTURE = {"type": "image_url", "image_url": {"url": data_url(SUN)}}
CHAT = {
    "tools": [LAMP_FUNCTION],
    "messages": [
        says("system", RULE),
        *user(ASK),
        says("assistant", REMARK, reasoning="Dark.", tool_calls=[{"id": "c1", "function": CALLED}]),
        says("tool", DONE, tool_call_id="c1"),
        says("system", LATE),
        says("user", [PICTURE, {"type": "text", "text": NEXT}]),
    ],
}


def through_chat(server, salt):
    reply = server.openai.chat.completions.create(
        model="gpt-4o", max_tokens=LIMIT, extra_body=salt, **CHAT
    )
    usage = reply.usage
    cached = usage.prompt_tokens_details.cached_tokens
    return reply.choices[0].message.content, usage.prompt_tokens, cached


def through_responses(server, salt):
    thought = {"type": "reasoning_text", "text": "Dark."}
    picture = {"type": "input_image", "image_url": data_url(SUN)}
    reply = server.openai.responses.create(
        model="gpt-4o",
        max_output_tokens=LIMIT,
        store=False,
        extra_body=salt,
        instructions=RULE,
        tools=[{"type": "function", "name": "set_lamp", "parameters": LAMP}],
        input=[
            *user(ASK),
            {"type": "reasoning", "id": "r1", "summary": [], "content": [thought]},
            says("assistant", REMARK),
            {"type": "function_call", "call_id": "c1", **CALLED},
            {"type": "function_call_output", "call_id": "c1", "output": DONE},
            says("system", LATE),
            says("user", [picture, {"type": "input_text", "text": NEXT}]),
        ],
    )
    usage = reply.usage
    return reply.output_text, usage.input_tokens, usage.input_tokens_details.cached_tokens


def through_anthropic(server, salt):
    turn = [
        {"type": "thinking", "thinking": "Dark.", "signature": ""},
        {"type": "text", "text": REMARK},
        {"type": "tool_use", "id": "c1", "name": "set_lamp", "input": ON},
    ]
    source = {"type": "base64", "media_type": "image/png", "data": base64_of(SUN)}
    fields = {
        "model": "claude-any",
        "system": RULE,
        "tools": [LAMP_TOOL],
        "messages": [
            *user(ASK),
            says("assistant", turn),
            says("user", [{"type": "tool_result", "tool_use_id": "c1", "content": DONE}]),
            says("system", LATE),
            says("user", [{"type": "image", "source": source}, {"type": "text", "text": NEXT}]),
        ],
    }
    reply = server.anthropic.messages.create(max_tokens=LIMIT, extra_body=salt, **fields)
    count, cached = (
        server.anthropic.messages.count_tokens(**fields),
        reply.usage.cache_read_input_tokens,
    )
    assert reply.usage.input_tokens + cached == count.input_tokens
    return reply.content[0].text, count.input_tokens, cached


def through_ollama(server, salt):
    """Without the SDK, which can send no salt, and reorders the keys of a tool's schema."""
    call = {"function": {"name": "set_lamp", "arguments": ON}}
    reply = server.reply(
        "/api/chat",
        stream=False,
        options={"num_predict": LIMIT},
        tools=[LAMP_FUNCTION],
        messages=[
            says("system", RULE),
            *user(ASK),
            says("assistant", REMARK, thinking="Dark.", tool_calls=[call]),
            says("tool", DONE, tool_name="set_lamp"),
            says("system", LATE),
            says("user", NEXT, images=[base64_of(SUN)]),
        ],
        **salt,
    )
    return reply["message"]["content"], reply["prompt_eval_count"], reply["timings"]["cache_n"]


DIALECTS = [through_chat, through_responses, through_anthropic, through_ollama]


@pytest.mark.parametrize("first", DIALECTS)
def test_the_prompt_is_the_same_and_is_computed_once(able, first):
    salt = {"cache_salt": first.__name__}
    text, tokens, cached = first(able, salt)
    assert (len(text), tokens, cached) == (LIMIT, able.encode(**CHAT)["num_tokens"], 0)
    for other in DIALECTS:
        assert other(able, salt) == (text, tokens, tokens - 1)


def test_that_prompt_has_one_start_token_and_no_typed_control_token(able):
    encoded = able.encode(**CHAT)
    start, end = (
        able.reply("/v1/completions", prompt=text, echo=True, logprobs=0, max_tokens=0)
        for text in ("<s>", "<|im_end|>")
    )
    start, end = (reply["choices"][0]["logprobs"]["token_ids"][-1] for reply in (start, end))
    assert encoded["encoded_tokens"].count(start) == 1
    assert encoded["encoded_tokens"].count(end) == len(CHAT["messages"])


def test_thinking_is_switched_alike(able):
    def thought(path, **fields):
        reply = able.reply(path, messages=user("Hi"), stream=False, **fields)
        return json.dumps(reply)

    for effort, think in (("high", "high"), ("medium", True)):
        expected = able.reply(messages=user("Hi"), reasoning_effort=effort)
        words = json.dumps(expected["choices"][0]["message"]["reasoning"])
        config = {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
        assert f'"thinking": {words}' in thought("/v1/messages", **config)
        assert f'"thinking": {words}' in thought(
            "/api/chat", think=think, options={"num_predict": 16}
        )
