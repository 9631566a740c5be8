"""Replies as clients see them, from the scripted worker."""

import re
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.server.process import CHAT, COMPLETIONS, data_of, error_of, text_of, user
from tests.support.worker.scripted_worker import script

ENDLESS = user("Go on and on.")
END_TOKEN = 257
ROUTES = [{"path": CHAT, "messages": ENDLESS}, {"path": COMPLETIONS, "prompt": "Go on"}]
both_routes = pytest.mark.parametrize("route", ROUTES, ids=["chat", "completions"])


def reasons(chunks):
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    return sorted((one["index"], one["finish_reason"]) for one in choices if one["finish_reason"])


def test_the_sdk_gets_the_same_reply_whole_and_streamed(scripted):
    asked = {"model": "default_model", "messages": user(script(say="A line\u2028and more"))}
    whole = scripted.openai.chat.completions.create(**asked)
    with scripted.openai.chat.completions.stream(**asked) as stream:
        streamed = stream.get_final_completion()
    for reply in (whole, streamed):
        [choice] = reply.choices
        assert (choice.message.role, choice.finish_reason) == ("assistant", "stop")
        assert choice.message.content == "A line\u2028and more"
    assert whole.id != streamed.id
    assert whole.system_fingerprint == streamed.system_fingerprint is not None


@both_routes
@pytest.mark.parametrize("limit", [0, 1, 2])
def test_tiny_limits_are_kept_and_reported(scripted, route, limit):
    reply = scripted.reply(**route, max_tokens=limit)
    assert len(text_of(reply)) == reply["usage"]["completion_tokens"] == limit
    assert (
        reasons([reply]) == reasons(scripted.chunks(**route, max_tokens=limit)) == [(0, "length")]
    )


def test_the_newer_name_of_the_limit_counts(scripted):
    reply = scripted.reply(messages=ENDLESS, max_tokens=None, max_completion_tokens=3)
    assert (reply["usage"]["completion_tokens"], reasons([reply])) == (3, [(0, "length")])


def test_a_limit_of_minus_one_fills_the_context_as_no_limit_does(scripted):
    messages = user("x" * 980)
    unset, minus_one = (scripted.reply(messages=messages, max_tokens=n) for n in (None, -1))
    assert text_of(unset) == text_of(minus_one)
    assert minus_one["usage"]["total_tokens"] == 1024


def test_a_forced_end_token_is_a_stop(scripted):
    reply = scripted.reply(messages=ENDLESS, logit_bias={END_TOKEN: 100})
    assert (text_of(reply), reasons([reply])) == ("", [(0, "stop")])
    assert error_of(scripted.post(messages=ENDLESS, logit_bias={999: 1}))["param"] == "logit_bias"


@both_routes
def test_a_stop_string_is_not_taken_for_its_characters(scripted, route):
    free = text_of(scripted.reply(**route))
    stop = f"{free[2]}Q{free[3]}"
    assert text_of(scripted.reply(**route, stop=stop)) == free
    assert text_of(scripted.reply(**route, stop=[stop])) == free


def test_characters_that_span_tokens_arrive_whole_also_in_a_batch(scripted):
    texts = ["🦔 漢 ø", "é🪁", "𝄞𝄞", "한글 👩‍🌾"]

    def streamed(text):
        return text_of(scripted.chunks(messages=user(script(say=text)), max_tokens=64))

    assert streamed(texts[0]) == texts[0]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(streamed, texts)) == texts


@both_routes
def test_usage_is_streamed_last_and_only_on_request(scripted, route):
    *others, last = scripted.chunks(**route, n=2, stream_options={"include_usage": True})
    assert last["choices"] == []
    assert not any(chunk.get("usage") for chunk in others)
    whole = scripted.reply(**route, n=2)["usage"]
    for count in ("prompt_tokens", "completion_tokens", "total_tokens"):
        assert last["usage"][count] == whole[count]
    plain = scripted.chunks(**route, n=2)
    assert all(chunk["choices"] and not chunk.get("usage") for chunk in plain)
    assert reasons(plain) == [(0, "length"), (1, "length")]
    assert plain[-1]["timings"]["predicted_n"] == last["timings"]["predicted_n"] == 32


def test_cached_tokens_are_those_that_no_choice_computed(scripted):
    messages = user("A prompt that only this test sends. " * 8)
    first, again = (scripted.reply(messages=messages, n=3, cache_salt="own") for _ in range(2))
    size = first["usage"]["prompt_tokens"]
    assert first["usage"]["prompt_tokens_details"]["cached_tokens"] == 0
    assert (first["timings"]["prompt_n"], first["timings"]["cache_n"]) == (size, 0)
    cached, timings = again["usage"]["prompt_tokens_details"]["cached_tokens"], again["timings"]
    assert cached == timings["cache_n"] == size - timings["prompt_n"] > size / 2
    assert cached == sum(timings[f"cache_{tier}_n"] for tier in ("running", "ram", "disk"))


def test_token_ids_run_as_they_are(scripted):
    reply = scripted.reply(COMPLETIONS, prompt=list(b"abc"), echo=True, max_tokens=0)
    assert (text_of(reply), reply["usage"]["prompt_tokens"]) == ("abc", 3)
    for outside in (258, -1, 2**70):
        error = error_of(scripted.post(COMPLETIONS, prompt=[[1], [outside]], stream=True))
        assert error["param"] == "prompt"
    assert scripted.post(COMPLETIONS, prompt=[1]).status_code == 200


def test_choices_of_several_prompts_are_numbered_in_order(scripted):
    asked = {"prompt": [list(b"ab"), list(b"c")], "n": 2, "echo": True, "max_tokens": 4}
    reply, chunks = scripted.reply(COMPLETIONS, **asked), scripted.chunks(COMPLETIONS, **asked)
    alone = [text_of(scripted.reply(COMPLETIONS, **asked | {"prompt": p})) for p in ("ab", "c")]
    expected = [alone[0], alone[0], alone[1], alone[1]]
    assert [choice["text"] for choice in reply["choices"]] == expected
    assert [text_of(chunks, index) for index in range(4)] == expected
    assert (reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"]) == (3, 16)


def test_an_echoed_prompt_has_logprobs_and_offsets_whole_and_streamed(scripted):
    asked = {"prompt": "aéb", "echo": True, "logprobs": 2, "max_tokens": 2}
    logprobs = scripted.reply(COMPLETIONS, **asked)["choices"][0]["logprobs"]
    assert logprobs["tokens"][:4] == ["a", "\\xc3", "\\xa9", "b"]
    assert logprobs["text_offset"] == [0, 1, 1, 2, 3, 4]
    assert logprobs["token_logprobs"][0] is logprobs["top_logprobs"][0] is None
    for at in range(1, 6):
        assert (
            logprobs["top_logprobs"][at][logprobs["tokens"][at]] == logprobs["token_logprobs"][at]
        )
    pieces = [chunk["choices"][0]["logprobs"] for chunk in scripted.chunks(COMPLETIONS, **asked)]
    assert {key: [one for piece in pieces for one in piece[key]] for key in logprobs} == logprobs


def test_boolean_logprobs_on_a_completion_also_come_in_chats_shape(scripted):
    reply = scripted.reply(COMPLETIONS, prompt="a", logprobs=True, top_logprobs=2, max_tokens=3)
    logprobs = reply["choices"][0]["logprobs"]
    assert [entry["id"] for entry in logprobs["content"]] == list(text_of(reply).encode())
    assert logprobs["token_ids"] == list(text_of(reply).encode())


def test_a_suffix_needs_a_model_that_can_fill_a_gap(scripted):
    assert error_of(scripted.post(COMPLETIONS, prompt="a", suffix="z"))["param"] == "suffix"


def test_half_an_emoji_does_not_fail_a_request(scripted):
    assert "cut \ufffd" in scripted.encode(messages=user("cut \ud83e"))["encoded_prompt"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_too_long_is_refused_with_both_sizes(scripted, stream):
    overhead = scripted.encode(messages=user("x"))["num_tokens"] - 1
    error = error_of(scripted.post(messages=user("x" * (2000 - overhead)), stream=stream))
    assert error["code"] == "context_length_exceeded"
    assert {"2000", "1024"} <= set(re.findall(r"\d+", error["message"].replace(",", "")))


def test_a_prompt_that_just_fits_is_not_shortened(scripted):
    overhead = scripted.encode(messages=user("x"))["num_tokens"] - 1
    usage = scripted.reply(messages=user("x" * (1018 - overhead)))["usage"]
    assert (usage["prompt_tokens"], usage["total_tokens"]) == (1018, 1024)


@pytest.mark.parametrize("stream", [False, True])
def test_dropped_turns_are_counted_in_a_header(scripted, stream):
    turn = [*user("q" * 200), {"role": "assistant", "content": "a" * 200}]
    asked = {"truncation": "auto", "stream": stream}
    trimmed = scripted.post(messages=turn * 4 + ENDLESS, **asked)
    dropped = int(trimmed.headers["x-ingle-dropped-messages"])
    kept = scripted.post(messages=(turn * 4)[dropped:] + ENDLESS, **asked)
    assert "x-ingle-dropped-messages" not in kept.headers
    texts = [text_of(data_of(one.text) if stream else one.json()) for one in (trimmed, kept)]
    assert texts[0] == texts[1]


def test_a_failure_in_mid_stream_makes_the_sdk_raise_and_harms_no_later_request(scripted):
    asked = {"model": "default_model", "messages": user(script(fail_after=3)), "stream": True}
    received = []
    with pytest.raises(openai.APIError) as raised:
        received.extend(scripted.openai.chat.completions.create(**asked))
    assert raised.value.code == "engine_error"
    assert "".join(chunk.choices[0].delta.content for chunk in received) == "012"
    *before, last = scripted.chunks(messages=asked["messages"])
    assert last["error"]["message"]
    assert reasons(before) == []
    error_of(scripted.post(messages=asked["messages"]), 500)
    assert scripted.post(messages=ENDLESS).status_code == 200
