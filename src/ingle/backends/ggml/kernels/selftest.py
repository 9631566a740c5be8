"""Compares each kernel with ggml's own, in case this build of ggml means something else by it."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.kernels.graph import TYPES, Graph
from ingle.backends.ggml.kernels.hook import Hook
from ingle.kernels import Unavailable

_TOLERANCE = 0.03  # both round their inputs to 8 bits, in different ways
_MEMORY = 1 << 20  # for the tensors of one operation's cases
_STATE_WIDTH = 1 << 14

Cases = Iterator[tuple[str, int]]


def run(hook: Hook) -> None:
    """Raises Unavailable if any differs. Leaves the hook off."""
    for operation in hook.operations:
        with closing(Graph(_MEMORY)) as graph:
            for case, op in _CASES[operation](graph):
                expected = graph.compute(op)
                hook.enable(True)
                is_taken, result = hook.accepts(op), graph.compute(op)
                hook.enable(False)
                error = np.linalg.norm(result - expected) / np.linalg.norm(expected)
                if not (is_taken and error < _TOLERANCE):
                    raise Unavailable(f"{operation} on {case} failed its self-test")


def _noise(*shape: int) -> NDArray[np.float64]:
    return np.sin(np.arange(np.prod(shape)) ** 2 + sum(shape)).reshape(shape)


def _attention(graph: Graph) -> Cases:
    tokens, cells = 3, 160
    mask = np.where(np.tri(tokens, cells, 140), 0, -np.inf)
    for kind, softcap in (("F16", 0), ("Q8_0", 2)):
        q = graph.tensor(_noise(4, tokens, 32))
        k, v = graph.tensor(_noise(2, cells, 32), kind), graph.tensor(_noise(2, cells, 64), kind)
        op = graph.op("flash_attn_ext", q, k, v, graph.tensor(mask, "F16"), 0.5, 0, softcap)
        library().ggml_flash_attn_ext_add_sinks(op, graph.tensor(5 * _noise(4)))
        yield kind, op


def _matmul(graph: Graph) -> Cases:
    inputs = [graph.tensor(_noise(tokens, 256)) for tokens in (1, 5)]
    for kind in TYPES.keys() - {"I32"}:
        weights = graph.tensor(_noise(9, 256), kind)
        yield from ((kind, graph.op("mul_mat", weights, each)) for each in inputs)


def _expert_matmul(graph: Graph) -> Cases:
    weights, inputs = graph.tensor(_noise(3, 8, 32), "Q8_0"), graph.tensor(_noise(2, 1, 32))
    chosen = graph.tensor(np.array([[2, 0], [1, 2]]), "I32")
    yield "Q8_0", graph.op("mul_mat_id", weights, inputs, chosen)


def _delta_net(graph: Graph) -> Cases:
    q, k = _noise(2, 2, 3, 2, 16) / 4
    gate, beta = abs(_noise(2, 2, 3, 4, 1))
    inputs = q, k, _noise(2, 3, 4, 16), -gate, beta, _noise(2, 4, 16, 16)
    yield "F32", graph.op("gated_delta_net", *map(graph.tensor, inputs), 3)


def _copy(graph: Graph) -> Cases:
    states = _noise(2, _STATE_WIDTH)
    yield "F32", graph.op("cpy", graph.tensor(states), graph.tensor(0 * states))


def _get_rows(graph: Graph) -> Cases:
    states, chosen = graph.tensor(_noise(2, _STATE_WIDTH)), graph.tensor(np.array([1, 0]), "I32")
    yield "F32", graph.op("get_rows", states, chosen)


_CASES: dict[str, Callable[[Graph], Cases]] = {
    "FLASH_ATTN_EXT": _attention,
    "MUL_MAT": _matmul,
    "MUL_MAT_ID": _expert_matmul,
    "GATED_DELTA_NET": _delta_net,
    "CPY": _copy,
    "GET_ROWS": _get_rows,
}
