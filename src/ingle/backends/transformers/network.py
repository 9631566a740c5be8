"""One call of a model's `forward`, in the scheduler's terms."""

import inspect
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import accumulate
from typing import Any, cast

import numpy as np
import torch

from ingle.backends.transformers.adapters import LoraAdapter
from ingle.backends.transformers.images import ImageTokens
from ingle.engine.media import Span
from ingle.engine.runner import Adapter, Chunk, Logits
from ingle.errors import EngineError

_CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")


class TorchNetwork:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.device = model.device
        self._head = model.get_output_embeddings()
        self._takes = inspect.signature(model.forward).parameters
        self.gives_positions = "position_ids" in self._takes
        self._cache_name = next((name for name in _CACHE_NAMES if name in self._takes), None)
        self._adapters: dict[int, LoraAdapter | None] = {}
        self._spans: dict[int, Sequence[Span]] = {}

    def bind(self, slot: int, adapter: Adapter | None = None, spans: Sequence[Span] = ()) -> None:
        self._adapters[slot], self._spans[slot] = cast(LoraAdapter | None, adapter), spans

    @torch.inference_mode()
    def compute(
        self, chunks: Sequence[Chunk], cache: Any = None, *, stacked: bool = False
    ) -> tuple[list[Logits], Any]:
        """Each chunk's logits, and the cache that the model gave back.

        The chunks go through the model together: end to end in one row, or `stacked` in many.
        """
        adapter = self._adapters.get(chunks[0].slot)
        inputs = {"use_cache": True, **self._inputs(chunks, stacked, adapter)}
        if self._cache_name:
            inputs[self._cache_name] = cache
        # Even a chunk that wants no logits gets one row, which shows whether its state is sound.
        counts = [max(chunk.outputs, 1) for chunk in chunks]
        ends = accumulate(len(chunk.tokens) for chunk in chunks)
        wanted = [row for end, n in zip(ends, counts, strict=True) for row in range(end - n, end)]
        with ExitStack() as hooks:
            # With `logits_to_keep`, some models also drop tokens within, which masks cannot follow.
            if self._head is not None and len(wanted) <= wanted[-1]:
                narrow = self._head.register_forward_pre_hook(lambda _, x: x[0][:, wanted])
                hooks.enter_context(narrow)
            if adapter:
                hooks.enter_context(adapter.applied())
            output = self.model(**inputs)
        rows = output.logits.flatten(0, 1)
        rows = (rows if len(rows) == len(wanted) else rows[wanted]).float().cpu()
        if rows.isnan().any():
            raise EngineError("The model computed NaN. Its weights or its adapter are damaged.")
        parts = zip(chunks, rows.split(counts), strict=True)
        logits = [part[: chunk.outputs].numpy() for chunk, part in parts]
        return logits, next((output[name] for name in _CACHE_NAMES if name in output), None)

    def _inputs(
        self, chunks: Sequence[Chunk], stacked: bool, adapter: LoraAdapter | None
    ) -> dict[str, Any]:
        first = chunks[0]
        inputs: dict[str, Any] = {}
        if first.media:
            image = cast(ImageTokens, first.media)
            inputs |= image.inputs(first.start, encoded=not (adapter and adapter.changes_vision))
            positions = image.positions.to(self.device) + self._position(first)
        else:
            shape = (len(chunks) if stacked else 1, -1)
            tokens = [token for chunk in chunks for token in chunk.tokens]
            inputs["input_ids"] = self.integers(tokens).view(shape)
            places: list[int] = []
            for chunk in chunks:
                start = self._position(chunk)
                places += range(start, start + len(chunk.tokens))
            positions = self.integers(places).view(shape)
        if self.gives_positions:
            inputs["position_ids"] = positions
        return inputs

    def _position(self, chunk: Chunk) -> int:
        """Under M-RoPE an image takes fewer positions than cells."""
        spans = self._spans.get(chunk.slot, ())
        before = (cast(ImageTokens, span.media) for span in spans if span.end <= chunk.start)
        return chunk.start - sum(image.cells - image.advance for image in before)

    def integers(self, values: Sequence[int] | np.ndarray) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.device)
