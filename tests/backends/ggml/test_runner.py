"""The engine on real kernels, for each kind of state: attention, sliding window and hybrid."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from ingle.backends.ggml.loading import open_model
from ingle.backends.ggml.vocabulary import vocabulary_of
from ingle.engine.runner import Chunk, PoolFull
from ingle.types import Sampling
from tests.support.backends.logits import gguf_logits
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import smol_gguf, tiny_gguf
from tests.support.backends.runner_contract import (
    RunnerContract,
    Subject,
    asked,
    guess_with_slips,
    text,
)

KINDS = ["llama", "gemma3", "lfm2"]


def subject_of(path, **changes):
    @contextmanager
    def open_with(options):
        loaded = open_model(path, replace(options, **changes), Unbounded())
        yield loaded
        loaded.runner.close()
        loaded.model.close()

    return Subject(open_with, lambda tokens: gguf_logits(path, tokens), tolerance=0.02)


def opened(path, **options):
    return subject_of(path).opened(**options)


def serving(path, ram=2**30, disk=None, **options):
    return subject_of(path).serving(ram, disk, **options)


@pytest.fixture(scope="module", params=KINDS)
def model(request, tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("model"), request.param)


class TestContract(RunnerContract):
    @pytest.fixture
    def subject(self, model):
        return subject_of(model)


class TestContractWithoutFlashAttention(RunnerContract):
    @pytest.fixture
    def subject(self, model):
        return subject_of(model, no_flash_attention=True)


def test_a_recurrent_state_is_not_rolled_back_after_a_shared_step(tmp_path):
    with opened(tiny_gguf(tmp_path, "lfm2")) as loaded:
        loaded.runner.forward([Chunk(0, 0, text(6), 6), Chunk(1, 0, text(3), 3)])
        assert not loaded.runner.trim(1, 1)


def test_a_recurrent_state_goes_back_by_a_whole_chunk_while_every_slot_is_taken(tmp_path):
    path = tiny_gguf(tmp_path, "lfm2")
    with opened(path, decode_concurrency=3) as loaded:
        runner = loaded.runner
        runner.forward([Chunk(slot, 0, text(9, slot), 0) for slot in range(3)])
        for slot in (1, 0, 1):
            runner.forward([Chunk(slot, 9, text(40, 7), 40)])
            assert not runner.trim(slot, 10)
            assert runner.trim(slot, 9)
        runner.forward([Chunk(2, 9, [5, 5], 2)])
        runner.save(2, 0, 11)  # through the sequence that held the way back
        assert not runner.trim(2, 9)
        rows = runner.forward([Chunk(0, 9, [7], 1), Chunk(1, 9, [7], 1), Chunk(2, 11, [7], 1)])
        for row, tokens in zip(rows, [text(9, 0), text(9, 1), [*text(9, 2), 5, 5]], strict=True):
            assert row[0] == pytest.approx(gguf_logits(path, [*tokens, 7])[-1], abs=0.02)


@pytest.mark.parametrize("deterministic", [False, True])
def test_the_smallest_steps(model, deterministic):
    options = {"prefill_step_size": 1, "decode_concurrency": 1, "deterministic": deterministic}
    with serving(model, **options) as engine:
        engine.scheduler.warm_up()
        each = asked(text(20))
        engine.run(each)
        subject_of(model).assert_fresh(engine, each)


def test_a_step_that_has_no_room_changes_nothing(model):
    with opened(model, context=256) as loaded:
        runner = loaded.runner
        runner.forward([Chunk(0, 0, text(500), 0)])
        with pytest.raises(PoolFull):
            runner.forward([Chunk(1, 0, text(100), 1)])
        (rows,) = runner.forward([Chunk(0, 500, [7], 1)])
        assert rows[0] == pytest.approx(gguf_logits(model, [*text(500), 7])[-1], abs=0.02)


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


@pytest.mark.parametrize(
    "quantize", ["f16", "q8_0", "q4_0", "q4_1", "q4_k", "q5_k", "q6_k", "iq4_xs"]
)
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
        encode = vocabulary_of(loaded.model).encode
        places = ["harbour", "orchard", "library", "glacier", "bakery"] * 10
        tasks = ["Describe", "Rename", "Count the doors of", "Draw", "Sell", "Map", "Praise"] * 8
        prompts = [
            encode(f"You answer in one vivid line. Task {n}: {tasks[n]} the {place}.\nAnswer:")
            for n, place in enumerate(places)
        ]
    new_process(check_determinism, path, prompts, tmp_path / "cache")


def test_kernels_whose_logits_depend_on_the_step_run_deterministic_without_reuse(tmp_path, caplog):
    with opened(tiny_gguf(tmp_path, quantize="f16"), deterministic=True, kernels="ggml") as loaded:
        limits = loaded.runner.limits
        assert limits == replace(limits, slots=1, rollback=0, reusable=False)
    assert "turns off the prefix cache and drafts" in caplog.text


def test_a_quantised_cache_keeps_reuse_on_ggmls_kernels(tmp_path):
    options = {"deterministic": True, "kernels": "ggml", "kv_type": "q8_0"}
    with opened(tiny_gguf(tmp_path, quantize="q8_0"), **options) as loaded:
        assert loaded.runner.limits.reusable


def test_deterministic_wherever_prompts_branch_from_each_other(model):
    random, prompts = np.random.default_rng(0), [text(700)]
    for seed in range(1, 30):
        earlier = prompts[random.integers(len(prompts))]
        prompts.append(earlier[: random.integers(100, 800)] + text(random.integers(1, 150), seed))

    def scores(ram):
        with serving(model, ram, deterministic=True, context=2048) as engine:
            requests = [asked(prompt, 3) for prompt in prompts]
            for each in requests:
                engine.run(each)
            assert not ram or sum(each.reuse.ram for each in requests) > 1000
            return [engine.scores(each) for each in requests]

    assert scores(2**30) == scores(0)
