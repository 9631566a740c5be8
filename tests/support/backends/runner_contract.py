"""What every runner owes the scheduler, shown on a tiny model.

A backend's tests subclass `RunnerContract` and provide the fixture `subject`.
"""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest

from ingle.engine.runner import Chunk
from ingle.engine.speculative.acceptance import Guess
from ingle.engine.speculative.draft_model import SLOTS, DraftModel
from ingle.settings import ModelOptions
from ingle.types import Sampling
from tests.support.engine.driver import Engine, sequence

VOCABULARY = 271


@dataclass(frozen=True)
class Subject:
    open: Callable
    """From ModelOptions to a context manager for something with `runner` and `state_key`."""
    logits: Callable
    """From tokens to a row for each, by a plain pass that shares nothing with the runner."""
    tolerance: float

    def opened(self, **options):
        return self.open(ModelOptions(**{"threads": 1, "context": 1024} | options))

    @contextmanager
    def serving(self, ram=2**30, disk=None, **options):
        with self.opened(**options) as loaded:
            yield Engine(loaded.runner, key=loaded.state_key, ram=ram, disk=disk)

    def assert_fresh(self, engine, *sequences):
        """Each token's scores are those of a plain pass over the whole text in a new context."""
        for each in sequences:
            logits = self.logits(list(each.tokens))[len(each.job.prompt) - 1 : -1]
            logprobs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
            assert len(engine.scores(each)) == each.job.max_tokens
            for score, row in zip(engine.scores(each), logprobs, strict=True):
                tokens, values = zip(*score.top, strict=True)
                assert values == pytest.approx(row[list(tokens)], abs=self.tolerance)
                assert values[0] == pytest.approx(row.max(), abs=self.tolerance)


def text(length, seed=0):
    return [3 + seed, *np.random.default_rng(seed).integers(3, VOCABULARY, length - 1).tolist()]


def asked(prompt, max_tokens=6, **job):
    return sequence(prompt, max_tokens, top_logprobs=3, **job)


def guess_with_slips(monkeypatch, right):
    """Drafts five of the tokens that will come, but gets every seventh wrong."""

    def propose(lookup, limit):
        start = len(lookup._sequence.tokens)
        tokens = list(enumerate(right(lookup._sequence)))[start : start + min(limit, 5)]
        return [Guess(token if at % 7 else (token + 1) % VOCABULARY, 1) for at, token in tokens]

    monkeypatch.setattr("ingle.engine.speculative.ngram.NgramDrafter.propose", propose)
    monkeypatch.setattr("ingle.engine.cost_model.CostModel.factor", lambda cost_model, tokens: 1)


def _require_rollback(engine):
    if not engine.runner.limits.rollback:
        pytest.skip("this runner takes no drafts for this kind of model")


class RunnerContract:
    @pytest.fixture
    def engine(self, subject):
        with subject.serving() as running:
            yield running

    def test_a_batch_gives_what_each_gets_alone(self, engine, subject):
        sequences = [asked(text(5 + 37 * seed, seed), 20) for seed in range(6)]
        engine.run(*sequences)
        subject.assert_fresh(engine, *sequences)

    def test_the_next_turn(self, engine, subject):
        (reply,) = engine.run(asked(text(300)))
        turn = asked(text(300) + reply + text(20, 1))
        engine.run(turn)
        assert turn.reuse.ram == 305
        subject.assert_fresh(engine, turn)

    def test_an_edited_turn_and_its_exact_repeat(self, engine, subject):
        engine.run(asked(text(100) + text(60, 1), boundaries=(70,)))
        edited, repeated = (asked(text(100) + text(60, 2)) for _ in range(2))
        engine.run(edited)
        engine.run(repeated)
        assert edited.reuse.ram == (70 if engine.runner.limits.needs_checkpoints else 100)
        assert repeated.reuse.ram == 159
        subject.assert_fresh(engine, edited, repeated)

    def test_a_fan_out_inside_one_message(self, engine, subject):
        sequences = [asked(text(270) + text(9, seed), 24) for seed in range(1, 7)]
        engine.run(*sequences)
        assert engine.scheduler.stats().prompt_tokens_computed == 270 + 6 * 9
        subject.assert_fresh(engine, *sequences)

    def test_a_latecomer_joins_a_sequence_whose_window_has_moved_on(self, engine, subject):
        first = asked(text(120), 400, boundaries=(100,))
        engine.add(first)
        engine.step_until(lambda: first.computed > 400)
        late = asked(text(120)[:100] + text(5, 1))
        engine.run(late)
        assert late.reuse.running == 100
        subject.assert_fresh(engine, first, late)

    def test_choices_share_a_prompt_that_is_longer_than_the_pool_of_windows(self, subject):
        with subject.serving(context=2048, decode_concurrency=4) as engine:
            choices = [asked(text(1500), choice=choice, keep=False) for choice in range(4)]
            engine.run(*choices)
            stats = engine.scheduler.stats()
            assert (stats.preemptions, stats.prompt_tokens_computed) == (0, 1503)
            subject.assert_fresh(engine, choices[-1])

    def test_many_short_streams_whose_drafts_differ_in_length(self, subject, monkeypatch):
        monkeypatch.setattr(
            "ingle.engine.cost_model.CostModel.factor", lambda cost_model, tokens: 1
        )
        repetitive = Sampling(temperature=1, seed=0, logit_bias={10: 12, 11: 11})
        job = {"sampling": repetitive, "draft_tokens": 8}
        sequences = [asked(text(3 + n % 9, n), 5 + n * 7 % 55, choice=n, **job) for n in range(60)]
        with subject.serving(decode_concurrency=8) as engine:
            engine.run(*sequences)
            subject.assert_fresh(engine, *sequences)

    def test_a_restart(self, subject, tmp_path):
        with subject.serving(disk=tmp_path / "cache") as engine:
            engine.run(asked(text(300)))
        with subject.serving(disk=tmp_path / "cache", context=512, decode_concurrency=3) as engine:
            again = asked(text(300))
            engine.run(again)
            assert again.reuse.disk == 299
            subject.assert_fresh(engine, again)

    def test_drafts_and_the_turn_after_them(self, subject, engine, monkeypatch):
        _require_rollback(engine)
        plain = [asked(text(30, seed), 40, keep=False) for seed in range(3)]
        for each in plain:
            engine.run(each)
        guess_with_slips(monkeypatch, lambda each: plain[each.tokens[0] - 3].tokens)
        drafted = [asked(text(30, seed), 40, draft_tokens=8) for seed in range(3)]
        for each in drafted:
            engine.run(each)
        # A near tie may go the other way in a batch, and then all guesses for that one are wrong.
        assert 30 < sum(each.accepted for each in drafted) < sum(each.drafted for each in drafted)
        turn = asked([*drafted[0].tokens, *text(5, 9)])
        engine.run(turn)
        assert turn.reuse.ram >= 69
        subject.assert_fresh(engine, *drafted, turn)

    def test_a_draft_model(self, subject, engine, monkeypatch):
        _require_rollback(engine)
        monkeypatch.setattr(
            "ingle.engine.cost_model.CostModel.factor", lambda cost_model, tokens: 1
        )
        monkeypatch.setattr(
            "ingle.engine.speculative.policy.SpeculationPolicy._model_gain", lambda *_: 2
        )
        with subject.opened(decode_concurrency=SLOTS, num_draft_tokens=0) as small:
            engine.scheduler.drafting.models["same"] = DraftModel(
                small.runner, VOCABULARY, VOCABULARY
            )
            job = {"draft_tokens": 4, "draft_model": "same", "sampling": Sampling(seed=1)}
            sequences = [asked(text(30, seed), 40, **job) for seed in range(2)]
            for together in (
                [sequences] if engine.runner.limits.rolls_back_in_company else zip(sequences)
            ):
                engine.run(*together)
        assert all(each.accepted >= 15 for each in sequences)
        subject.assert_fresh(engine, *sequences)

    def test_preemption(self, subject):
        with subject.serving(context=128) as engine:
            sequences = [asked(text(20, seed), 80) for seed in range(4)]
            engine.run(*sequences)
            assert engine.scheduler.stats().preemptions > 0
            subject.assert_fresh(engine, *sequences)

    def test_bytes_that_are_no_snapshot_are_refused(self, subject):
        with subject.opened() as loaded:
            loaded.runner.forward([Chunk(0, 0, text(20), 0)])
            block = bytes(loaded.runner.save(0, 0, 20))
            for bad in (b"nonsense" * 9, block[:-9], block + b"more"):
                assert not loaded.runner.restore(1, bad, 0, 20)
