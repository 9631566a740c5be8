"""One sequence's state in mlx-lm's caches: what kinds it has, and how each is cut and joined."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, TypeAlias

import mlx.core as mx
from mlx.utils import tree_flatten, tree_map
from mlx_lm.models.cache import ArraysCache, CacheList, KVCache, RotatingKVCache, make_prompt_cache

Caches: TypeAlias = list[Any]
"""What a model takes as its `cache`: about one for each layer."""

_TOKENS = 2  # the axis of keys and values


class Anatomy:
    """Full attention is saved in blocks. Windows and recurrent state go into checkpoints."""

    def __init__(self, model: Any) -> None:
        self._model = model
        sample = self.empty()
        # MLX is lazy, so this gives every shape without reading a weight.
        self.vocabulary_size: int = model(mx.array([[0]]), cache=sample).shape[-1]
        parts = list(_parts(sample))
        self._in_blocks = [type(part) is KVCache and part.offset == 1 for part in parts]
        self._outline = tree_map(lambda _: None, [part.state for part in self._rest(sample)])

        self.needs_checkpoints = not all(self._in_blocks)
        self.rolls_back = all(type(part) is KVCache or _is_window(part) for part in parts)
        self.restores = all(type(p) in (KVCache, ArraysCache) or _is_window(p) for p in parts)
        self.batches = self.restores and not any(part.empty() for part in parts)
        self.bytes_per_token = self.bytes_per_sequence = 0
        for part in parts:
            if getattr(part, "keys", None) is None:
                self.bytes_per_sequence += part.nbytes
            elif _is_window(part):
                self.bytes_per_sequence += part.max_size * part.nbytes // part.keys.shape[_TOKENS]
            else:
                self.bytes_per_token += part.nbytes // part.keys.shape[_TOKENS]

    def empty(self) -> Caches:
        return list(make_prompt_cache(self._model))

    def can_rewind(self, caches: Caches, tokens: int) -> bool:
        if not tokens:
            return True
        return self.rolls_back and all(
            _held(window) - tokens >= min(window.offset - tokens, window.max_size)
            for window in filter(_is_window, _parts(caches))
        )

    def rewind(self, caches: Caches, tokens: int) -> None:
        """Only after `can_rewind`."""
        for part in _parts(caches) if tokens else ():
            if _is_window(part):
                _rewind_window(part, tokens)
            else:
                part.trim(tokens)

    def copy(self, caches: Caches, tokens_back: int) -> Caches:
        """If the caches cannot rewind so far, the copy is of no use without a checkpoint."""
        copy = deepcopy(caches)  # arrays are shared until they are written to
        if self.can_rewind(copy, tokens_back):
            self.rewind(copy, tokens_back)
        else:
            for part in self._blocks(copy):
                part.trim(tokens_back)
        for part in self._blocks(copy):
            part.keys, part.values = part.keys_and_values()
        return copy

    def block(self, caches: Caches, start: int, end: int) -> list[mx.array]:
        pairs = ((part.keys, part.values) for part in self._blocks(caches))
        return [array[:, :, start:end] for pair in pairs for array in pair]

    def append(self, caches: Caches, blocks: Sequence[Sequence[mx.array]]) -> None:
        joined = (mx.concatenate(list(arrays), _TOKENS) for arrays in zip(*blocks, strict=True))
        for part in self._blocks(caches):
            part.update_and_fetch(next(joined), next(joined))

    def checkpoint(self, caches: Caches) -> list[Any]:
        parts = deepcopy(self._rest(caches))
        for window in filter(_is_window, parts):
            _rewind_window(window, 0)
        return [value for _, value in tree_flatten([part.state for part in parts])]

    def resume(self, caches: Caches, checkpoint: Sequence[Any]) -> None:
        values = iter(checkpoint)
        states = tree_map(lambda _: next(values), self._outline)
        for part, state in zip(self._rest(caches), states, strict=True):
            part.state = state

    def _blocks(self, caches: Caches) -> list[Any]:
        return [part for part, is_in in zip(_parts(caches), self._in_blocks, strict=True) if is_in]

    def _rest(self, caches: Caches) -> list[Any]:
        pairs = zip(_parts(caches), self._in_blocks, strict=True)
        return [part for part, is_in in pairs if not is_in]


def evaluate(caches: Caches, *others: mx.array) -> None:
    mx.eval(*others, [cache.state for cache in caches])


def _parts(caches: Sequence[Any]) -> Iterator[Any]:
    for cache in caches:
        if isinstance(cache, CacheList):
            yield from _parts(cache.caches)
        else:
            yield cache


def _is_window(part: Any) -> bool:
    return type(part) is RotatingKVCache and not part.keep


def _held(window: Any) -> int:
    """More than the window's size after a step of several tokens."""
    return int(min(window.offset, window.keys.shape[_TOKENS])) if window.offset else 0


def _rewind_window(window: Any, tokens: int) -> None:
    """mlx-lm's own `trim` is right only until the ring has wrapped. This unrolls it."""
    if not window.offset:
        return
    end = _held(window) - tokens
    start = max(0, end - window.max_size)
    window.keys = window._temporal_order(window.keys)[:, :, start:end]
    window.values = window._temporal_order(window.values)[:, :, start:end]
    window.offset -= tokens
    window._idx = end - start
