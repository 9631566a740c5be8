"""How the texts of several requests share an embedder's steps."""

from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest

from ingle import wire
from ingle.errors import EngineError
from ingle.types import Embed, Embedded, Failed
from ingle.worker.loops import embedding
from tests.support.backends.embedders import opened, tiny_bert


class Scripted:
    """A passage's vector is its length and one. Each word "a" is a token, and two frame them."""

    ranks, width, longest, step_tokens, step_passages = False, 2, 100, 20, 4

    def __init__(self):
        self.steps, self.during = [], lambda pause: None

    def forward(self, passages, pause):
        self.steps.append([len(passage.tokens) for passage in passages])
        self.during(pause)
        return np.array([[length, 1] for length in self.steps[-1]], np.float32)


class Rig:
    def __init__(self, backend):
        self.embedder, self.updates = Scripted(), []
        parts = {"vocabulary": backend.vocabulary, "framing": backend.framing}
        scripted = SimpleNamespace(embedder=self.embedder, **parts)
        self.service = embedding.EmbeddingLoop(
            scripted, None, self.updates.append, takes_every_cpu=True
        )

    def ask(self, request, *lengths):
        texts = tuple("a " * (length - 2) for length in lengths)
        self.service.receive(wire.Run(request, Embed(texts, "input")))

    def answers(self, steps):
        for _ in range(steps):
            self.service.step()
        return {request: answer for update in self.updates for request, answer in update.events}


@pytest.fixture
def rig(tmp_path, monkeypatch):
    def at_once(_request, _caller, work):
        future = Future()
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        return future

    preparers = SimpleNamespace(submit=at_once, end=lambda _: None)
    monkeypatch.setattr(embedding, "Preparers", lambda *_: preparers)
    with opened(tiny_bert(tmp_path / "model")) as model:
        yield Rig(model.backend)


def lengths_of(answer):
    return [round(x / y) for x, y in (np.frombuffer(vector, "<f4") for vector in answer.vectors)]


def test_steps_are_filled_and_a_long_text_goes_alone(rig):
    rig.ask(1, 2, 3, 4, 5, 6, 7, 50, 8)
    assert lengths_of(rig.answers(4)[1]) == [2, 3, 4, 5, 6, 7, 50, 8]
    assert rig.embedder.steps == [[2, 3, 4, 5], [6, 7], [50], [8]]


def test_a_small_request_does_not_wait_for_a_large_one(rig):
    rig.ask(1, *range(8, 60))
    rig.answers(1)
    rig.ask(2, 3)
    rig.ask(3, 4)
    assert set(rig.answers(1)) == {2, 3}
    assert rig.embedder.steps == [[8, 9], [10, 3, 4]]


def test_nor_do_small_requests_starve_a_long_text(rig):
    rig.ask(1, 3, 90)
    for request in (2, 3):
        rig.ask(request, 4, 5, 6)
        rig.answers(1)
    assert 1 in rig.answers(0)


def test_a_repeated_text_is_computed_once_and_counted_each_time(rig):
    rig.ask(1, 5, 3, 5)
    answer = rig.answers(1)[1]
    assert (lengths_of(answer), answer.tokens, rig.embedder.steps) == ([5, 3, 5], 13, [[5, 3]])
    assert rig.updates[-1].stats.prompt_tokens_computed == 8


def test_a_cancelled_request_takes_no_further_step(rig):
    rig.ask(1, 15, 16, 17)
    rig.answers(1)
    rig.service.receive(wire.Cancel(1))
    assert rig.answers(1) == {}
    assert (rig.embedder.steps, rig.updates[-1].stats.running) == ([[15]], 0)


def test_a_long_step_shows_life_and_ends_when_nobody_waits(rig):
    def during(pause):
        pause()
        assert rig.updates == [wire.Update([])]
        rig.service.receive(wire.Cancel(1))
        pause()
        pytest.fail("the step went on")

    rig.embedder.during = during
    rig.ask(1, 90)
    assert rig.answers(1) == {}


def test_a_failed_step_fails_only_its_requests(rig):
    def fail(pause):
        if len(rig.embedder.steps) == 1:
            raise EngineError("It broke.")

    rig.embedder.during = fail
    rig.ask(1, 19, 18)
    rig.ask(2, 17)
    answers = rig.answers(2)
    assert (type(answers[1]), type(answers[2])) == (Failed, Embedded)
    assert rig.embedder.steps == [[19], [17]]


def test_a_vector_that_is_no_number_is_a_failure(rig):
    rig.embedder.forward = lambda passages, pause: np.array([[np.nan, 1]], np.float32)
    rig.ask(1, 3)
    assert "no number" in rig.answers(1)[1].error.message


def test_one_overlong_text_refuses_its_request_before_any_work(rig):
    rig.ask(1, 3, 101)
    assert (rig.answers(0)[1].error.param, rig.embedder.steps) == ("input[1]", [])
