"""The MLX runner against mlx-lm's own forward pass, for each kind of state."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from ingle.engine.runner import Chunk
from ingle.settings import ModelOptions
from ingle.types import Memory
from tests.support.backends.mlx_models import KINDS, opened, plain_pass, tiny_mlx
from tests.support.backends.runner_contract import RunnerContract, Subject, asked, text
from tests.support.engine.driver import Engine

pytestmark = pytest.mark.reference


def shallow(folder, kind):
    """Time goes with the layers. Two show each kind of state, but for Gemma 4's shared one."""
    return tiny_mlx(folder, kind, num_hidden_layers=4 if kind == "gemma4_text" else 2)


def subject_of(folder):
    return Subject(partial(opened, folder), plain_pass(folder), tolerance=2e-3)


@pytest.fixture(scope="module", params=KINDS)
def subject(request, tmp_path_factory):
    return subject_of(shallow(tmp_path_factory.mktemp("model"), request.param))


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return tiny_mlx(tmp_path_factory.mktemp("llama"))


class TestContract(RunnerContract):
    @pytest.fixture(params=["llama", "gemma3_text", "qwen3_5"])
    def subject(self, request, tmp_path):
        return subject_of(shallow(tmp_path / "model", request.param))


def test_any_order_of_steps_forks_trims_and_restores(subject):
    dice, held = random.Random(0), {}
    with subject.opened() as backend:
        runner = backend.runner
        for turn in range(80):
            free = min({*range(7)} - held.keys())
            slot = dice.choice([*held, free])
            length = len(held.get(slot, ()))
            back = max(1, length - dice.choice([0, 0, 1, 3, 20]))
            match dice.choice(["drop", "fork", "trim", "restore"]) if length else "begin":
                case "begin" if len(held) < 6:
                    held[slot] = []
                case "drop":
                    runner.drop(slot)
                    del held[slot]
                case "fork" if len(held) < 6 and runner.can_fork(slot, back):
                    runner.fork(slot, free, back)
                    held[free] = held[slot][:back]
                case "trim" if runner.can_fork(slot, back):
                    assert runner.trim(slot, back)
                    del held[slot][back:]
                case "restore":
                    block, checkpoint = runner.save(slot, 0, length), runner.save_checkpoint(slot)
                    runner.drop(slot)
                    assert runner.restore(slot, block, 0, length)
                    assert runner.restore_checkpoint(slot, checkpoint)
            chunks = [
                Chunk(slot, len(tokens), text(dice.choice([1] * 9 + [4, 12]), turn + slot), 1)
                for slot, tokens in held.items()
                if dice.random() < 0.9
            ]
            for chunk, rows in zip(chunks, runner.forward(chunks) if chunks else (), strict=True):
                held[chunk.slot] += chunk.tokens
                expected = subject.logits(held[chunk.slot])[-1:]
                np.testing.assert_allclose(rows, expected, atol=subject.tolerance)


def test_a_batch_is_not_built_again_while_its_sequences_stay(llama, monkeypatch):
    from mlx_lm.models.cache import BatchKVCache

    with opened(llama) as backend:
        step = backend.runner.forward
        step([Chunk(slot, 0, text(5 + slot), 0) for slot in range(3)])
        step([Chunk(slot, 5 + slot, [7], 1) for slot in range(3)])
        for copying in ("merge", "extend", "filter", "extract"):
            monkeypatch.delattr(BatchKVCache, copying)
        newcomer = Chunk(3, 0, text(30), 0)
        rows = step([newcomer, *(Chunk(slot, 6 + slot, [8], 1) for slot in range(3))])
    assert [len(each) for each in rows] == [0, 1, 1, 1]


def test_the_first_layers_start_before_the_last_is_described(tmp_path, monkeypatch):
    import mlx.core as mx
    from mlx_lm.models.llama import MLP

    folder = tiny_mlx(tmp_path, num_hidden_layers=5)
    expected, order = plain_pass(folder)(text(3)), []

    def noting(name, function):
        return lambda *arguments: order.append(name) or function(*arguments)

    with opened(folder) as backend:
        monkeypatch.setattr(MLP, "__call__", noting("layer", MLP.__call__))
        monkeypatch.setattr(mx, "async_eval", noting("start", mx.async_eval))
        [rows] = backend.runner.forward([Chunk(0, 0, text(3), 3)])
    assert order == ["layer", "start", "layer", "layer", "layer", "start", "layer"]
    np.testing.assert_allclose(rows, expected, atol=1e-4)


class Tight:
    def claim(self, least, wanted, gpu_free=None):
        return Memory(least.host)


def test_copies_of_a_prefix_take_turns_when_memory_is_short(llama):
    with opened(llama, ModelOptions(context=256), Tight()) as backend:
        engine = Engine(backend.runner)
        choices = [asked(text(100), 20, choice=choice) for choice in range(4)]
        ragged = [asked(text(length, length), 20) for length in (130, 5, 6)]
        for sequences, at_once in ((choices, 2), (ragged, 3)):
            running = []
            for each in sequences:
                engine.add(each)
            while engine.scheduler.busy:
                engine.step()
                running.append(engine.scheduler.stats().running)
            assert max(running) == at_once
            subject_of(llama).assert_fresh(engine, *sequences)


def test_snapshots_of_another_model_kind_or_place_are_refused(llama, tmp_path):
    with opened(tiny_mlx(tmp_path, "gemma3_text")) as gemma, opened(llama) as other:
        runner = gemma.runner
        runner.forward([Chunk(0, 0, text(20), 0)])
        block, checkpoint = runner.save(0, 0, 20), runner.save_checkpoint(0)
        assert not other.runner.restore(0, block, 0, 20)
        assert not runner.restore(1, checkpoint, 0, 20)
        assert not runner.restore(1, block, 0, 21)
        assert not runner.restore(1, b"", 0, 20)
        assert runner.restore(1, block, 0, 19)
        assert not runner.restore_checkpoint(1, checkpoint)


def test_a_model_that_was_opened_on_another_thread_runs(tmp_path):
    scaling = {"rope_type": "llama3", "factor": 8.0}  # its frequencies are no parameter
    folder = tiny_mlx(tmp_path, rope_scaling=scaling)
    opening = opened(folder, ModelOptions(quantize="8bit"))
    with ThreadPoolExecutor(1) as other:
        backend = other.submit(opening.__enter__).result()
    [rows] = backend.runner.forward([Chunk(0, 0, text(9), 9)])
    np.testing.assert_allclose(rows, plain_pass(folder)(text(9)), atol=0.25)
