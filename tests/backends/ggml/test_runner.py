"""The engine on real kernels, for each kind of state: attention, sliding window and hybrid."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from ingle.backends.ggml.loading import open_model
from ingle.backends.ggml.vocabulary import GgmlVocabulary
from ingle.engine.drafts.model import SLOTS, DraftModel
from ingle.engine.drafts.odds import Guess
from ingle.engine.runner import Chunk, PoolFull
from ingle.settings import ModelOptions
from ingle.types import Sampling
from tests.support.engine import Engine, sequence
from tests.support.logits import gguf_logits
from tests.support.models import smol_gguf, tiny_gguf

KINDS = ["llama", "gemma3", "lfm2"]
VOCABULARY = 271


def text(length, seed=0):
    return [3 + seed, *np.random.default_rng(seed).integers(3, VOCABULARY, length - 1).tolist()]


@contextmanager
def opened(path, **options):
    loaded = open_model(path, ModelOptions(**{"threads": 1, "context": 1024} | options))
    yield loaded
    loaded.runner.close()
    loaded.model.close()


@contextmanager
def serving(path, ram=2**30, disk=None, **options):
    with opened(path, **options) as loaded:
        yield Engine(loaded.runner, key=loaded.state_key, ram=ram, disk=disk)


@pytest.fixture(scope="module", params=KINDS)
def model(request, tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("model"), request.param)


@pytest.fixture
def engine(model):
    with serving(model) as running:
        yield running


def asked(prompt, max_tokens=6, **job):
    return sequence(prompt, max_tokens, top_logprobs=3, **job)


def assert_fresh(engine, model, *sequences):
    """Each token's scores are those of a plain pass over the whole text in a new context."""
    for each in sequences:
        logits = gguf_logits(model, list(each.tokens))[len(each.job.prompt) - 1 : -1]
        logprobs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        assert len(engine.scores(each)) == each.job.max_tokens
        for score, row in zip(engine.scores(each), logprobs, strict=True):
            tokens, values = zip(*score.top, strict=True)
            assert values == pytest.approx(row[list(tokens)], abs=0.02)
            assert values[0] == pytest.approx(row.max(), abs=0.02)


def guess_with_slips(monkeypatch, right):
    """Drafts five of the tokens that will come, but gets every seventh wrong."""

    def propose(lookup, limit):
        start = len(lookup._sequence.tokens)
        tokens = list(enumerate(right(lookup._sequence)))[start : start + min(limit, 5)]
        return [Guess(token if at % 7 else (token + 1) % VOCABULARY, 1) for at, token in tokens]

    monkeypatch.setattr("ingle.engine.drafts.lookup.Lookup.propose", propose)
    monkeypatch.setattr("ingle.engine.pace.Pace.factor", lambda pace, tokens: 1)


def test_a_batch_gives_what_each_gets_alone(engine, model):
    sequences = [asked(text(5 + 37 * seed, seed), 20) for seed in range(6)]
    engine.run(*sequences)
    assert_fresh(engine, model, *sequences)


def test_a_step_that_is_padded_to_a_tile_gives_the_same(tmp_path):
    path = tiny_gguf(tmp_path)
    with serving(path) as engine:
        engine.run(asked(text(400)))
        assert engine.runner._padding.tokens([Chunk(0, 400, text(50), 1)]) == 14
        assert engine.runner._padding.tokens([Chunk(0, 400, text(20), 1)]) == 0
        turns = [asked(text(400) + text(50, seed)) for seed in (1, 2)]
        for turn in turns:
            engine.run(turn)
        assert_fresh(engine, path, *turns)


def test_the_next_turn(engine, model):
    (reply,) = engine.run(asked(text(300)))
    turn = asked(text(300) + reply + text(20, 1))
    engine.run(turn)
    assert turn.reuse.ram == 305
    assert_fresh(engine, model, turn)


def test_an_edited_turn_and_its_exact_repeat(engine, model):
    engine.run(asked(text(100) + text(60, 1), boundaries=(70,)))
    edited, repeated = (asked(text(100) + text(60, 2)) for _ in range(2))
    engine.run(edited)
    engine.run(repeated)
    assert edited.reuse.ram == (70 if engine.runner.limits.needs_checkpoints else 100)
    assert repeated.reuse.ram == 159
    assert_fresh(engine, model, edited, repeated)


def test_a_fan_out_inside_one_message(engine, model):
    sequences = [asked(text(270) + text(9, seed), 24) for seed in range(1, 7)]
    engine.run(*sequences)
    assert engine.scheduler.stats().prompt_tokens_computed == 270 + 6 * 9
    assert_fresh(engine, model, *sequences)


def test_a_latecomer_joins_a_sequence_whose_window_has_moved_on(engine, model):
    first = asked(text(120), 400, boundaries=(100,))
    engine.add(first)
    engine.step_until(lambda: first.computed > 400)
    late = asked(text(120)[:100] + text(5, 1))
    engine.run(late)
    assert late.reuse.running == 100
    assert_fresh(engine, model, first, late)


def test_choices_share_a_prompt_that_is_longer_than_the_pool_of_windows(model):
    with serving(model, context=2048, decode_concurrency=4) as engine:
        choices = [asked(text(1500), choice=choice, keep=False) for choice in range(4)]
        engine.run(*choices)
        stats = engine.scheduler.stats()
        assert (stats.preemptions, stats.prompt_tokens_computed) == (0, 1503)
        assert_fresh(engine, model, choices[-1])


def test_many_short_streams_whose_drafts_differ_in_length(model, monkeypatch):
    monkeypatch.setattr("ingle.engine.pace.Pace.factor", lambda pace, tokens: 1)
    repetitive = Sampling(temperature=1, seed=0, logit_bias={10: 12, 11: 11})
    job = {"sampling": repetitive, "draft_tokens": 8}
    sequences = [asked(text(3 + n % 9, n), 5 + n * 7 % 55, choice=n, **job) for n in range(60)]
    with serving(model, decode_concurrency=8) as engine:
        engine.run(*sequences)
        assert_fresh(engine, model, *sequences)


def test_a_recurrent_state_is_not_rolled_back_after_a_shared_step(tmp_path):
    with opened(tiny_gguf(tmp_path, "lfm2")) as loaded:
        loaded.runner.forward([Chunk(0, 0, text(6), 6), Chunk(1, 0, text(3), 3)])
        assert not loaded.runner.trim(1, 1)


@pytest.mark.parametrize("deterministic", [False, True])
def test_the_smallest_steps(model, deterministic):
    options = {"prefill_step_size": 1, "decode_concurrency": 1, "deterministic": deterministic}
    with serving(model, **options) as engine:
        engine.scheduler.warm_up()
        each = asked(text(20))
        engine.run(each)
        assert_fresh(engine, model, each)


def test_a_restart(model, tmp_path):
    with serving(model, disk=tmp_path / "cache") as engine:
        engine.run(asked(text(300)))
    with serving(model, disk=tmp_path / "cache", context=512, decode_concurrency=3) as engine:
        again = asked(text(300))
        engine.run(again)
        assert again.reuse.disk == 299
        assert_fresh(engine, model, again)


def test_drafts_and_the_turn_after_them(model, engine, monkeypatch):
    plain = [asked(text(30, seed), 40, keep=False) for seed in range(3)]
    for each in plain:
        engine.run(each)
    guess_with_slips(monkeypatch, lambda each: plain[each.tokens[0] - 3].tokens)
    drafted = [asked(text(30, seed), 40, draft_tokens=8) for seed in range(3)]
    for each in drafted:
        engine.run(each)
    # A near tie may go the other way in a batch, after which all guesses for that one are wrong.
    assert 30 < sum(each.accepted for each in drafted) < sum(each.drafted for each in drafted)
    turn = asked([*drafted[0].tokens, *text(5, 9)])
    engine.run(turn)
    assert turn.reuse.ram >= 69
    assert_fresh(engine, model, *drafted, turn)


def test_a_draft_model(model, engine, monkeypatch):
    monkeypatch.setattr("ingle.engine.pace.Pace.factor", lambda pace, tokens: 1)
    monkeypatch.setattr("ingle.engine.drafts.drafting._ALLOWED_LOSS", 10)
    with opened(model, decode_concurrency=SLOTS, num_draft_tokens=0) as small:
        engine.scheduler.drafting.models["same"] = DraftModel(small.runner, VOCABULARY, VOCABULARY)
        job = {"draft_tokens": 4, "draft_model": "same", "sampling": Sampling(seed=1)}
        sequences = [asked(text(30, seed), 40, **job) for seed in range(2)]
        for together in (
            [sequences] if engine.runner.limits.rolls_back_in_company else zip(sequences)
        ):
            engine.run(*together)
    assert all(each.accepted >= 15 for each in sequences)
    assert_fresh(engine, model, *sequences)


def test_preemption(model):
    with serving(model, context=128) as engine:
        sequences = [asked(text(20, seed), 80) for seed in range(4)]
        engine.run(*sequences)
        assert engine.scheduler.stats().preemptions > 0
        assert_fresh(engine, model, *sequences)


def test_a_step_that_has_no_room_changes_nothing(model):
    with opened(model, context=256) as loaded:
        runner = loaded.runner
        runner.forward([Chunk(0, 0, text(500), 0)])
        with pytest.raises(PoolFull):
            runner.forward([Chunk(1, 0, text(100), 1)])
        (rows,) = runner.forward([Chunk(0, 500, [7], 1)])
        assert rows[0] == pytest.approx(gguf_logits(model, [*text(500), 7])[-1], abs=0.02)


def test_bytes_that_are_no_snapshot_are_refused(model):
    with opened(model) as loaded:
        loaded.runner.forward([Chunk(0, 0, text(20), 0)])
        block = bytes(loaded.runner.save(0, 0, 20))
        for bad in (b"nonsense" * 9, block[:-9], block + b"more"):
            assert not loaded.runner.restore(1, bad, 0, 20)


@pytest.fixture(scope="module")
def new_process():
    """As in a worker, since llama.cpp chooses some kernels once for the life of a process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda *call: process.submit(*call).result()


def check_determinism(path, prompts, folder):
    """Bit for bit: alone and fresh, then crowded and cached, then restored and drafted."""

    def requests(**job):
        samplings = [Sampling(temperature=n % 2, seed=n) for n in range(len(prompts))]
        return [asked(p, 12, sampling=s, **job) for p, s in zip(prompts, samplings, strict=True)]

    options = {"deterministic": True, "context": 2048}
    with serving(path, ram=0, **options) as engine:
        assert engine.runner.limits.reusable
        fresh = requests()
        for each in fresh:
            engine.run(each)
        wanted = [engine.scores(each) for each in fresh]
    with serving(path, disk=folder, prefill_step_size=23, **options) as engine:
        cached = requests()
        engine.run(*reversed(cached))
        assert sum(each.reuse.ram > 0 for each in cached) >= len(prompts) - 2
        assert [engine.scores(each) for each in cached] == wanted
    replies = {each.job.prompt.tobytes(): each.tokens for each in fresh}
    with pytest.MonkeyPatch.context() as patch, serving(path, 0, folder, **options) as engine:
        guess_with_slips(patch, lambda each: replies[each.job.prompt.tobytes()])
        restored = requests(draft_tokens=8)
        engine.run(*restored)
        assert all(each.reuse.disk and each.accepted for each in restored)
        assert any(each.accepted < each.drafted for each in restored)
        assert [engine.scores(each) for each in restored] == wanted


@pytest.mark.parametrize("quantize", ["q8_0", "q5_0", "q4_0", "q4_1", "q4_k", "q5_k", "q6_k"])
@pytest.mark.parametrize("kind", KINDS)
def test_deterministic(kind, quantize, tmp_path, new_process):
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 4}
    path = tiny_gguf(tmp_path / "model", kind, quantize=quantize, **sizes)
    prompts = [text(530) + text(3 + 30 * seed, seed) for seed in range(1, 5)]
    new_process(check_determinism, path, prompts, tmp_path / "cache")


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("quantize", ["8bit", "4bit"])
def test_deterministic_on_fifty_prompts_of_a_real_model(quantize, tmp_path, new_process):
    path = smol_gguf(quantize)
    with opened(path) as loaded:
        encode = GgmlVocabulary(loaded.model).encode
        places = ["harbour", "orchard", "library", "glacier", "bakery"] * 10
        tasks = ["Describe", "Rename", "Count the doors of", "Draw", "Sell", "Map", "Praise"] * 8
        prompts = [
            encode(f"You answer in one vivid line. Task {n}: {tasks[n]} the {place}.\nAnswer:")
            for n, place in enumerate(places)
        ]
    new_process(check_determinism, path, prompts, tmp_path / "cache")


def test_weights_whose_logits_depend_on_the_step_run_deterministic_without_reuse(tmp_path, caplog):
    with opened(tiny_gguf(tmp_path, quantize="f16"), deterministic=True) as loaded:
        limits = loaded.runner.limits
        assert limits == replace(limits, slots=1, rollback=0, reusable=False)
    assert "turns off the prefix cache and drafts" in caplog.text
