"""Finds a model's footprint by letting llama.cpp plan contexts that it does not allocate.

Its C API gives their sizes only to the log. The builds are pinned, and tests hold them to it.
"""

import re
from dataclasses import replace

from ingle.backends.ggml.footprint import Footprint, padded
from ingle.backends.ggml.header import Header
from ingle.backends.ggml.model import EXPERT_TENSORS, Model
from ingle.backends.ggml.runner import GgmlRunner, Layout
from ingle.engine.runner import BLOCK_TOKENS

_MIB = 2**20
_ATTENTION = re.compile(r"size = +([\d.]+) MiB \( *(\d+) cells.* K \(")
_RECURRENT = re.compile(r"^(?=.*rs_seq).*? size = ([\d.]+) MiB", re.MULTILINE)
_SCANNED = re.compile(r"rs_seq.* S \(\w+\): ([\d.]+) MiB")
"""The recurrent state but for that of convolutions, whose snapshots are mere views."""
_ROLLS_BACK = " 1 rs_seq"
_COMPUTE = re.compile(r"compute buffer size = +([\d.]+) MiB")
_HOLDER = re.compile(r"layer (\d+): dev = ")
_LAYER = re.compile(r"blk\.(\d+)\.")
_FEW_CELLS, _MANY_CELLS = 1024, 65536
_BYTES_PER_TOKEN = 700  # measured: the vocabulary as llama.cpp and the worker hold it


def survey(outline: Model, header: Header, layout: Layout, *, cpu_moe: bool) -> Footprint:
    # Recurrent state is really allocated by one build, so there is little of it.
    lone = replace(layout, slots=1, rollback=0)
    few = _log_of(outline, replace(lone, cells=_FEW_CELLS, rollback=min(1, layout.rollback)))
    many = _log_of(outline, replace(lone, cells=_MANY_CELLS))
    per_cell = per_window_cell = 0
    holders: dict[str, list[int]] = {"cell": [], "window": [], "slot": []}
    listed: list[int] = []  # each kind of state lists its layers, and then gives its size
    for line in many.splitlines():
        if holder := _HOLDER.search(line):
            listed.append(int(holder[1]))
            continue
        if attention := _ATTENTION.search(line):
            size, cells = float(attention[1]) * _MIB, int(attention[2])
            if outline.window and cells < padded(_MANY_CELLS + BLOCK_TOKENS):
                per_window_cell += round(size / cells)
                holders["window"] += listed
            else:
                per_cell += round(size / padded(_MANY_CELLS + BLOCK_TOKENS))
                holders["cell"] += listed
            listed = []
        elif _RECURRENT.search(line):
            holders["slot"] += listed
            listed = []
    compute = _total(_COMPUTE, few)
    growth = max(0, _total(_COMPUTE, many) - compute) // (_MANY_CELLS - _FEW_CELLS)
    layers = outline.library.llama_model_n_layer(outline.handle)
    sequences = lone.slots + 1
    return replace(
        weigh(header, layers, cpu_moe=cpu_moe),
        per_cell=per_cell,
        per_window_cell=per_window_cell,
        window=outline.window,
        per_slot=_total(_RECURRENT, many) // sequences,
        rolls_back=_ROLLS_BACK in few,
        compute=max(0, compute - growth * _FEW_CELLS),
        compute_per_cell=growth,
        compute_per_state=_total(_SCANNED, many) // sequences // max(1, len(holders["slot"])),
        cell_layers=tuple(holders["cell"]),
        window_layers=tuple(holders["window"]),
        slot_layers=tuple(holders["slot"]),
        overhead=header.vocabulary_size * (_BYTES_PER_TOKEN + 4 * layout.step_outputs),
    )


def weigh(header: Header, layer_count: int, *, cpu_moe: bool) -> Footprint:
    """The footprint of the weights alone."""
    layers, host = [0] * (layer_count + 1), 0
    for name, tensor in header.tensors.items():
        layer = _LAYER.match(name)
        if layer and int(layer[1]) >= layer_count:
            continue  # it predicts further tokens, and is not loaded
        if "token_embd" in name or (cpu_moe and re.search(EXPERT_TENSORS, name)):
            host += tensor.size
        else:
            layers[int(layer[1]) if layer else -1] += tensor.size
    embedding = header.tensors.get("token_embd.weight")
    tied = embedding.size if embedding and "output.weight" not in header.tensors else 0
    layers[-1] += tied
    return Footprint(tuple(layers), host, tied)


def _log_of(outline: Model, layout: Layout) -> str:
    with outline.library.listening() as lines:
        GgmlRunner(outline, layout).close()
    return "\n".join(lines)


def _total(sizes: re.Pattern[str], log: str) -> int:
    return round(sum(map(float, sizes.findall(log))) * _MIB)
