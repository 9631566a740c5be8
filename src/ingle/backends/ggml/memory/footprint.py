"""How much memory a model needs, on which device, for any plan."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Literal

from ingle.backends.ggml.runner import ContextLayout
from ingle.engine.runner import BLOCK_TOKENS
from ingle.types import Memory

CELL_PADDING = 256
KV_BYTES = {"f32": 4, "f16": 2, "bf16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}
_GPU_RESERVE_BYTES = 2**29  # for what the driver and its libraries allocate by themselves


@dataclass(frozen=True, slots=True)
class MemoryPlan:
    layout: ContextLayout
    gpu_layers: int = 0
    """The output counts as one more layer."""
    host_experts: int = 0
    """So many of the first layers keep their experts on the host."""
    projector: Literal["gpu", "host"] | None = None
    """Where it stays. With None, the first image claims memory for it."""
    split: tuple[int, ...] = ()
    """How many of `gpu_layers` each GPU has. Without it, one has all."""

    def resized(self, **layout: Any) -> "MemoryPlan":
        return replace(self, layout=replace(self.layout, **layout))


@dataclass(frozen=True, slots=True)
class Footprint:
    """All sizes are bytes."""

    layers: tuple[int, ...]
    """The weights that may go to a GPU. The output is last, and layers go from the last on."""
    host_weights: int = 0
    tied: int = 0
    """The part of the output that is the input embedding."""
    experts: tuple[int, ...] = ()
    """The part of each layer that is experts. A dense model has no entries."""
    projector: int = 0
    per_cell: int = 0
    per_window_cell: int = 0
    window: int = 0
    per_slot: int = 0
    """The recurrent state."""
    compute: int = 0
    compute_per_cell: int = 0
    compute_per_slot: int = 0
    compute_tokens: int = 0
    """The step that these three are for. A longer one needs up to that much more."""
    overhead: int = 0
    """The vocabulary and the logits."""
    gpu_shares_host_memory: bool = False
    gpu_copies_weights: bool = False
    """Even so. Metal reads them from the mapped file, but an integrated GPU does not."""
    cell_layers: tuple[int, ...] = ()
    window_layers: tuple[int, ...] = ()
    slot_layers: tuple[int, ...] = ()
    """The layers that hold each kind of state."""

    @property
    def weights(self) -> int:
        return self.host_weights + sum(self.layers) - self.tied

    def state(self, layout: ContextLayout) -> int:
        return sum(size for size, _ in self._states(layout))

    def checkpoint(self, layout: ContextLayout) -> int:
        """What the prefix cache keeps of one sequence, beside its blocks."""
        window = 0 if layout.in_order else min(self.window, layout.cells)
        return self.per_slot + window * self.per_window_cell

    def of(self, plan: MemoryPlan) -> Memory:
        compute = self._compute(plan.layout)
        whole = self.weights + self.state(plan.layout) + self.overhead
        whole += self.projector if plan.projector == "host" else 0
        if not plan.gpu_layers:
            return Memory(whole + compute)
        gpu = sum(self.on_each_gpu(plan))
        host = whole + self.tied - sum(self._moved(plan))
        host += compute if any(self._kept(plan)) else 0
        if self.gpu_shares_host_memory:
            host += gpu - (0 if self.gpu_copies_weights else self.tied)
        return Memory(host, gpu)

    def on_each_gpu(self, plan: MemoryPlan) -> list[int]:
        moved, sizes = self._moved(plan), [0] * (len(plan.split) or 1)
        for gpu, count in enumerate(plan.split or (plan.gpu_layers,)):
            if count:
                sizes[gpu] = self._beside_layers(plan, is_first=not any(sizes)) + sum(moved[:count])
                del moved[:count]
        return sizes

    def split(self, plan: MemoryPlan, gpus: Sequence[int]) -> MemoryPlan | None:
        """Fills GPUs of these sizes one after another. None if layers are left over."""
        moved, counts = self._moved(plan), [0] * len(gpus)
        for gpu, size in enumerate(gpus):
            room = size - self._beside_layers(plan, is_first=not any(counts))
            counts[gpu] = bisect_right(list(accumulate(moved)), room)
            del moved[: counts[gpu]]
        return None if moved else replace(plan, split=tuple(counts))

    def _states(self, layout: ContextLayout) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Each kind of state, with the layers that hold it."""
        cells, sequences = padded(layout.cells + BLOCK_TOKENS), layout.slots + 1
        windows = padded(self.window * sequences + layout.step_tokens)
        window_cells = cells if layout.in_order else min(cells, windows)
        yield cells * self.per_cell, self.cell_layers
        yield window_cells * self.per_window_cell, self.window_layers
        yield sequences * self.per_slot, self.slot_layers

    def _compute(self, layout: ContextLayout) -> int:
        by_slots = self.compute_per_slot * (layout.slots + 1)
        scale = max(1, layout.step_tokens // self.compute_tokens) if self.compute_tokens else 1
        return scale * (self.compute + self.compute_per_cell * layout.cells) + by_slots

    def _kept(self, plan: MemoryPlan) -> list[int]:
        """The weights that each layer leaves on the host."""
        first = len(self.layers) - plan.gpu_layers
        kept = [*self.layers[:first], *self.experts[first : plan.host_experts]]
        return kept + [0] * (len(self.layers) - len(kept))

    def _moved(self, plan: MemoryPlan) -> list[int]:
        """The weights and state of each layer on a GPU."""
        sizes = [size - kept for size, kept in zip(self.layers, self._kept(plan), strict=True)]
        layers = range(len(sizes) - 1)
        for size, named in self._states(plan.layout):
            holders = [layer for layer in named if layer in layers] or layers
            for layer in holders:
                sizes[layer] += size // len(holders)
        return sizes[len(sizes) - plan.gpu_layers :]

    def _beside_layers(self, plan: MemoryPlan, *, is_first: bool) -> int:
        size = self._compute(plan.layout)
        size += 0 if self.gpu_shares_host_memory else _GPU_RESERVE_BYTES
        if is_first:
            # For a prompt, ggml copies the host's weights to the first GPU as it needs them.
            size += max(self._kept(plan)) + (self.projector if plan.projector == "gpu" else 0)
        return size


def padded(cells: int) -> int:
    return -(-cells // CELL_PADDING) * CELL_PADDING
