"""How much memory a model needs, on which device, for any layout."""

from dataclasses import dataclass

from ingle.backends.ggml.runner import Layout
from ingle.engine.runner import BLOCK_TOKENS
from ingle.types import Memory

CELL_PADDING = 256
_GPU_RESERVE_BYTES = 2**29  # for what the driver and its libraries allocate by themselves


@dataclass(frozen=True, slots=True)
class Plan:
    layout: Layout
    gpu_layers: int = 0
    """The output counts as one more layer."""


@dataclass(frozen=True, slots=True)
class Footprint:
    """All sizes are bytes."""

    layers: tuple[int, ...]
    """The weights that may go to a GPU. The output is last, and layers go from the last on."""
    host_weights: int = 0
    tied: int = 0
    """The part of the output that is the input embedding. Only a GPU needs a copy of it."""
    per_cell: int = 0
    per_window_cell: int = 0
    window: int = 0
    per_slot: int = 0
    """The recurrent state."""
    rolls_back: bool = True
    """Whether that is held once more for each token of rollback. Some architectures have none."""
    compute: int = 0
    compute_per_cell: int = 0
    compute_per_state: int = 0
    """A step works on one layer's recurrent states at a time, in copies."""
    overhead: int = 0
    """The vocabulary and the logits."""
    gpu_shares_host_memory: bool = False
    cell_layers: tuple[int, ...] = ()
    window_layers: tuple[int, ...] = ()
    slot_layers: tuple[int, ...] = ()
    """The layers that hold each kind of state."""

    @property
    def weights(self) -> int:
        return self.host_weights + sum(self.layers) - self.tied

    def state(self, layout: Layout) -> int:
        cells = padded(layout.cells + BLOCK_TOKENS)
        windows = padded(self.window * (layout.slots + 1) + layout.step_tokens)
        window_cells = cells if layout.in_order else min(cells, windows)
        recurrent = self.per_slot * self._states(layout)
        return cells * self.per_cell + window_cells * self.per_window_cell + recurrent

    def of(self, plan: Plan) -> Memory:
        state = self.state(plan.layout)
        compute = self.compute + self.compute_per_cell * plan.layout.cells
        # Each sequence's state is read once, and written once with all its snapshots.
        compute += self.compute_per_state * (plan.layout.slots + 1 + self._states(plan.layout))
        if not plan.gpu_layers:
            return Memory(self.weights + state + compute + self.overhead)
        kept, moved = self.layers[: -plan.gpu_layers], self.layers[-plan.gpu_layers :]
        host_state = state * len(kept) // max(1, len(self.layers) - 1)
        gpu = sum(moved) + state - host_state + compute
        host = self.host_weights + sum(kept) + host_state + (compute if kept else 0) + self.overhead
        if self.gpu_shares_host_memory:
            return Memory(host + gpu, gpu)
        return Memory(host, gpu + _GPU_RESERVE_BYTES)

    def _states(self, layout: Layout) -> int:
        return (layout.slots + 1) * (layout.rollback + 1 if self.rolls_back else 1)


def padded(cells: int) -> int:
    return -(-cells // CELL_PADDING) * CELL_PADDING
