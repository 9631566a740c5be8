"""Attention for many sequences in one pass, which reads their cells where they lie.

The model still says who may see whom: the library hands over the rule of each of its masks, be it
causal, a window or an image that sees all of itself, and that rule is applied to the cells.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface

from ingle.backends.transformers.cells import Cells
from ingle.engine.runner import Chunk

_NAME = "ingle"
_SHORT_CHUNK = 16
_BEYOND_SDPA = ("softcap", "s_aux")

_Rule = Callable[..., torch.Tensor]


@dataclass(frozen=True, slots=True)
class _View:
    """Some of a pass's tokens, the range of cells that they see any of, and what they do not."""

    tokens: slice
    cells: slice
    bias: torch.Tensor | None


class _Masks:
    """Those of one pass. Each is made when the first layer asks for it."""

    def __init__(self, cells: Cells, chunks: Sequence[Chunk], *, fused: bool) -> None:
        """`fused` says that the library trusts torch's own attention with this model."""
        self.fused = fused
        self._cells = cells
        # A long chunk is not worth weighing against the cells of others.
        groups = groupby(chunks, lambda chunk: len(chunk.tokens) > _SHORT_CHUNK and chunk.slot + 1)
        self._groups = [list(group) for _, group in groups]
        self._views: dict[_Rule, list[_View]] = {}

    def views(self, rule: _Rule, like: torch.Tensor) -> list[_View]:
        if rule not in self._views:
            views, start = [], 0
            for group in self._groups:
                views.append(self._view(group, start, rule, like))
                start = views[-1].tokens.stop
            self._views[rule] = views
        return self._views[rule]

    def _view(self, chunks: list[Chunk], start: int, rule: _Rule, like: torch.Tensor) -> _View:
        cells, device = self._cells, like.device
        slots = [chunk.slot for chunk in chunks for _ in chunk.tokens]
        asking = [chunk.start + n for chunk in chunks for n in range(len(chunk.tokens))]
        # A rule may look a place up, so other sequences' places must not lie beyond these.
        places = np.minimum(cells.places[: cells.extent], max(asking))
        first = torch.zeros((), dtype=torch.long, device=device)
        pairs = torch.tensor(asking, device=device)[:, None], torch.tensor(places, device=device)
        seen = torch.tensor(cells.holds[slots, : cells.extent], device=device)
        seen &= rule(first, first, pairs[0], pairs[1][None])
        low, high = seen.any(dim=0).nonzero()[[0, -1], 0].tolist()
        seen = seen[:, low : high + 1]
        bias = None if seen.all() else like.new_zeros(seen.shape).masked_fill_(~seen, -torch.inf)
        return _View(slice(start, start + len(slots)), slice(low, high + 1), bias)


# Not every model hands further arguments down to its attention.
_current: ContextVar[_Masks] = ContextVar("masks")


@contextmanager
def across(cells: Cells, chunks: Sequence[Chunk], config: Any) -> Iterator[None]:
    """Within this, the layers that go by `config` attend for the chunks' tokens, in that order."""
    own = config._attn_implementation
    token = _current.set(_Masks(cells, chunks, fused=own == "sdpa"))
    # The public setter would also change the configs within, such as a vision tower's.
    config._attn_implementation_internal = _NAME
    try:
        yield
    finally:
        config._attn_implementation_internal = own
        _current.reset(token)


class _Description(torch.Tensor):  # type: ignore[misc]
    """A rule in the guise of a finished mask, which the library passes on, or at most slices."""

    rule: _Rule

    def __getitem__(self, index: object) -> Self:
        return self


def _describe(*, mask_function: _Rule, **_: Any) -> _Description:
    mask = _Description(0, 0, 0, 0)
    mask.rule = mask_function
    return mask


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: _Description,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    masks = _current.get()
    rows, heads, length, _ = query.shape
    query = query.transpose(0, 1).flatten(1, 2)[None]
    fused = masks.fused and all(options.get(name) is None for name in _BEYOND_SDPA)
    outputs = []
    for view in masks.views(attention_mask.rule, query):
        parts = query[:, :, view.tokens], key[:, :, view.cells], value[:, :, view.cells]
        if fused:
            outputs.append(_fused(*parts, view.bias, options.get("scaling")))
        else:
            own = sys.modules[type(module).__module__].eager_attention_forward
            bias = None if view.bias is None else view.bias[None, None]
            outputs.append(own(module, *parts, bias, **options)[0][0])
    return torch.cat(outputs).view(rows, length, heads, -1), None


def _fused(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    bias: torch.Tensor | None,
    scale: float | None,
) -> torch.Tensor:
    # With a mask, the library would copy keys and values for each head that shares them.
    query = query[0].unflatten(0, (key.shape[1], -1))
    key, value = (state[0, :, None].expand(-1, query.shape[1], -1, -1) for state in (key, value))
    output = torch.nn.functional.scaled_dot_product_attention(query, key, value, bias, scale=scale)
    return output.flatten(0, 1).transpose(0, 1)


AttentionInterface.register(_NAME, _attend)
AttentionMaskInterface.register(_NAME, _describe)
