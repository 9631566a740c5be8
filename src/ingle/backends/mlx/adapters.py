"""LoRA adapters as layers that take the place of the model's own, and share their weights."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx.utils import tree_unflatten
from mlx_lm.tuner.lora import LoRALinear

from ingle.backends.lora import read_lora
from ingle.engine.runner import Adapter
from ingle.errors import LoadError

# transformers and mlx-lm nest the text model of an image-text model differently.
_NESTING = re.compile(r"^(?:model\.|language_model\.)+")


@dataclass(frozen=True, slots=True)
class _Layers:
    key: str
    by_name: dict[str, Any]


class MlxAdapters:
    def __init__(self, model: Any) -> None:
        self._model = model
        linear = nn.Linear, nn.QuantizedLinear
        self._plain = {name: m for name, m in model.named_modules() if isinstance(m, linear)}
        self._names = {_NESTING.sub("", name): name for name in self._plain}
        self._applied: _Layers | None = None

    def read(self, path: Path) -> Adapter:
        lora, layers = read_lora(path), {}
        for given, change in lora.changes.items():
            name = given if given in self._plain else self._names.get(_NESTING.sub("", given))
            if name is None:
                raise _misfit(path, f"the model has no linear layer {given!r}")
            layer = layers[name] = LoRALinear.from_base(self._plain[name], 1, scale=1.0)
            sizes = layer.lora_a.shape[0], layer.lora_b.shape[1]
            if (found := (change.down.shape[1], change.up.shape[0])) != sizes:
                raise _misfit(path, f"{given!r} has the size {found}, and the model's {sizes}")
            layer.lora_a, layer.lora_b = mx.array(change.down.T), mx.array(change.up.T)
            # Work that is still pending could be done by this thread alone.
            mx.eval(layer.lora_a, layer.lora_b)
        return _Layers(lora.key, layers)

    def apply(self, adapter: Adapter | None) -> None:
        if adapter is self._applied:
            return
        assert adapter is None or isinstance(adapter, _Layers)
        undone = self._applied.by_name if self._applied else ()
        layers = {name: self._plain[name] for name in undone} | (adapter.by_name if adapter else {})
        self._model.update_modules(tree_unflatten(list(layers.items())))
        self._applied = adapter


def _misfit(path: Path, sign: str) -> LoadError:
    return LoadError(f"{path} was trained on another model: {sign}.")
