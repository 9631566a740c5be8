"""Draws the tokens of a whole batch in one call to kernels/sampling.c."""

import ctypes
import functools
import logging
import struct
from collections.abc import Callable, Sequence

import numpy as np

from ingle import kernels
from ingle.engine.sampling.reference import Draw, draw_token

log = logging.getLogger(__name__)

_DRAW = struct.Struct("PPqQdddq")
_NUMPY_NAMES = {"AVX2": "AVX2", "X86_V3": "AVX2", "NEON": "NEON"}


def draw_tokens(draws: Sequence[Draw], threads: int = 1) -> list[int]:
    """The rows must be of one length. XTC is rare, and is left to numpy."""
    sample = _function()
    batch = [draw for draw in draws if draw.xtc_threshold is None] if sample else []
    if not (sample and batch):
        return list(map(draw_token, draws))
    tokens = (ctypes.c_int64 * len(batch))()
    sample(b"".join(map(_packed, batch)), tokens, len(batch), len(batch[0].logits), threads)
    drawn = iter(tokens)
    return [next(drawn) if draw.xtc_threshold is None else draw_token(draw) for draw in draws]


def _packed(draw: Draw) -> bytes:
    logits = ctypes.addressof(ctypes.c_float.from_buffer(draw.logits.data))
    if draw.mask is None:
        return _DRAW.pack(logits, 0, 0, *draw[2:-1])
    mask = np.frombuffer(draw.mask, np.uint8)
    return _DRAW.pack(logits, mask.ctypes.data, len(mask), *draw[2:-1])


@functools.cache
def _function() -> Callable[..., None] | None:
    simd = np.show_config("dicts")["SIMD Extensions"]
    found = [*simd.get("baseline", ()), *simd.get("found", ())]
    usable = [_NUMPY_NAMES[name] for name in found if name in _NUMPY_NAMES]
    try:
        function = kernels.load(usable).functions.ingle_sample
    except kernels.Unavailable as failure:
        log.info("Sampling with numpy, without Ingle's kernels: %s.", failure)
        return None
    function.restype = None
    function.argtypes = ctypes.c_char_p, ctypes.c_void_p, *[ctypes.c_int64] * 3
    return function
