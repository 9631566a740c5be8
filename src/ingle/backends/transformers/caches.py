"""What a model takes for its cache during one pass. The state itself lies with the runner."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import torch
from transformers import cache_utils as library

from ingle.backends.transformers.cells import Cells

Recurrence: TypeAlias = Mapping[tuple[int, str, int], torch.Tensor]
"""A sequence's states by layer, kind and number. They are never changed, so forks share them."""

_RECURRENT = (
    library.LinearAttentionLayer,
    library.LinearAttentionAndFullAttentionLayer,
    library.LinearAttentionAndSlidingWindowAttentionLayer,
)
_KNOWN = (library.DynamicLayer, library.DynamicSlidingWindowLayer, library.DummyLayer, *_RECURRENT)


def empty_layers(config: Any) -> list[Any]:
    layers: list[Any] = library.DynamicCache(config=config).layers
    if unknown := {type(layer).__name__ for layer in layers if type(layer) not in _KNOWN}:
        raise NotImplementedError(f"its cache has a {min(unknown)}")
    return layers


class _PassCache(library.Cache):  # type: ignore[misc]
    def __init__(
        self,
        layers: list[Any],
        cells: Cells,
        written: torch.Tensor,
        recurrences: Sequence[Recurrence],
        end: int,
    ) -> None:
        """`recurrences` has one for each row, and `end` is the longest sequence's new length."""
        own = [copy.deepcopy(one) if isinstance(one, _RECURRENT) else one for one in layers]
        super().__init__(layers=own)
        self._cells, self._written, self._end = cells, written, end
        for key in recurrences[0]:
            layer, kind, number = key
            states = torch.cat([recurrence[key] for recurrence in recurrences])
            getattr(self, f"update_{kind}_state")(states, layer, number)

    def recurrence(self, row: int) -> Recurrence:
        return {
            (index, kind, number): state[row : row + 1].clone()
            for index, layer in enumerate(self.layers)
            if isinstance(layer, _RECURRENT)
            for kind in ("conv", "recurrent")
            for number, state in getattr(layer, f"{kind}_states").items()
            if state is not None
        }

    def update(
        self,
        key_states: torch.Tensor,
        value_states: torch.Tensor,
        layer_idx: int,
        *_: Any,
        **__: Any,
    ) -> list[torch.Tensor]:
        return self._cells.write(layer_idx, self._written, key_states, value_states)

    def get_mask_sizes(self, query_length: int, layer_idx: int = 0) -> tuple[int, int]:
        return self._end, 0


class SharedCache(_PassCache):
    """Shows the cells of all sequences, which only `attention` can tell apart."""

    def get_query_offset(self, layer_idx: int = 0) -> int:
        return 0

    def get_seq_length(self, layer_idx: int = 0) -> int:
        raise NotImplementedError("it takes all its sequences to be of one length")


class LoneCache(_PassCache):
    """Shows a copy of one sequence's cells in order, as any attention expects them."""

    def __init__(self, order: torch.Tensor, *state: Any) -> None:
        super().__init__(*state)
        self._order = order

    def update(self, *states: Any, **options: Any) -> list[torch.Tensor]:
        shared = super().update(*states, **options)
        return [tensor.index_select(2, self._order) for tensor in shared]

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self._end - len(self._written)
