"""Asks a model, with a few tokens, what no metadata tells. Each probe leaves the runner empty."""

import numpy as np

from ingle.backends.ggml.runner import GgmlRunner
from ingle.engine.runner import Chunk, Logits

_TOKENS = tuple(range(100, 121))


def _logits(runner: GgmlRunner, start: int, end: int) -> Logits:
    return runner.forward([Chunk(0, start, _TOKENS[start:end], 1)])[0].copy()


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


def ignores_step_size(runner: GgmlRunner) -> bool:
    """Whether tokens give the very same logits together as one by one."""
    together = runner.forward([Chunk(0, 0, _TOKENS, len(_TOKENS))])[0].copy()
    runner.drop(0)
    alone = np.concatenate([_logits(runner, at, at + 1) for at in range(len(_TOKENS))])
    runner.drop(0)
    return np.array_equal(together, alone)
