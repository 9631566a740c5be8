"""LoRA adapters as hooks that last for one pass, so the model itself never changes."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import linear
from transformers.pytorch_utils import Conv1D

from ingle.backends.lora import read_lora
from ingle.errors import LoadError


class LoraAdapter:
    def __init__(self, model: Any, path: Path) -> None:
        lora = read_lora(path)
        self.key = lora.key
        modules = dict(model.named_modules())
        by_core = {_core(name): module for name, module in modules.items() if _shape(module)}
        self._changes: dict[torch.nn.Module, list[torch.Tensor]] = {}
        for name, change in lora.changes.items():
            layer = modules.get(name, by_core.get(_core(name)))
            if _shape(layer) != (change.down.shape[1], len(change.up)):
                raise LoadError(
                    f"{path} was made for another model: this one has no linear layer {name!r} "
                    f"from {change.down.shape[1]} to {len(change.up)} values."
                )
            halves = change.down, change.up
            self._changes[layer] = [torch.tensor(half, device=model.device) for half in halves]
        language = {*model.get_decoder().modules(), model.get_output_embeddings()}
        self.changes_vision = not language.issuperset(self._changes)

    @contextmanager
    def applied(self) -> Iterator[None]:
        thread = threading.get_ident()

        def changed(layer: torch.nn.Module, inputs: Any, output: torch.Tensor) -> torch.Tensor:
            if threading.get_ident() != thread:  # another request's image is being encoded
                return output
            down, up = self._changes[layer]
            return (output + linear(linear(inputs[0].float(), down), up)).to(output.dtype)

        with ExitStack() as hooks:
            for layer in self._changes:
                hooks.enter_context(layer.register_forward_hook(changed))
            yield


def _core(name: str) -> tuple[str, ...]:
    """The library's releases, and MLX, differ in how they nest a language model."""
    return tuple(part for part in name.split(".") if part not in ("model", "language_model"))


def _shape(layer: Any) -> tuple[int, int] | None:
    if isinstance(layer, torch.nn.Linear):
        return layer.in_features, layer.out_features
    return (layer.nx, layer.nf) if isinstance(layer, Conv1D) else None
