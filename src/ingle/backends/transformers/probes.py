"""Finds the fastest way to run a model that gives the logits of the library's own plain pass."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import torch

from ingle.backends.transformers.network import TorchNetwork
from ingle.backends.transformers.opaque import OpaqueRunner
from ingle.backends.transformers.runner import CellRunner
from ingle.engine.runner import Chunk, Limits, Logits
from ingle.errors import LoadError

log = logging.getLogger(__name__)

Way: TypeAlias = Callable[[TorchNetwork, Limits], CellRunner | OpaqueRunner]

_NO_REUSE = "runs one sequence at a time, without the prefix cache and drafts"
_WAYS: tuple[tuple[Way, str], ...] = (
    (partial(CellRunner, batches=True), ""),
    (partial(CellRunner, batches=False), "runs one sequence at a time"),
    (partial(OpaqueRunner, feed="chunk"), _NO_REUSE),
    (partial(OpaqueRunner, feed="token"), f"{_NO_REUSE}, and long prompts token by token"),
    (partial(OpaqueRunner, feed="all"), "computes its whole sequence again for each token"),
)
_SMALL = Limits(cells=32, slots=2, step_tokens=32, step_outputs=32, rollback=0)
_TEXTS = ([101, 102, 103, 104, 105, 106], [120, 119, 118, 117])
# Prompts, then a prompt's rest beside a stream, then two streams: (start, end) for each text.
_STEPS = (((0, 3), (0, 2)), ((3, 5), (2, 3)), ((5, 6), (3, 4)))
# Errors, as shares of the logits' spread.
_EXACT, _ROUNDED, _WRONG = 2e-3, 0.05, 0.25


def find_way(network: TorchNetwork, name: str) -> tuple[Way, tuple[int, int]]:
    """Also gives the bytes of state for a cell and for a slot."""
    expected = _plain_logits(network)
    tolerance = _tolerance(network, expected)
    fault = ""
    for way, drawback in _WAYS:
        try:
            runner = way(network, _SMALL)
            if not _error(runner, expected) <= tolerance:
                raise ValueError("its logits would differ from those of a plain pass")
            footprint = runner.footprint
        except Exception as error:  # a model may object in any way
            log.debug("%s does not run as %s.", name, way, exc_info=True)
            fault = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
            continue
        if drawback:
            log.warning("%s %s. A faster way failed: %s.", name, drawback, fault)
        return way, footprint
    raise LoadError(
        f"{name} is a {network.model.config.model_type} model, which cannot write text token by "
        f"token ({fault}). Choose a chat or completion model."
    )


def _plain_logits(network: TorchNetwork) -> Logits:
    def logits() -> Logits:
        chunks = (Chunk(0, 0, text, len(text) - 1) for text in _TEXTS)
        return np.concatenate([network.compute([one])[0][0] for one in chunks])

    numbered, could = logits(), network.gives_positions
    network.gives_positions = False
    plain = logits()
    # A few models do not count from 0, and are left to count for themselves.
    network.gives_positions = could and np.allclose(numbered, plain, atol=1e-3)
    return plain


def _tolerance(network: TorchNetwork, expected: Logits) -> float:
    """With few bits, even the library's own way of generating strays from the plain pass."""
    if network.model.dtype == torch.float32 and not getattr(network.model, "is_quantized", False):
        return _EXACT
    try:
        noise = _error(OpaqueRunner(network, _SMALL, feed="token"), expected)
    except Exception:
        return _ROUNDED
    return min(max(_ROUNDED, 3 * noise), _WRONG)


def _error(runner: CellRunner | OpaqueRunner, expected: Logits) -> float:
    rows: tuple[list[Logits], ...] = ([], [])
    for step in _STEPS:
        chunks = [
            Chunk(slot, start, _TEXTS[slot][start:end], end - max(start, 1))
            for slot, (start, end) in enumerate(step)
        ]
        for own, logits in zip(rows, runner.forward(chunks), strict=True):
            own.append(logits)
    runner.drop(0)
    runner.drop(1)
    # Some models bar tokens with the lowest number that there is.
    usable = (expected > -1e4).all(axis=0)
    actual, expected = np.concatenate([*rows[0], *rows[1]])[:, usable], expected[:, usable]
    return float(np.mean((actual - expected).std(axis=1) / expected.std(axis=1)))
