"""Each kind of state, and each way of running, against the library's own plain pass."""

import numpy as np
import pytest

from ingle.engine.runner import Chunk, PoolFull
from ingle.errors import EngineError
from tests.support.backends.runner_contract import RunnerContract, asked, text
from tests.support.backends.torch_models import open_backend, plain_logits, random_model, subject_of

pytestmark = pytest.mark.reference

WINDOW = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
CONFIGS = {
    "llama": {},
    "gemma3_text": WINDOW | {"head_dim": 8, "query_pre_attn_scalar": 8},
    "lfm2": {"full_attn_idxs": [1], "block_auto_adjust_ff_dim": False},
    "bloom": {},  # ALiBi, in an attention of its own
    "gpt2": {},
    "gemma2": WINDOW | {"head_dim": 8, "attn_logit_softcapping": 0.1},
    "gemma4_text": {
        "num_hidden_layers": 4,
        "num_kv_shared_layers": 2,
        "layer_types": WINDOW["layer_types"] * 2,
        "sliding_window": 16,
        "head_dim": 8,
        "global_head_dim": 16,
        "vocab_size_per_layer_input": 271,
        "hidden_size_per_layer_input": 8,
    },
    "gpt_oss": WINDOW | EXPERTS | {"head_dim": 8},
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
    },
    "llama4_text": EXPERTS
    | {
        "head_dim": 8,
        "attention_chunk_size": 16,
        "intermediate_size_mlp": 8,
        "no_rope_layers": [1, 0],
    },
    "rwkv": {"attention_hidden_size": 32},
    "mamba": {},
    "openai-gpt": {},
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    models = {}

    def make(kind):
        if kind not in models:
            folder = tmp_path_factory.mktemp(kind)
            models[kind] = folder, random_model(folder, kind, **CONFIGS[kind])
        return models[kind]

    return make


class TestContract(RunnerContract):
    @pytest.fixture(params=["llama", "gemma3_text", "lfm2", "bloom"])
    def subject(self, request, made):
        return subject_of(*made(request.param))


@pytest.mark.parametrize(
    ("kind", "passes", "reuses"),
    [
        *((kind, 1, True) for kind in ("llama", "gpt2", "gemma2", "gemma4_text", "gpt_oss")),
        ("qwen3_5_text", 1, True),
        ("llama4_text", 3, True),
        *((kind, 3, False) for kind in ("rwkv", "mamba", "openai-gpt")),
    ],
)
def test_each_kind_runs_right_and_as_fast_as_it_can(made, kind, passes, reuses, caplog):
    subject = subject_of(*made(kind))
    with subject.serving(prefill_step_size=32) as engine:
        first = [asked(text(40) + text(5 + 9 * seed, seed)) for seed in range(3)]
        engine.run(*first)
        turn = asked([*first[0].tokens, *text(3, 5)])
        engine.run(turn)
        assert turn.reuse.reused == (50 if reuses else 0)
        subject.assert_fresh(engine, *first, turn)

        runner, calls = engine.runner, []
        runner.forward([Chunk(slot, 0, text(2 + slot), 0) for slot in range(3)])
        runner._network.model.register_forward_hook(lambda *_: calls.append(1))
        runner.forward([Chunk(slot, 2 + slot, [7], 1) for slot in range(3)])
        assert len(calls) == passes
    assert ("A faster way failed" in caplog.text) == (passes > 1)


def test_logits_are_computed_only_where_they_are_needed(made):
    runner, rows = open_backend(made("llama")[0]).runner, []
    head = runner._network.model.get_output_embeddings()
    head.register_forward_hook(lambda _, inputs, output: rows.append(output.shape[1]))
    logits = runner.forward([Chunk(0, 0, text(90), 1), Chunk(1, 0, text(40), 3)])
    assert rows == [4]
    assert [len(one) for one in logits] == [1, 3]


@pytest.mark.parametrize("kind", ["llama", "lfm2", "rwkv"])
def test_a_fork_goes_its_own_way(made, kind):
    folder, model = made(kind)
    runner = open_backend(folder).runner
    runner.forward([Chunk(0, 0, text(20), 0)])
    runner.fork(0, 1, 20)
    for slot, token in enumerate((7, 9)):
        (rows,) = runner.forward([Chunk(slot, 20, [token], 1)])
        assert rows[0] == pytest.approx(plain_logits(model, [*text(20), token])[-1], abs=1e-3)
    assert runner.trim(0, 10) == (kind == "llama")


def test_a_step_that_has_no_room_changes_nothing(made):
    folder, model = made("llama")
    runner = open_backend(folder, context=64).runner
    runner.forward([Chunk(0, 0, text(50), 0)])
    runner.fork(0, 1, 50)
    with pytest.raises(PoolFull):
        runner.forward([Chunk(0, 50, [8], 1), Chunk(1, 50, text(14), 1)])
    rows = runner.forward([Chunk(0, 50, [7], 1), Chunk(1, 50, text(13), 1)])[0]
    assert rows[0] == pytest.approx(plain_logits(model, [*text(50), 7])[-1], abs=1e-3)


def test_a_snapshot_of_another_range_or_kind_is_refused(made):
    runner = open_backend(made("lfm2")[0]).runner
    runner.forward([Chunk(0, 0, text(20), 0)])
    block, checkpoint = bytes(runner.save(0, 0, 10)), bytes(runner.save_checkpoint(0))
    assert not runner.restore(1, block, 0, 11)
    assert not runner.restore(1, checkpoint, 0, 10)
    assert not runner.restore(1, b"", 0, 10)
    assert runner.restore(1, block, 0, 10)
    assert not runner.restore_checkpoint(1, checkpoint)
    assert not runner.restore_checkpoint(0, checkpoint[:-1])


def test_a_sequence_that_meets_nan_fails_alone(made):
    subject = subject_of(*made("llama"))
    with subject.serving() as engine:
        engine.runner._network.model.get_input_embeddings().weight.data[0] = np.nan
        sound, broken, later = asked(text(9, 1)), asked([5, 0, 6]), asked(text(9, 2))
        engine.run(sound, broken, later)
        assert isinstance(engine.end(broken), EngineError)
        subject.assert_fresh(engine, sound, later)
