from dataclasses import replace

import pytest

from ingle.pool.nodes import this_machine
from ingle.pool.reports import Running
from ingle.server.routes.exo.topology import _layers
from ingle.types import Memory, ModelInfo, Placement, Share


@pytest.mark.parametrize(
    ("placement", "expected"),
    [
        (Placement("ggml", layers=5), [("a", 0, 3)]),
        (Placement("mlx", layers=4), [("a", 0, 3)]),
        (
            Placement("ggml", layers=5, shares=(Share("a", 0, 1, 9), Share("b", 1, 4, 9))),
            [("a", 0, 0), ("b", 1, 3)],
        ),
        (
            Placement("ggml", layers=5, shares=(Share("a", 0, 0, 9), Share("b", 0, 4, 9))),
            [("b", 0, 3)],
        ),
    ],
)
def test_each_of_four_layers_is_on_one_node(placement, expected):
    running = Running("model", ModelInfo(8, "", (), placement), 0, Memory(), None, 0)
    parts = list(_layers([replace(this_machine(None), id="a", models=(running,))]))
    assert [(node, part["start_layer"], part["end_layer"]) for node, part in parts] == expected
    assert {(part["n_layers"], part["leader"]) for _, part in parts} == {(4, "a")}
