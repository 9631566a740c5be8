"""Tiny random models of each kind of state, as mlx-lm saves and runs them."""

import importlib
import json
from contextlib import contextmanager

import numpy as np

from ingle.settings import ModelOptions
from ingle.types import ModelSource
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import tiny_folder, write_json

KINDS = {
    "llama": {},
    # Windows, and layers that share the state of earlier ones.
    "gemma4_text": {
        "head_dim": 32,
        "global_head_dim": 32,
        "sliding_window": 16,
        "sliding_window_pattern": 2,
        "num_kv_shared_layers": 2,
        "vocab_size_per_layer_input": 271,
        "hidden_size_per_layer_input": 8,
    },
    "gemma3_text": {"head_dim": 32, "sliding_window": 16, "sliding_window_pattern": 2},
    # Recurrent layers between attention.
    "qwen3_5": {
        "head_dim": 32,
        "full_attention_interval": 2,
        "num_hidden_layers": 2,
        "linear_num_value_heads": 2,
        "linear_num_key_heads": 1,
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 16,
    },
}


def tiny_mlx(folder, kind="llama", **config):
    import mlx.core as mx
    from mlx.utils import tree_flatten

    file = tiny_folder(folder) / "config.json"
    usual = {"model_type": kind, "rms_norm_eps": 1e-6, **KINDS.get(kind, {})}
    config = json.loads(file.read_text()) | usual | config
    write_json(file, config)
    architecture = importlib.import_module(f"mlx_lm.models.{kind}")
    mx.random.seed(0)
    model = architecture.Model(architecture.ModelArgs.from_dict(config))
    # The usual start is so small that attention would hardly depend on the context.
    weights = {name: w * (2 if w.ndim == 2 else 1) for name, w in tree_flatten(model.parameters())}
    mx.save_safetensors(str(folder / "model.safetensors"), weights, {"format": "mlx"})
    return folder


def plain_pass(folder, adapter=None):
    """From tokens to their logits, by mlx-lm alone and without a cache."""
    import mlx.core as mx
    from mlx_lm.utils import load_adapters, load_model

    model, _ = load_model(folder)
    if adapter:
        load_adapters(model, adapter)
    return lambda tokens: np.array(model(mx.array([tokens]))[0].astype(mx.float32))


@contextmanager
def opened(folder, options=None, budget=None):
    from ingle.backends.mlx.opening import open_model

    backend = open_model(
        ModelSource("tiny", folder), options or ModelOptions(), budget or Unbounded()
    )
    yield backend
    backend.close()
