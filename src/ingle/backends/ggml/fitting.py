"""Claims memory for a model, and sizes its context and its share of the GPU to what it gets."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from ingle.backends.contract import NoRoom, Room
from ingle.backends.ggml.footprint import Footprint, Plan
from ingle.machine import size_text
from ingle.settings import ModelOptions
from ingle.types import Memory

_CELL_STEP = 1024
_CELLS_AND_SLOTS = ((4096, 4), (3072, 3), (2048, 2), (1024, 1))
"""Other models make way, and layers leave the GPU, before a model goes a step down."""
_KEPT_SLOTS = 8
_KV_BITS = {"f32": 32, "f16": 16, "bf16": 16, "q8_0": 8.5, "q4_0": 4.5}
_SMALL_WEIGHT_BITS = 5  # of a 4-bit file, some of whose tensors are wider


def fit(
    wanted: Plan, footprint: Footprint, options: ModelOptions, room: Room, gpu_free: int | None
) -> Plan:
    """Raises the refusal of the smallest plan that the options allow."""
    *plans, smallest = least_plans(wanted, footprint, options)

    def claim(least: Plan) -> Plan:
        best = replace(wanted, gpu_layers=least.gpu_layers)
        granted = room.claim(footprint.of(least), footprint.of(best), gpu_free)
        return grow(least, best, footprint, granted)

    most: Memory | None = None
    for plan in plans:
        try:
            if most is None or most.covers(footprint.of(plan)):
                return claim(plan)
        except NoRoom as refusal:
            most = refusal.most
    return claim(smallest)


def least_plans(wanted: Plan, footprint: Footprint, options: ModelOptions) -> Iterator[Plan]:
    """From the best to the smallest."""
    is_free = options.gpu_layers is None
    for cells, slots in _CELLS_AND_SLOTS:
        layout = replace(wanted.layout, cells=options.context or min(cells, wanted.layout.cells))
        if footprint.per_slot:
            layout = replace(layout, slots=min(slots, layout.slots), rollback=0)
        for layers in range(wanted.gpu_layers, -1, -1) if is_free else [wanted.gpu_layers]:
            yield Plan(layout, layers)


def grow(least: Plan, best: Plan, footprint: Footprint, granted: Memory) -> Plan:
    """Sequences get half of what is spare, then the context, then sequences again."""
    spare = granted - footprint.of(least)
    half = granted - Memory(spare.host // 2, spare.gpu // 2)
    plan = fit_slots(_with_cells(best, least.layout.cells), footprint, half)
    cells = most_cells(_with_cells(plan, best.layout.cells), footprint, granted)
    return fit_slots(_with_cells(best, max(cells, least.layout.cells)), footprint, granted)


def fit_slots(plan: Plan, footprint: Footprint, memory: Memory) -> Plan:
    """Give up some sequences, then drafts, then more sequences, until their state fits."""
    while footprint.per_slot and not memory.covers(footprint.of(plan)):
        layout = plan.layout
        if layout.rollback and layout.slots <= _KEPT_SLOTS:
            plan = replace(plan, layout=replace(layout, rollback=layout.rollback // 2))
        elif layout.slots > 1:
            plan = replace(plan, layout=replace(layout, slots=layout.slots - 1))
        else:
            break
    return plan


def most_cells(plan: Plan, footprint: Footprint, memory: Memory) -> int:
    """The plan's own, or a round number below, or 0."""

    def is_too_large(cells: int) -> bool:
        return not memory.covers(footprint.of(_with_cells(plan, cells)))

    if not is_too_large(plan.layout.cells):
        return plan.layout.cells
    sizes = range(_CELL_STEP, plan.layout.cells, _CELL_STEP)
    return bisect_right(sizes, False, key=is_too_large) * _CELL_STEP


def advice(
    wanted: Plan, footprint: Footprint, options: ModelOptions, most: Memory, parameters: int
) -> str:
    """The sizes of a model that was refused, and the changes with which it would fit."""
    *_, plan = least_plans(wanted, footprint, options)
    layout, ways = plan.layout, []
    if cells := most_cells(plan, footprint, most):
        ways.append(f"--context {cells}")
    for kv_type in ("q8_0", "q4_0") if layout.flash_attention else ():
        share = _KV_BITS[kv_type] / _KV_BITS[layout.kv_type]
        narrow = replace(
            footprint,
            per_cell=int(footprint.per_cell * share),
            per_window_cell=int(footprint.per_window_cell * share),
        )
        if most.covers(narrow.of(plan)):
            ways.append(f"--kv-type {kv_type}")
            break
    for layers in range(plan.gpu_layers - 1, -1, -1):
        if most.covers(footprint.of(Plan(layout, layers))):
            ways.append(f"--gpu-layers {layers}")
            break
    share = parameters * _SMALL_WEIGHT_BITS / 8 / footprint.weights
    light = replace(
        footprint,
        layers=tuple(int(size * share) for size in footprint.layers),
        host_weights=int(footprint.host_weights * share),
        tied=int(footprint.tied * share),
    )
    cells = most_cells(plan, light, most)
    if cells == layout.cells or (cells and not ways):
        context = f" and --context {cells}" if cells < layout.cells else ""
        ways.append(f"4-bit weights (--quantize 4bit, or a Q4 file){context}")
    sizes = (
        f"Its weights take {size_text(footprint.weights)}, and a context of {layout.cells} tokens "
        f"{size_text(footprint.state(layout))}."
    )
    way_out = f"It would fit with {', or '.join(ways)}." if ways else "Choose a smaller model."
    return f"{sizes} {way_out}"


def _with_cells(plan: Plan, cells: int) -> Plan:
    return replace(plan, layout=replace(plan.layout, cells=cells))
