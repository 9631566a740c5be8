"""A runner that computes and keeps nothing, so that all time and memory are Ingle's own."""

import numpy as np

from ingle.engine.runner import Limits


class BlankRunner:
    """Every position has the same logits."""

    def __init__(self, logits, **limits):
        self.limits = Limits(rollback=8, **limits)
        self._logits = logits

    def forward(self, chunks):
        return [np.tile(self._logits, (chunk.outputs, 1)) for chunk in chunks]

    def save(self, slot, start, end):
        return bytes(end - start)

    def _succeed(self, *_):
        return True

    bind = drop = trim = can_fork = fork = restore = _succeed
