"""What a file recommends for sampling, and what a failed opening leaves behind."""

import pytest

from ingle.backends.ggml.convert import converted
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.opening import open_model
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from ingle.types import ModelSource, Sampling
from tests.support.backends.embedders import edited_gguf, tiny_bert
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import tiny_folder, tiny_gguf, write_json


def recommended(path):
    backend = open_model(ModelSource("model", path), ModelOptions(threads=1), Unbounded())
    backend.close()
    return backend.sampling


def test_a_generation_config_outlives_conversion(tmp_path):
    given = {"top_k": 20, "top_p": 0.5, "presence_penalty": 1.5, "frequency_penalty": -0.25}
    suppressed = {"suppress_tokens": [7, 9, -1, 9999, 2**40]}
    write_json(tiny_folder(tmp_path / "model") / "generation_config.json", given | suppressed)
    assert recommended(tmp_path / "model") == Sampling(**given, logit_bias={7: -1e9, 9: -1e9})


@pytest.mark.parametrize(
    ("window", "penalty", "size"), [(64, 1.25, 64), (-1.0, 1.25, 0), (0, None, None)]
)
def test_the_keys_of_llama_cpp(tmp_path, window, penalty, size):
    xtc = {"xtc_probability": 0.5, "xtc_threshold": 0.125}
    given = {"penalty_repeat": 1.25, "penalty_last_n": window, **xtc}
    keys = {f"general.sampling.{name}": value for name, value in given.items()}
    path = edited_gguf(tiny_gguf(tmp_path / "model"), tmp_path / "edited.gguf", keys)
    expected = Sampling(repetition_penalty=penalty, repetition_context_size=size, **xtc)
    assert recommended(path) == expected


@pytest.mark.parametrize("make", [tiny_folder, tiny_bert])
def test_weights_are_freed_if_the_tokenizer_is_damaged(tmp_path, monkeypatch, make):
    """The worker lives on after a draft model fails, and each request may name it again."""
    whole = converted(make(tmp_path / "model"), "none")
    path = edited_gguf(whole, tmp_path / "damaged.gguf", {"tokenizer.huggingface.json": "{"})
    closed, close = [], GgmlModel.close
    monkeypatch.setattr(GgmlModel, "close", lambda model: closed.append(model) or close(model))
    with pytest.raises(LoadError, match="malformed"):
        recommended(path)
    assert [model.path for model in closed if not model.is_weightless] == [path]
