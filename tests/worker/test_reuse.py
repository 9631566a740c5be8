"""The prefix cache and drafts as a client sees them, on tiny real models behind real HTTP."""

import json
import subprocess

import pytest

from tests.support.backends.models import tiny_gguf
from tests.support.server.process import (
    COMPLETIONS,
    command,
    environment,
    error_of,
    serving,
    user,
    wait_until,
)

KINDS = ("llama", "gemma3", "lfm2")
NOT_CACHED = {"cache": False, "cache_salt": "never used"}
RULES = " ".join(f"Rule {number}: mind the tide." for number in range(14))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    paths = {kind: tiny_gguf(folder / kind, kind, quantize="8bit") for kind in KINDS}
    return paths | {"wide": tiny_gguf(folder / "wide", vocab_size=1024)}


def flags(models, *others):
    aliases = [f"--alias={name}={path}" for name, path in models.items()]
    return ["--model", models["llama"], "--threads", 1, "--deterministic", *aliases, *others]


@pytest.fixture(scope="module")
def server(models, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), *flags(models)) as running:
        yield running


def ask(server, path="/v1/chat/completions", **fields):
    """The reply's logprobs, and its timings."""
    wanted = {"logprobs": 5} if path == COMPLETIONS else {"logprobs": True, "top_logprobs": 5}
    reply = server.reply(path, max_tokens=6, **wanted, **fields)
    assert reply["usage"]["prompt_tokens_details"]["cached_tokens"] == reply["timings"]["cache_n"]
    return reply["choices"][0]["logprobs"], reply["timings"]


def same_as_cold(server, *path, **fields):
    cold, timings = ask(server, *path, **fields | NOT_CACHED)
    assert timings["cache_n"] == 0
    warm, timings = ask(server, *path, **fields)
    assert warm == cold
    return timings


def talk(*turns):
    roles = ["user", "assistant"] * len(turns)
    return [
        {"role": "system", "content": RULES},
        *({"role": role, "content": text} for role, text in zip(roles, turns, strict=False)),
    ]


@pytest.mark.parametrize("model", KINDS)
@pytest.mark.parametrize(("salt", "known", "checkpoint"), [("", 96, 144), ("mine", 100, 159)])
def test_a_prompt_that_parts_from_a_known_one_beyond_the_window(
    server, model, salt, known, checkpoint
):
    shared, first, second = [9, *range(20, 119)], list(range(120, 180)), list(range(190, 250))
    timings = [
        same_as_cold(server, COMPLETIONS, model=model, prompt=shared + rest, cache_salt=salt)
        for rest in (first, second, second)
    ]
    assert [each["cache_known_n"] for each in timings] == [0, known, 159]
    # With --deterministic, layers with a window keep all tokens. A recurrent state cannot.
    reused = [0, 0, checkpoint] if model == "lfm2" else [0, known, 159]
    assert [each["cache_n"] for each in timings] == reused


@pytest.mark.parametrize("model", KINDS)
def test_an_edited_question_and_an_added_turn(server, model):
    system = server.encode(model=model, messages=talk("?"))["encoded_tokens"].index(2) + 1
    fields = {"model": model, "cache_salt": "exact"}
    first = same_as_cold(server, **fields, messages=talk("Name a lake."))
    edited = same_as_cold(server, **fields, messages=talk("Name a hill."))
    assert system <= edited["cache_n"] <= edited["cache_known_n"] < first["prompt_n"]
    # The client sends back another answer than it got, so reuse ends with the first prompt.
    added = same_as_cold(server, **fields, messages=talk("Name a hill.", "Fell.", "Another."))
    assert added["cache_known_n"] >= first["prompt_n"] > added["prompt_n"]
    assert added["cache_n"] >= first["prompt_n"] - 16


@pytest.mark.parametrize("model", ["gemma3", pytest.param("lfm2", marks=pytest.mark.slow)])
def test_a_chat_resumes_from_checkpoints_in_ram_and_after_a_restart(models, model, tmp_path):
    """Without --deterministic, which would have a window keep all tokens."""

    def reused(server, *turns):
        fields = {"messages": talk(*turns), "max_tokens": 1, "logprobs": True, "top_logprobs": 5}
        cold, warm = (server.reply(**fields, **how) for how in (NOT_CACHED, {}))
        tops = [reply["choices"][0]["logprobs"]["content"][0] for reply in (cold, warm)]
        fresh, cached = ([each["logprob"] for each in top["top_logprobs"]] for top in tops)
        assert cached == pytest.approx(fresh, abs=0.01)
        return warm["timings"]

    def message_ends(server, *turns):
        tokens = server.encode(messages=talk(*turns))["encoded_tokens"]
        return [place for place, token in enumerate(tokens, 1) if token == 2]

    turns = [f"Line {number} is longer than a window." for number in range(9)]
    options = "--model", models[model], "--threads", 1
    with serving(tmp_path, *options) as server:
        ends = message_ends(server, *turns)
        # The client sends back other answers than it got, so reuse ends with each question,
        # unless a prompt happens to end at a multiple of 16.
        for count, length in ((1, 0), (3, ends[1]), (5, ends[3]), (7, ends[5])):
            assert reused(server, *turns[:count])["cache_n"] in (length, -(-length // 16) * 16)
        assert reused(server, *turns[:7])["cache_n"] == ends[7]
        edited = reused(server, *turns[:6], "Line 6 is longer than it was, by far.")
        assert edited["cache_n"] == ends[6] <= edited["cache_known_n"]
        assert reused(server, "Another chat begins.")["cache_n"] == ends[0]
    with serving(tmp_path, *options) as server:
        assert reused(server, *turns)["cache_disk_n"] in (ends[7], -(-ends[7] // 16) * 16)


@pytest.mark.slow
def test_one_model_under_two_names_has_one_cache(models, tmp_path):
    hits = []
    for name in ("first", "second"):
        (link := tmp_path / f"{name}.gguf").symlink_to(models["llama"])
        with serving(tmp_path, "--model", link, "--threads", 1) as server:
            hits.append(ask(server, messages=talk("Name a lake."))[1])
    assert hits[1]["cache_disk_n"] == hits[0]["prompt_n"] - 1
    assert len(list((tmp_path / "home" / "prefix-cache").iterdir())) == 1


def test_a_draft_model_with_another_vocabulary_is_refused(server):
    error = error_of(server.post(messages=user("Hello."), draft_model="wide"))
    assert error["param"] == "draft_model"
    assert "vocabulary differs" in error["message"]


def test_a_request_may_name_a_draft_model_and_gets_the_same_text(server):
    fields = {"messages": user("Go on."), "max_tokens": 300, "logit_bias": {"0": -100, "2": -100}}
    drafted = server.reply(**fields, draft_model="gemma3", num_draft_tokens=4)
    assert drafted["choices"] == server.reply(**fields, num_draft_tokens=0)["choices"]
    assert "no longer used" not in server.log


def ingle_cache(folder, *arguments):
    run = command("cache", *arguments)
    return subprocess.run(run, env=environment(folder), capture_output=True, text=True, check=True)


def entries(folder):
    return sum(
        each["entries"] for each in json.loads(ingle_cache(folder, "--json").stdout)["models"]
    )


def test_the_cache_outlives_a_swap_and_a_kill_until_it_is_cleared(models, tmp_path):
    fields = {"messages": talk("Name a lake.")}
    with serving(tmp_path, *flags(models, "--keep-alive", 0)) as server:
        fresh, _ = ask(server, **fields)
        wait_until(lambda: entries(tmp_path) >= 2)
        before, _ = ask(server, model="lfm2", **fields)
        wait_until(lambda: len(server.workers) == 1)
        after, timings = ask(server, model="lfm2", **fields)
        assert after == before
        assert timings["cache_disk_n"] > 10 * timings["prompt_n"]
        wait_until(lambda: len(server.workers) == 1)  # the other one leaves by itself
        for process in (*server.workers, server.process):
            process.kill()

    with serving(tmp_path, *flags(models)) as server:
        restored, timings = ask(server, **fields)
        assert restored == fresh
        assert (timings["prompt_n"], timings["cache_disk_n"]) == (1, timings["cache_n"])

    shown = ingle_cache(tmp_path).stdout
    assert [line.split()[-1].partition("-")[0] for line in shown.splitlines()[:-1]] == [
        "lfm2",
        "llama",
    ]
    assert "Deleted" in ingle_cache(tmp_path, "clear").stdout
    assert entries(tmp_path) == 0
    with serving(tmp_path, *flags(models, "--disk-cache-bytes", 0)) as server:
        assert ask(server, **fields)[1]["cache_n"] == 0
    assert entries(tmp_path) == 0


def test_a_clear_reaches_a_server_that_has_no_disk_cache(models, tmp_path):
    with serving(tmp_path, *flags(models, "--disk-cache-bytes", 0)) as server:

        def reused():
            return ask(server, messages=talk("Name a lake."))[1]["cache_n"] > 0

        assert [reused(), reused()] == [False, True]
        ingle_cache(tmp_path, "clear")
        assert [reused(), reused()] == [False, True]


@pytest.mark.slow
def test_a_server_that_stops_after_a_clear_writes_nothing_back(models, tmp_path):
    with serving(tmp_path, "--model", models["lfm2"], "--threads", 1) as server:
        ask(server, messages=talk("Name a lake."))
        wait_until(lambda: entries(tmp_path) >= 2)
        ingle_cache(tmp_path, "clear")
    assert entries(tmp_path) == 0
