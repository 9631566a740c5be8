"""Chat and generate, through Ollama's SDK."""

import json

import ollama
import pytest

from tests.support.server.dialects import (
    GENERATE,
    LAMP_FUNCTION,
    OLLAMA_CHAT,
    lamp_call,
    lines_of,
    ollama_error,
    says,
)
from tests.support.server.process import COMPLETIONS, text_of, user
from tests.support.worker.scripted_worker import script

MODEL = "default_model"
SHORT = {"num_predict": 12}


def ask(server, messages, **fields):
    """(thinking, content, arguments of calls, done_reason), the same whole and streamed."""
    whole = server.ollama.chat(MODEL, messages, **fields)
    pieces = list(server.ollama.chat(MODEL, messages, stream=True, **fields))
    assert [piece.done for piece in pieces] == [False] * (len(pieces) - 1) + [True]
    assert gist(pieces) == gist([whole])
    assert (pieces[-1].prompt_eval_count, pieces[-1].eval_count) == (
        whole.prompt_eval_count,
        whole.eval_count,
    )
    return gist(pieces)


def gist(pieces):
    messages = [piece.message for piece in pieces]
    return (
        "".join(message.thinking or "" for message in messages),
        "".join(message.content for message in messages),
        [call.function.arguments for message in messages for call in message.tool_calls or ()],
        pieces[-1].done_reason,
    )


def generate(server, prompt, options=SHORT, **fields):
    whole = server.ollama.generate(MODEL, prompt, options=options, **fields)
    pieces = list(server.ollama.generate(MODEL, prompt, options=options, stream=True, **fields))
    assert "".join(piece.response for piece in pieces) == whole.response
    assert pieces[-1].context == whole.context
    return whole


def test_a_reply_streams_unless_told_not_to_and_ends_with_its_counts(able):
    said = user(script(say="🦦 鱻"))
    *pieces, last = lines_of(able.post(OLLAMA_CHAT, messages=said))
    assert "".join(piece["message"]["content"] for piece in pieces) == "🦦 鱻"
    assert (last["done"], last["done_reason"], last["eval_count"]) == (True, "stop", 9)
    assert last["prompt_eval_count"] == able.encode(messages=said)["num_tokens"]
    parts = [last[f"{name}_duration"] for name in ("load", "prompt_eval", "eval")]
    assert all(type(part) is int and 0 < part < last["total_duration"] for part in parts)


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded"])
def test_the_content_type_does_not_matter(able, content_type):
    body = json.dumps({"messages": user(script(say="So.")), "stream": False})
    headers = {"content-type": content_type} if content_type else {}
    reply = able.http.post(OLLAMA_CHAT, content=body, headers=headers).json()
    assert reply["message"] == {"role": "assistant", "content": "So."}


@pytest.mark.parametrize("limit", [0, 1, 2])
def test_a_reply_that_is_cut_off_says_so(able, limit):
    _, text, _, reason = ask(able, user("Go on."), options={"num_predict": limit})
    assert (len(text), reason) == (limit, "length")


def test_no_limit_fills_the_context(able):
    replies = [
        able.ollama.chat(MODEL, user("x" * 2000), options={"num_predict": limit})
        for limit in (None, -1, -2)
    ]
    assert len({reply.message.content for reply in replies}) == 1
    assert replies[0].prompt_eval_count + replies[0].eval_count == 2048


def test_stop_is_a_string_or_a_list(able):
    said = user(script(say="z, q, zq, two"))
    for stop in ("zq, ", ["zq, "]):
        assert ask(able, said, options={"stop": stop}) == ("", "z, q, ", [], "stop")


def test_a_seed_repeats_a_reply(able):
    def sampled(seed):
        options = SHORT | {"temperature": 5, "seed": seed}
        return able.ollama.chat(MODEL, user("Hi"), options=options).message.content

    assert sampled(0) == sampled(0) != sampled(1)
    assert len({sampled(-1) for _ in range(3)}) > 1


def test_thinking(able):
    said = user(script(say="Hm.</think>\n\nSo."))
    assert ask(able, said, think=True) == ("Hm.", "So.", [], "stop")
    assert ask(able, said, think="high", options={"num_predict": 2}) == ("Hm", "", [], "length")
    assert ask(able, user(script(say="So.")), think=False) == ("", "So.", [], "stop")
    reply = generate(able, said[0]["content"], {}, think=True)
    assert (reply.thinking, reply.response) == ("Hm.", "So.")


def test_calls_have_mappings_and_one_that_is_cut_off_is_left_out(able):
    said = user(script(say=f"At once.\n{lamp_call('on')}\n{lamp_call('off')}"))
    on, off = {"state": "on"}, {"state": "off"}
    assert ask(able, said, tools=[LAMP_FUNCTION]) == ("", "At once.", [on, off], "stop")
    cut = ask(able, said, tools=[LAMP_FUNCTION], options={"num_predict": 110})
    assert cut == ("", "At once.", [on], "length")
    reply = able.reply(
        OLLAMA_CHAT, messages=said, tools=[LAMP_FUNCTION], stream=False, max_tokens=-1
    )
    assert [call["function"]["index"] for call in reply["message"]["tool_calls"]] == [0, 1]


def test_a_round_trip_with_a_python_function(able):
    def set_lamp(state: str) -> str:
        """Switches the lamp."""
        return script(say=f"It is {state}.")

    talk = user(script(say=lamp_call("on")))
    asked = able.ollama.chat(MODEL, talk, tools=[set_lamp]).message
    function = asked.tool_calls[0].function
    talk += [asked, says("tool", set_lamp(**function.arguments), tool_name=function.name)]
    assert ask(able, talk, tools=[set_lamp])[1] == "It is on."


def test_format(able):
    said = user(script(say='{"tide": "ebb"} and more'))
    assert ask(able, said, format="json", think=False) == ("", '{"tide": "ebb"}', [], "stop")
    tide = ask(able, said, format={"enum": ["ebb", "flood"]}, think=False)[1]
    assert json.loads(tide) in ("ebb", "flood")
    assert ask(able, said, format="")[1].endswith("and more")


def test_logprobs(able):
    fields = {"options": {"num_predict": 4}, "logprobs": True, "top_logprobs": 3}
    whole = able.ollama.chat(MODEL, user("Hi"), **fields)
    pieces = able.ollama.generate(MODEL, "Hi", stream=True, **fields)
    assert [entry for piece in pieces for entry in piece.logprobs or ()] == whole.logprobs
    assert "".join(entry.token for entry in whole.logprobs) == whole.message.content
    for entry in whole.logprobs:
        values = [other.logprob for other in entry.top_logprobs]
        assert len(values) == 3 and values == sorted(values, reverse=True) and values[0] <= 0


def test_a_last_message_of_the_assistant_is_continued(able):
    begun = [*user(script(say="The river Wye.")), says("assistant", "The river")]
    assert ask(able, begun)[1] == " Wye."


def test_generate_is_a_chat_that_its_context_continues(able):
    first = generate(able, "Name a 鱻.", system="Rule.")
    second = generate(able, "Another.", system="Rule.", context=first.context)
    talk = [says("system", "Rule."), *user("Name a 鱻.")]
    assert first.response == ask(able, talk, options=SHORT)[1]
    talk += [says("assistant", first.response), *user("Another.")]
    assert second.response == ask(able, talk, options=SHORT)[1]


def test_raw_and_suffix_are_completions(able):
    def completed(**fields):
        return text_of(able.reply(COMPLETIONS, prompt="<|im_start|>a", max_tokens=12, **fields))

    raw = generate(able, "<|im_start|>a", raw=True)
    assert (raw.response, raw.prompt_eval_count, raw.context) == (completed(), 3, None)
    assert generate(able, "<|im_start|>a", template="{{ .Prompt }}").response == raw.response
    assert generate(able, "<|im_start|>a", suffix="z").response == completed(suffix="z")


def test_options_for_loading_never_reload(able):
    before = {worker.pid for worker in able.workers}
    plain = ask(able, user("Hi"), options=SHORT)
    for size in (8, 99999):
        options = SHORT | {"num_ctx": size, "num_gpu": 9, "num_thread": 3, "use_mmap": False}
        assert ask(able, user("Hi"), options=options) == plain
    assert {worker.pid for worker in able.workers} <= before


def test_a_long_conversation_is_refused_unless_it_may_be_truncated(able):
    talk = [*user("pebble " * 400), says("assistant", "Yes."), *user(script(say="So."))]
    assert "2048" in ollama_error(able.post(OLLAMA_CHAT, messages=talk))
    response = able.post(OLLAMA_CHAT, messages=talk, truncate=True)
    assert lines_of(response)[-1]["done"]
    assert response.headers["x-ingle-dropped-messages"] == "2"


def test_a_failure_in_a_stream_is_raised_by_the_sdk(able):
    failing = script(fail_after=3)
    with pytest.raises(ollama.ResponseError, match="the script says to fail"):
        list(able.ollama.chat(MODEL, user(failing), stream=True))
    *before, last = lines_of(able.post(GENERATE, prompt=failing))
    assert list(last) == ["error"] and not any(piece["done"] for piece in before)
    ollama_error(able.post(GENERATE, prompt=failing, stream=False), 500)
