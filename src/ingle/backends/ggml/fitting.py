"""Sizes a context to the memory that is free."""

from bisect import bisect_right
from dataclasses import dataclass, replace

from ingle.backends.ggml.runner import Layout
from ingle.engine.runner import BLOCK_TOKENS

SMALLEST_CONTEXT = 1024
_KEPT_SLOTS = 8
_GPU_RESERVE_BYTES = 2**30  # for the driver and the compute buffers


@dataclass(frozen=True, slots=True)
class Footprint:
    """The bytes of a model's state, as measured on that model."""

    per_cell: int
    per_window_cell: int = 0
    window: int = 0
    per_slot: int = 0
    """The recurrent state. It is held once more for each token of rollback."""

    def of_slots(self, layout: Layout) -> int:
        return self.per_slot * (layout.slots + 1) * (layout.rollback + 1)

    def of(self, layout: Layout) -> int:
        cells = layout.cells + BLOCK_TOKENS
        windows = self.window * (layout.slots + 1) + layout.step_tokens
        window_cells = cells if layout.row_by_row else min(cells, windows)
        mask = 4 * layout.step_tokens
        state = cells * (self.per_cell + mask) + window_cells * self.per_window_cell
        return state + self.of_slots(layout)


def fit_slots(layout: Layout, footprint: Footprint, budget: int) -> Layout:
    """Give up some sequences, then drafts, then more sequences, until their state fits."""
    while footprint.of_slots(layout) > budget and (layout.slots > 1 or layout.rollback):
        if layout.slots > _KEPT_SLOTS or not layout.rollback:
            layout = replace(layout, slots=layout.slots - 1)
        else:
            layout = replace(layout, rollback=layout.rollback // 2)
    return layout


def fit_cells(layout: Layout, footprint: Footprint, budget: int) -> Layout:
    if footprint.of(layout) <= budget or layout.cells <= SMALLEST_CONTEXT:
        return layout
    sizes = range(SMALLEST_CONTEXT, layout.cells, SMALLEST_CONTEXT)
    fitting = bisect_right(sizes, budget, key=lambda n: footprint.of(replace(layout, cells=n)))
    return replace(layout, cells=sizes[max(0, fitting - 1)])


def fit_gpu_layers(layers: int, weight_bytes: int, gpu_free: int) -> int:
    """The output counts as one more layer. A fifth of the memory is left for the context."""
    room = 0.8 * (gpu_free - _GPU_RESERVE_BYTES)
    return max(0, min(layers + 1, int(room / weight_bytes * (layers + 1))))


def state_budget(host_free: int, gpu_free: int, gpu_share: float) -> int:
    """How large the state may be, when `gpu_share` of it lies on the GPU."""
    budgets = []
    if gpu_share < 1:
        budgets.append(host_free / (1 - gpu_share))
    if gpu_share > 0:
        budgets.append((gpu_free - _GPU_RESERVE_BYTES) / gpu_share)
    return max(0, int(min(budgets)))
