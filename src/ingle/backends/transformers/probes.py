"""Finds the fastest way to run a model that gives the logits of the library's own plain pass."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import torch

from ingle.backends.transformers.network import Network, Pass
from ingle.backends.transformers.opaque import OpaqueRunner
from ingle.backends.transformers.runner import CellRunner
from ingle.engine.runner import Chunk, Limits, Logits
from ingle.errors import LoadError

log = logging.getLogger(__name__)

Way: TypeAlias = Callable[[Network, Limits], CellRunner | OpaqueRunner]

_NO_REUSE = "runs one sequence at a time, without the prefix cache and drafts"
_WAYS: tuple[tuple[Way, str], ...] = (
    (partial(CellRunner, batches=True), ""),
    (partial(CellRunner, batches=False), "runs one sequence at a time"),
    (partial(OpaqueRunner, token_by_token=False), _NO_REUSE),
    (partial(OpaqueRunner, token_by_token=True), f"{_NO_REUSE}, and long prompts token by token"),
)
_SMALL = Limits(cells=32, slots=2, step_tokens=32, step_outputs=32, rollback=0)
_TEXTS = ([101, 102, 103, 104, 105, 106], [120, 119, 118, 117])
# Prompts, then a prompt's rest beside a stream, then two streams: (start, end) for each text.
_STEPS = (((0, 3), (0, 2)), ((3, 5), (2, 3)), ((5, 6), (3, 4)))
_EXACT, _ROUNDED = 2e-3, 0.15  # the error, as a share of the logits' spread


def find_way(network: Network, name: str) -> tuple[Way, tuple[int, int]]:
    """Also gives the bytes of state for a cell and for a slot."""
    model = network.model
    exact = model.dtype == torch.float32 and not getattr(model, "is_quantized", False)
    expected = [network.compute(Pass([Chunk(0, 0, t, len(t))], None))[0][0] for t in _TEXTS]
    fault = ""
    for way, drawback in _WAYS:
        try:
            runner = way(network, _SMALL)
            _compare(runner, np.concatenate(expected), _EXACT if exact else _ROUNDED)
            footprint = runner.footprint
        except Exception as error:  # a model may object in any way
            log.debug("%s does not run as %s.", name, way, exc_info=True)
            fault = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
            continue
        if drawback:
            log.warning("%s %s (%s).", name, drawback, fault)
        return way, footprint
    raise LoadError(
        f"{name} is a {model.config.model_type} model, which cannot go on from its own cache "
        f"({fault}). Choose a chat or completion model."
    )


def _compare(runner: CellRunner | OpaqueRunner, expected: Logits, tolerance: float) -> None:
    rows: tuple[list[Logits], ...] = ([], [])
    for step in _STEPS:
        chunks = [
            Chunk(slot, start, _TEXTS[slot][start:end], end - start)
            for slot, (start, end) in enumerate(step)
        ]
        for own, logits in zip(rows, runner.forward(chunks), strict=True):
            own.append(logits)
    runner.drop(0)
    runner.drop(1)
    # Some models bar tokens with the lowest number that there is.
    usable = (expected > -1e4).all(axis=0)
    actual, expected = np.concatenate([*rows[0], *rows[1]])[:, usable], expected[:, usable]
    if not np.mean((actual - expected).std(axis=1) / expected.std(axis=1)) <= tolerance:
        raise ValueError("its logits differ from those of a plain pass")
