from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from ingle.backends.ggml.loading import open_model
from ingle.bench import shapes
from ingle.bench.shapes import SHAPES, shape_named, write_model
from ingle.engine.runner import Chunk
from ingle.errors import SettingsError
from ingle.settings import ModelOptions
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import tiny_gguf


@pytest.mark.parametrize(
    ("name", "billions"),
    [
        ("llama-3.2-1b", 1.24),
        ("llama-3.1-8b", 8.03),
        ("qwen3.5-4b", 4.21),
        ("qwen3-30b-a3b", 30.53),
    ],
)
def test_a_shape_has_the_real_models_parameters(name, billions):
    count = sum(np.prod(size) for _, size, _ in shapes._tensors(SHAPES[name]))
    assert round(count / 1e9, 2) == billions


@pytest.mark.parametrize("name", SHAPES)
def test_a_narrow_one_runs_and_gives_the_same_in_any_steps(name, tmp_path):
    shape = replace(
        shape_named(f"{name}:{min(4, SHAPES[name].layers)}"),
        width=256,
        feed_forward=256,
        vocabulary=1024,
    )
    shape = replace(shape, experts=min(shape.experts, 10))
    write_model(shape, tiny_gguf(tmp_path), tmp_path / "random.gguf")
    options = ModelOptions(context=256, deterministic=True)
    opened = open_model(tmp_path / "random.gguf", options, Unbounded())
    with closing(opened.model), closing(opened.runner):
        assert opened.runner.limits.reusable
        ((logits,),) = opened.runner.forward([Chunk(0, 0, range(300, 320), 1)])
        assert logits[300:].std() == pytest.approx(3, rel=0.2)
        assert not logits[:3].any()  # the control tokens


@pytest.mark.parametrize(
    ("text", "message"), [("llama", "not a shape"), ("qwen3.5-4b:33", "1 to 32 layers")]
)
def test_a_mistaken_shape_is_explained(text, message):
    with pytest.raises(SettingsError, match=message):
        shape_named(text)
