"""Fills a step up to the size at which the CPU attends in tiles, where that saves time."""

from collections.abc import Sequence
from dataclasses import dataclass

from ingle.backends.ggml.model import Model
from ingle.engine.runner import Chunk

TILE_TOKENS = 64
# Both measured on x86. Attending to one cell, row by row, costs per layer and channel as much as
# this many weights do; in tiles it costs this share of that.
_WEIGHTS_PER_ATTENDED_CHANNEL = 24
_TILED_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class Padding:
    cell_cost: float
    """What a token spends on attending to one cell, if it spends 1 on the weights."""

    @classmethod
    def of(cls, model: Model) -> "Padding":
        lib, handle = model.library, model.handle
        channels = lib.llama_model_n_layer(handle) * lib.llama_model_n_embd(handle)
        return cls(_WEIGHTS_PER_ATTENDED_CHANNEL * channels / lib.llama_model_n_params(handle))

    def tokens(self, chunks: Sequence[Chunk]) -> int:
        """How many idle tokens make this step quicker: none, or those that complete a tile."""
        count = sum(len(chunk.tokens) for chunk in chunks)
        if not TILE_TOKENS * _TILED_SHARE < count < TILE_TOKENS:
            return 0
        by_rows = sum(len(chunk.tokens) * (1 + self.cell_cost * chunk.start) for chunk in chunks)
        # A tile attends to every cell that any of its tokens sees.
        cells = sum(chunk.start for chunk in chunks)
        tiled = TILE_TOKENS * (1 + _TILED_SHARE * self.cell_cost * cells)
        return TILE_TOKENS - count if tiled < by_rows else 0
