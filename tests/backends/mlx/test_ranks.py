"""Two ranks under `mlx.launch` against mlx-lm's plain pass in one process."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from ingle.backends.mlx.ranks.launch import Launch
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from ingle.types import ModelSource
from tests.support.backends.mlx_models import plain_pass, tiny_mlx
from tests.support.backends.models import tiny_folder
from tests.support.backends.ranks import launched
from tests.support.backends.runner_contract import text
from tests.support.chat.constrained import closed, validate
from tests.support.server.process import COMPLETIONS, error_of, text_of, user

pytestmark = pytest.mark.reference

SMALL = {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
NO_END = {"logit_bias": {"2": -100}}


def assert_matches_one_process(server, folder, prompts, **fields):
    """Gives the reply's cached tokens."""
    logits = plain_pass(folder)
    fields |= {"max_tokens": 5, "logprobs": 1, "cache_salt": "exact"}
    reply = server.reply(COMPLETIONS, prompt=prompts, **fields)
    for prompt, choice in zip(prompts, reply["choices"], strict=True):
        tokens, expected = list(prompt), []
        for _ in choice["logprobs"]["token_logprobs"]:
            row = logits(tokens)[-1]
            tokens.append(int(row.argmax()))
            expected.append(row.max() - np.logaddexp.reduce(row))
        assert len(expected) == 5
        assert choice["logprobs"]["token_logprobs"] == pytest.approx(expected, abs=2e-3)
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def assert_serves_like_one_process(server, folder):
    assert assert_matches_one_process(server, folder, [text(40)]) == 0
    assert assert_matches_one_process(server, folder, [text(40) + text(5, 1)]) >= 39
    forks = [text(30, 2) + text(3 + seed, seed) for seed in (3, 4, 5)]
    assert assert_matches_one_process(server, folder, forks) >= 30


def test_tensor_parallel_until_a_rank_dies(tmp_path):
    model = tiny_mlx(tmp_path / "llama", **SMALL)
    other = tiny_folder(tmp_path / "other")
    with launched(tmp_path, "--model", model, "--alias", f"other={other}") as run:
        server = run.server()
        assert_serves_like_one_process(server, model)

        schema = closed(big={"type": "boolean"})
        form = {"type": "json_schema", "json_schema": {"name": "size", "schema": schema}}
        reply = server.reply(messages=user("Hi"), response_format=form, max_tokens=60)
        validate(schema, json.loads(text_of(reply)))

        refusal = error_of(server.post(messages=user("Hi"), model="other"))
        assert refusal["param"] == "model" and "mlx.launch" in refusal["message"]
        unload = server.http.post("/api/generate", json={"model": str(model), "keep_alive": 0})
        assert unload.status_code == 409 and "MLX ranks" in unload.text

        stream = server.begin(messages=user("Hi"), stream=True, **NO_END).getresponse()
        next(line for line in stream if line.startswith(b"data:"))
        run.rank(1).kill()
        [error] = [json.loads(line[6:])["error"] for line in stream if b'{"error"' in line]
        assert error["code"] == "node_lost" and "Rank 1 of 2 ended" in error["message"]
        run.wait_for_the_end()
        assert "error: Rank 1 of 2 ended" in run.log


def test_a_pipeline_until_it_is_stopped(tmp_path):
    model = tiny_mlx(tmp_path / "qwen2", "qwen2", **SMALL | {"num_hidden_layers": 3})
    with launched(tmp_path, "--model", model, "--pipeline") as run:
        assert_serves_like_one_process(run.server(), model)
        run.rank(0).terminate()
        run.wait_for_the_end()
        assert "exited with code" not in run.log and "ERROR" not in run.log


def test_ranks_with_different_kinds_of_state_until_the_launcher_is_killed(tmp_path):
    model = tiny_mlx(tmp_path / "hybrid", "qwen3_5")  # a recurrent layer, then attention
    with launched(tmp_path, "--model", model, "--pipeline") as run:
        assert_serves_like_one_process(run.server(), model)
        run.launcher.kill()
        run.wait_for_the_end()


def test_a_model_that_does_not_divide_ends_all_ranks(tmp_path):
    # mlx-lm would run this one, with one head of 24 in place of one and a half of 16.
    heads = {"num_attention_heads": 3, "num_key_value_heads": 3, "head_dim": 16}
    with launched(tmp_path, "--model", tiny_mlx(tmp_path / "odd", **heads)) as run:
        run.wait_for_the_end()
        assert "error: The model does not divide over 2 ranks: `n_" in run.log
        assert "Ready" not in run.log and "Traceback" not in run.log


@pytest.mark.parametrize(
    ("kind", "config", "ranks", "pipeline", "complaint"),
    [
        ("llama", {}, 2, False, "does not divide over 2 ranks: `n_kv_heads` is 1"),
        ("llama", SMALL | {"intermediate_size": 129}, 2, False, "does not divide over 2 ranks"),
        ("qwen2", SMALL, 3, False, "does not divide over 3 ranks: .*, or --pipeline"),
        ("qwen2", SMALL, 3, True, "does not divide over 3 ranks: it has 2 layers"),
        ("llama", SMALL, 2, True, "no pipeline for llama models"),
        ("gemma3_text", {}, 2, False, "cannot divide gemma3_text models"),
    ],
)
def test_why_a_model_does_not_divide(
    tmp_path, monkeypatch, kind, config, ranks, pipeline, complaint
):
    from mlx_lm.utils import load_model

    from ingle.backends.mlx.ranks import sharding

    group = SimpleNamespace(rank=lambda: 0, size=lambda: ranks)
    monkeypatch.setattr(sharding, "_join", lambda launch: group)
    model, _ = load_model(tiny_mlx(tmp_path, kind, **config), lazy=True)
    with pytest.raises(LoadError, match=complaint):
        sharding.divide(model, Launch(0, ranks, "ring", "127.0.0.1", 1, pipeline))


def test_ranks_are_set_up_alike_only_with_the_same_weights(tmp_path):
    from ingle.backends.mlx.ranks.terms import setup

    launch = Launch(0, 2, "ring", "127.0.0.1", 1, pipeline=False)
    own, copy, tuned = (
        setup(ModelSource("m", tiny_folder(tmp_path / name, seed=seed)), ModelOptions(), launch)
        for name, seed in (("own", 0), ("copy", 0), ("tuned", 1))
    )
    assert own == copy != tuned
