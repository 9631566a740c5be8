"""What every backend owes a client, over HTTP, on SmolLM2-135M. Some are slow, so all is short."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.backends.litert_model import smol_litertlm
from tests.support.backends.models import smol_folder, smol_gguf
from tests.support.chat.constrained import closed, validate
from tests.support.server.process import COMPLETIONS, error_of, serving, text_of, user, wait_until

CONTEXT = 512


@dataclass(frozen=True)
class Entry:
    backend: str
    model: Callable[[], Path]
    flags: tuple[str, ...] = ()
    tolerance: float = 0.05
    """How far two ways of computing a logprob may lie apart."""
    refuses: frozenset[str] = frozenset()
    """The fields that get a 400: keys of OPTIONAL, and `prompt` for a raw one."""
    shares_prefixes: bool = True
    """Whether it reports cached tokens for a prompt that it has seen."""


def extra(entry):
    return pytest.param(entry, marks=pytest.mark.reference, id=entry.backend)


LITERT_REFUSES = frozenset({"logprobs", "logit_bias", "min_p", "xtc_probability", "prompt"})
ENTRIES = [
    pytest.param(Entry("ggml", lambda: smol_gguf("f16")), id="ggml"),
    extra(Entry("transformers", smol_folder, ("--backend", "transformers"), tolerance=1e-3)),
    # MLX computes in bfloat16.
    extra(Entry("mlx", smol_folder, ("--backend", "mlx"), tolerance=0.1)),
    extra(Entry("litert", smol_litertlm, refuses=LITERT_REFUSES)),
]

OPTIONAL = {
    "logprobs": {"logprobs": True},
    "n": {"n": 2},
    "logit_bias": {"logit_bias": {"100": -100}},
    "min_p": {"min_p": 0.1, "temperature": 1},
    "xtc_probability": {"xtc_probability": 0.5, "temperature": 1},
    "frequency_penalty": {"frequency_penalty": 0.5},
    "repetition_penalty": {"repetition_penalty": 1.2},
}


def asking(question):
    """With a system message, because the template's own is long."""
    return [{"role": "system", "content": "Be brief."}, *user(question)]


FRANCE = asking("What is the capital of France?")
PARIS = "The capital of France is Paris."
TALE = asking("Tell a very long tale about a ferry.")


@pytest.fixture(scope="module", params=ENTRIES)
def entry(request):
    return request.param


@pytest.fixture(scope="module")
def server(entry, tmp_path_factory):
    flags = ("--model", entry.model(), "--threads", 1, "--context", CONTEXT, *entry.flags)
    with serving(tmp_path_factory.mktemp(entry.backend), *flags) as running:
        yield running


@pytest.fixture
def answer(server, entry):
    """Gives a reply's cached tokens, and something to compare with another reply."""

    def ask(messages, **fields):
        scored = {} if "logprobs" in entry.refuses else {"logprobs": True}
        reply = server.reply(messages=messages, max_tokens=4, **scored, **fields)
        tokens = reply["choices"][0]["logprobs"]["content"] if scored else []
        content = {"text": text_of(reply)} | {n: token["logprob"] for n, token in enumerate(tokens)}
        return reply["usage"]["prompt_tokens_details"]["cached_tokens"], content

    return ask


def test_greedy_text(server):
    reply = server.reply(messages=FRANCE)
    assert text_of(reply) == PARIS
    assert reply["choices"][0]["finish_reason"] == "stop"
    assert reply["usage"]["prompt_tokens"] == 24
    assert reply["usage"]["completion_tokens"] == 8


def test_a_stream_is_cut_at_the_limit(server):
    chunks = server.chunks(messages=FRANCE, max_tokens=3)
    assert text_of(chunks) == "The capital of"
    assert chunks[-1]["choices"][0]["finish_reason"] == "length"


def test_batched_equals_alone(answer, entry):
    talks = [FRANCE, asking("What colour is grass?"), asking("Count from one to ten, in words.")]
    alone = [answer(talk, cache=False)[1] for talk in talks]
    with ThreadPoolExecutor(len(talks)) as threads:
        together = list(threads.map(lambda talk: answer(talk, cache=False)[1], talks))
    assert len({one["text"] for one in alone}) == len(talks)
    assert together == [pytest.approx(one, abs=entry.tolerance) for one in alone]


def test_cached_equals_fresh(server, answer, entry):
    server.reply(messages=FRANCE)
    turn = [*FRANCE, {"role": "assistant", "content": PARIS}, *user("And of Italy?")]
    reused, cached = answer(turn)
    computed, fresh = answer(turn, cache_salt="unseen")
    assert computed == 0
    assert reused >= 24 or not entry.shares_prefixes
    assert cached == pytest.approx(fresh, abs=entry.tolerance)


def test_a_stop_string_across_tokens(server):
    asked = {"messages": FRANCE, "stop": ["never", "tal of Fr"]}
    whole, streamed = server.reply(**asked), server.chunks(**asked)
    assert text_of(whole) == text_of(streamed) == "The capi"
    assert whole["choices"][0]["finish_reason"] == "stop"


def test_a_schema(server):
    schema = closed(city={"enum": ["Oslo", "Lima"]}, big={"type": "boolean"})
    form = {"type": "json_schema", "json_schema": {"name": "city", "schema": schema}}
    reply = server.reply(messages=FRANCE, response_format=form, max_tokens=60)
    assert reply["choices"][0]["finish_reason"] == "stop"
    validate(schema, json.loads(text_of(reply)))


def test_a_forced_tool_call(server):
    parameters = closed(city={"enum": ["Oslo", "Lima"]})
    tools = [{"type": "function", "function": {"name": "visit", "parameters": parameters}}]
    reply = server.reply(messages=FRANCE, tools=tools, tool_choice="required", max_tokens=60,
                         parallel_tool_calls=False)  # fmt: skip
    [choice] = reply["choices"]
    [call] = choice["message"]["tool_calls"]
    assert (choice["finish_reason"], call["function"]["name"]) == ("tool_calls", "visit")
    validate(parameters, json.loads(call["function"]["arguments"]))


def test_a_client_that_leaves_stops_the_work(server):
    def generated():
        return server.metric("ingle_generated_tokens_total")

    before = generated()
    endless = {"type": "json_schema", "json_schema": {"name": "tale", "schema": closed(
        tale={"type": "string", "minLength": 2000}
    )}}  # fmt: skip
    connection = server.begin(messages=TALE, response_format=endless, stream=True)
    lines = connection.getresponse()
    next(line for line in lines if b"tale" in line)
    connection.close()
    assert text_of(server.reply(messages=FRANCE, max_tokens=2)) == "The capital"
    wait_until(lambda: server.metric("ingle_running") == 0 and generated() > before)
    assert generated() - before < CONTEXT / 2


def test_overflow(server):
    error = error_of(server.post(messages=asking("and so on, " * CONTEXT)))
    assert error["code"] == "context_length_exceeded"
    assert str(CONTEXT) in error["message"]
    assert text_of(server.reply(messages=FRANCE, max_tokens=1)) == "The"


@pytest.mark.parametrize("field", OPTIONAL)
def test_a_field_works_or_is_refused_by_name(server, entry, field):
    response = server.post(messages=FRANCE, max_tokens=1, **OPTIONAL[field])
    if field in entry.refuses:
        assert_refused(response, field, entry)
    else:
        assert response.status_code == 200, response.text


def test_a_raw_prompt(server, entry):
    response = server.post(COMPLETIONS, prompt="One, two, three,", max_tokens=2)
    if "prompt" in entry.refuses:
        assert_refused(response, "prompt", entry)
    else:
        assert text_of(response.json()) == " four,"


def assert_refused(response, field, entry):
    error = error_of(response)
    assert error["param"] == field
    assert entry.backend in error["message"].lower()
