import json

import numpy as np
import pytest

from ingle.backends.contract import UNLIMITED, InsufficientMemory
from ingle.engine.runner import Chunk
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from ingle.types import Memory
from tests.support.backends.adapters import mlx_adapter, peft_adapter, random_changes
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.mlx_models import opened, plain_pass, tiny_mlx
from tests.support.backends.models import write_json
from tests.support.backends.runner_contract import Subject, asked, text
from tests.support.engine.driver import Engine
from tests.support.server.process import COMPLETIONS, error_of, serving, text_of

pytestmark = pytest.mark.reference

OWN_CODE = """
from mlx_lm.models import cache, llama
from mlx_lm.models.llama import ModelArgs

class OwnCache(cache.KVCache): ...

class Model(llama.Model):
    def make_cache(self):
        return [OwnCache() for _ in self.layers]
"""


@pytest.fixture
def model(tmp_path):
    return tiny_mlx(tmp_path / "model")


@pytest.fixture
def quantised(tmp_path):
    from mlx_lm import utils

    folder = tiny_mlx(tmp_path / "quantised")
    network, config = utils.quantize_model(*utils.load_model(folder), 64, 4)
    utils.save_model(folder, network)
    write_json(folder / "config.json", config)
    return folder


def logits_of(backend, adapter=None):
    backend.runner.bind(0, adapter, ())
    [rows] = backend.runner.forward([Chunk(0, 0, text(12), 12)])
    backend.runner.drop(0)
    return rows


def test_quantising_at_load_equals_a_quantised_repo(model, quantised):
    expected = plain_pass(quantised)(text(12))
    with (
        opened(quantised) as stored,
        opened(model, ModelOptions(quantize="4bit")) as at_load,
        opened(model) as whole,
    ):
        np.testing.assert_allclose(logits_of(stored), expected, atol=1e-4)
        np.testing.assert_allclose(logits_of(at_load), expected, atol=1e-4)
        assert not np.allclose(logits_of(whole), expected, atol=1e-2)
        assert at_load.state_key != whole.state_key
        assert at_load.placement.memory.host < whole.placement.memory.host


@pytest.mark.parametrize("quantize", ["8bit", "none"])
def test_a_quantised_repo_keeps_its_bits(quantised, quantize):
    with (
        pytest.raises(LoadError, match="already quantised to 4 bits"),
        opened(quantised, ModelOptions(quantize=quantize)),
    ):
        pass


@pytest.mark.parametrize("threads", [None, 2])
def test_threads_are_not_ignored_in_silence(model, caplog, threads):
    with opened(model, ModelOptions(threads=threads)):
        assert ("--threads has no effect" in caplog.text) == bool(threads)


def test_adapters_of_both_formats_take_turns_on_quantised_weights(model, quantised, tmp_path):
    first, second = random_changes(model, 1), random_changes(model, 2)
    del second["model.layers.0.self_attn.q_proj"]

    def by_mlx_lm(changes, name):
        parameters = {"rank": 4, "scale": 1.5, "dropout": 0, "keys": list(changes)}
        folder = mlx_adapter(tmp_path / name, changes, num_layers=4, lora_parameters=parameters)
        return plain_pass(quantised, folder)(text(12))

    expected = [by_mlx_lm(first, "a"), by_mlx_lm(second, "b"), plain_pass(quantised)(text(12))]
    assert not np.allclose(expected[0], expected[2], atol=0.1)
    with opened(quantised) as backend:
        folders = tmp_path / "a", peft_adapter(tmp_path / "peft", second)
        adapters = [*map(backend.read_adapter, folders), None]
        for turn in (2, 0, 1, 2, 1, 0):
            np.testing.assert_allclose(
                logits_of(backend, adapters[turn]), expected[turn], atol=1e-3
            )


@pytest.mark.parametrize(
    ("config", "sign"),
    [({"num_hidden_layers": 5}, "no linear layer"), ({"intermediate_size": 96}, "has the size")],
)
def test_an_adapter_of_another_model_is_refused(model, tmp_path, config, sign):
    changes = random_changes(tiny_mlx(tmp_path / "other", **config))
    with opened(model) as backend, pytest.raises(LoadError, match=sign):
        backend.read_adapter(peft_adapter(tmp_path / "adapter", changes))


def test_own_code_needs_the_flag_and_own_caches_are_not_reused(model):
    expected = Subject(None, plain_pass(model), tolerance=1e-3)
    config = json.loads((model / "config.json").read_text())
    write_json(model / "config.json", config | {"model_file": "own.py"})
    (model / "own.py").write_text(f"open(__file__ + '.ran', 'w').close()\n{OWN_CODE}")
    with pytest.raises(LoadError, match="--trust-remote-code"), opened(model):
        pass
    assert not (model / "own.py.ran").exists()
    with opened(model, ModelOptions(trust_remote_code=True)) as backend:
        engine, sequences = Engine(backend.runner), [asked(text(30)) for _ in range(2)]
        engine.run(*sequences)
        assert [each.reuse.reused for each in sequences] == [0, 0]
        expected.assert_fresh(engine, *sequences)


@pytest.mark.parametrize(
    ("change", "sign"),
    [({"model_type": "unheard"}, "unheard not supported"), ({"hidden_size": 32}, "shape")],
)
def test_a_model_that_does_not_load_says_why_in_a_line(model, change, sign):
    write_json(model / "config.json", json.loads((model / "config.json").read_text()) | change)
    with pytest.raises(LoadError, match=f"^mlx-lm cannot load .*{sign}.*$"), opened(model):
        pass


def test_the_context_is_cut_to_the_memory_that_is_granted(model):
    per_token = 4 * 2 * 32 * 4  # layers, keys and values, their width, float32

    class Some(Unbounded):
        def claim(self, least, wanted, gpu_free=None):
            if least.host == UNLIMITED:
                raise InsufficientMemory("Nothing is spare.", Memory())
            return Memory(least.host + 100 * per_token)

    with opened(model) as ample, opened(model, budget=Some()) as cut:
        assert (ample.runner.limits.cells, cut.runner.limits.cells) == (2048, 1124)
        assert (cut.placement.backend, cut.placement.layers) == ("mlx", 4)


def test_other_models_make_way_for_an_agents_context(tmp_path):
    class Crowded(Unbounded):
        def claim(self, least, wanted, gpu_free=None):
            return least

    with opened(tiny_mlx(tmp_path, max_position_embeddings=2**17), budget=Crowded()) as backend:
        assert backend.runner.limits.cells == 32768


def test_an_mlx_repo_is_served_with_its_draft_and_adapter(model, quantised, tmp_path):
    adapter = mlx_adapter(tmp_path / "adapter", random_changes(model))
    flags = "--model", quantised, "--draft-model", model, "--adapter", f"tuned={adapter}"
    prompt, logits = text(12), plain_pass(quantised)
    with serving(tmp_path / "server", *flags) as server:
        asking = {"prompt": prompt, "max_tokens": 24, "logprobs": 0}
        reply = server.reply(COMPLETIONS, **asking)
        assert text_of(server.reply(COMPLETIONS, **asking, adapters="tuned")) != text_of(reply)
        assert text_of(server.reply(COMPLETIONS, **asking, num_draft_tokens=0)) == text_of(reply)
        picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
        error = error_of(server.post(messages=[{"role": "user", "content": [picture]}]))
        assert "no longer used" not in server.log
    row = logits(prompt)[-1]
    first = reply["choices"][0]["logprobs"]["token_logprobs"][0]
    assert first == pytest.approx(row.max() - np.logaddexp.reduce(row), abs=1e-3)
    assert "mlx" in error["message"]
