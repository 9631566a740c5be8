"""Asks a model, with a few tokens, what no metadata tells. Each probe leaves the runner empty."""

from itertools import pairwise

import numpy as np

from ingle.backends.ggml.runner import GgmlRunner
from ingle.engine.runner import Chunk, Logits

STEP_TOKENS = 70
"""The longest step that a probe takes."""
_TOKENS = tuple(range(100, 100 + STEP_TOKENS))
_CUTS = 0, 49, 63, 66, 68, 69, STEP_TOKENS  # ggml changes kernels at 2, 4, 8 and 64 tokens


def _logits(runner: GgmlRunner, start: int, end: int, outputs: int = 1) -> Logits:
    return runner.forward([Chunk(0, start, _TOKENS[start:end], outputs)])[0].copy()


def restores_faithfully(runner: GgmlRunner) -> bool:
    """Whether a block and a checkpoint bring back the state that they were taken from."""
    try:
        _logits(runner, 0, 4)
        if not runner.ends_with_partial_state(0):
            return False
        block, checkpoint = runner.save(0, 0, 4), runner.save_checkpoint(0)
        expected = _logits(runner, 4, 5)
        runner.drop(0)
        restored = runner.restore(0, block, 0, 4) and runner.restore_checkpoint(0, checkpoint)
        return restored and np.allclose(_logits(runner, 4, 5), expected, atol=1e-3)
    finally:
        runner.drop(0)


def rolls_back_faithfully(runner: GgmlRunner) -> bool:
    """Whether a chunk that was taken back leaves no trace."""
    try:
        _logits(runner, 0, 2)
        expected = _logits(runner, 2, 4, outputs=2)
        return runner.trim(0, 2) and np.allclose(_logits(runner, 2, 4, 2), expected, atol=1e-3)
    finally:
        runner.drop(0)


def ignores_step_size(runner: GgmlRunner) -> bool:
    """Whether tokens give the very same logits together as in smaller steps."""
    together = _logits(runner, 0, STEP_TOKENS, STEP_TOKENS - _CUTS[1])
    runner.drop(0)
    _logits(runner, 0, _CUTS[1])
    apart = [_logits(runner, start, end, end - start) for start, end in pairwise(_CUTS[1:])]
    runner.drop(0)
    return np.array_equal(together, np.concatenate(apart))
