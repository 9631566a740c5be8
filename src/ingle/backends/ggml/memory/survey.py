"""Finds a model's footprint by letting llama.cpp plan contexts that it does not allocate.

Its C API gives their sizes only to the log. The builds are pinned, and tests hold them to it.
"""

import re
from dataclasses import replace

from ingle.backends.ggml.memory.footprint import Footprint, padded
from ingle.backends.ggml.model import EXPERT_TENSORS, GgmlModel
from ingle.backends.ggml.runner import ContextLayout, GgmlRunner
from ingle.engine.runner import BLOCK_TOKENS
from ingle.fileformats.gguf_header import GgufHeader

_MIB = 2**20
_ATTENTION = re.compile(r"size = +([\d.]+) MiB \( *(\d+) cells.* K \(")
_RECURRENT = re.compile(r"^(?=.*rs_seq).*? size = ([\d.]+) MiB", re.MULTILINE)
_COMPUTE = re.compile(r"compute buffer size = +([\d.]+) MiB")
_HOLDER = re.compile(r"layer (\d+): dev = ")
_LAYER = re.compile(r"blk\.(\d+)\.")
_FEW_CELLS, _MANY_CELLS = 1024, 65536
_BYTES_PER_TOKEN = 700  # measured: the vocabulary as llama.cpp and the worker hold it


def survey(outline: GgmlModel, header: GgufHeader, layout: ContextLayout) -> Footprint:
    # Recurrent state is really allocated by one build, so there is little of it.
    lone = replace(layout, slots=1)
    few = _log_of(outline, replace(lone, cells=_FEW_CELLS))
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
    per_slot = _total(_RECURRENT, many) // (lone.slots + 1)
    return replace(
        weigh(header, layers),
        per_cell=per_cell,
        per_window_cell=per_window_cell,
        window=outline.window,
        per_slot=per_slot,
        compute=max(0, compute - growth * _FEW_CELLS),
        compute_per_cell=growth,
        # A step works on one layer's recurrent states at a time: it reads a copy and writes one.
        compute_per_slot=2 * per_slot // max(1, len(holders["slot"])),
        compute_tokens=layout.step_tokens,
        cell_layers=tuple(holders["cell"]),
        window_layers=tuple(holders["window"]),
        slot_layers=tuple(holders["slot"]),
        overhead=header.vocabulary_size * (_BYTES_PER_TOKEN + 4 * layout.step_outputs),
    )


def weigh(header: GgufHeader, layer_count: int) -> Footprint:
    """The footprint of the weights alone."""
    layers, experts, host = [0] * (layer_count + 1), [0] * layer_count, 0
    for name, tensor in header.tensors.items():
        layer = _LAYER.match(name)
        if layer and int(layer[1]) >= layer_count:
            continue  # it predicts further tokens, and is not loaded
        if "token_embd" in name:
            host += tensor.size
        else:
            layers[int(layer[1]) if layer else -1] += tensor.size
            if layer and re.search(EXPERT_TENSORS, name):
                experts[int(layer[1])] += tensor.size
    embedding = header.tensors.get("token_embd.weight")
    tied = embedding.size if embedding and "output.weight" not in header.tensors else 0
    layers[-1] += tied
    return Footprint(tuple(layers), host, tied, tuple(experts) if any(experts) else ())


def _log_of(outline: GgmlModel, layout: ContextLayout) -> str:
    with outline.library.listening() as lines:
        GgmlRunner(outline, layout).close()
    return "\n".join(lines)


def _total(sizes: re.Pattern[str], log: str) -> int:
    return round(sum(map(float, sizes.findall(log))) * _MIB)
