"""Lets the device compute a pass's first layers while Python still describes the later ones.

mlx-lm's own loop hides that time behind the step before. Ours cannot: the scheduler needs a
step's logits before it plans the next.
"""

from typing import Any

import mlx.core as mx

_AFTER_LAYERS = 1, 4


def give_head_start(model: Any) -> None:
    """From now on a pass is no longer lazy: even one that is never evaluated reads weights."""
    for count in _AFTER_LAYERS:
        if count < len(model.layers):
            _start_after(model.layers[count - 1])


def _start_after(layer: Any) -> None:
    kind = type(layer)

    def call(self: Any, *arguments: Any, **named: Any) -> Any:
        output = kind.__call__(self, *arguments, **named)
        mx.async_eval(output)
        return output

    # A wrapper would hide the attributes that models and adapters look for in their layers.
    layer.__class__ = type(kind.__name__, (kind,), {"__call__": call})
