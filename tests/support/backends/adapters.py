"""Random LoRA adapters for a tiny model, as PEFT and mlx-lm save them."""

import numpy as np

from tests.support.backends.conversion import edit_weights, weights_of
from tests.support.backends.models import write_json, write_safetensors

RANK, ALPHA = 4, 6


def random_changes(model, seed=0):
    """A pair of matrices for each linear layer of the tiny model in the folder `model`."""
    random = np.random.default_rng(seed)
    return {
        name.removesuffix(".weight"): (
            random.normal(0, 0.1, (RANK, weight.shape[1])).astype(np.float32),
            random.normal(0, 0.1, (weight.shape[0], RANK)).astype(np.float32),
        )
        for name, weight in weights_of(model).items()
        if weight.ndim == 2 and "embed_tokens" not in name
    }


def peft_adapter(folder, changes, further=(), **config):
    weights = dict(further)
    for layer, (down, up) in changes.items():
        weights[f"base_model.model.{layer}.lora_A.weight"] = down
        weights[f"base_model.model.{layer}.lora_B.weight"] = up
    usual = {"peft_type": "LORA", "r": RANK, "lora_alpha": ALPHA, "target_modules": list(changes)}
    return _saved(folder, "adapter_model.safetensors", weights, usual | config)


def mlx_adapter(folder, changes, **config):
    weights = {}
    for layer, (down, up) in changes.items():
        weights |= {f"{layer}.lora_a": down.T.copy(), f"{layer}.lora_b": up.T.copy()}
    usual = {"lora_parameters": {"rank": RANK, "scale": ALPHA / RANK, "dropout": 0}}
    return _saved(folder, "adapters.safetensors", weights, usual | config)


def merge(model, changes):
    """Add the changes to the model's own weights."""

    def add(weights):
        for layer, (down, up) in changes.items():
            weights[f"{layer}.weight"] += ALPHA / RANK * up @ down

    edit_weights(model, add)
    return model


def _saved(folder, name, weights, config):
    folder.mkdir(exist_ok=True)
    write_safetensors(folder / name, weights)
    write_json(folder / "adapter_config.json", config)
    return folder
