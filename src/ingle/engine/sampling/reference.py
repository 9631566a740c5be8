"""The definition of sampling, in numpy. kernels/sampling.c gives the same tokens sooner."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingle.engine.runner import Logits
from ingle.engine.sampling.masks import Mask, unpacked

NOT_A_NUMBER, NONE_ALLOWED, NO_MEMORY = -1, -2, -3
"""In place of a token."""

_BLOCK = 256
_SORTED_AT_MOST = 256


class Draw(NamedTuple):
    """All that decides one token. Drawing it may overwrite the logits."""

    logits: Logits
    mask: Mask | None
    seed: int
    temperature: float
    """0 takes the likeliest token."""
    top_p: float
    min_p: float
    top_k: int
    xtc_threshold: float | None


def draw_token(draw: Draw) -> int:
    logits = draw.logits
    if draw.mask is not None:
        np.copyto(logits, -np.inf, where=~unpacked(draw.mask, len(logits)))
    best = int(logits.argmax())
    peak = float(logits[best])
    if math.isnan(peak):
        return NOT_A_NUMBER
    if peak == -math.inf:
        return NONE_ALLOWED
    if not draw.temperature or peak == math.inf:
        return best

    least = peak + draw.temperature * math.log(draw.min_p)
    tokens = np.arange(len(logits))
    if 0 < draw.top_k < len(logits):
        tokens = np.flatnonzero(logits >= np.partition(logits, -draw.top_k)[-draw.top_k])
    weights = np.exp((logits[tokens].astype(np.float64) - peak) / draw.temperature)
    kept = logits[tokens] >= np.float32(least)
    if draw.top_p < 1:
        kept &= weights >= _nucleus_edge(weights, draw.top_p)
    tokens, weights = tokens[kept], weights[kept]
    if draw.xtc_threshold is not None:
        _exclude_top_choices(weights, draw.xtc_threshold)
    # A race of exponential clocks. Unlike a walk along the cumulative sum, it seldom changes
    # its winner when batching moves the logits in their last digits.
    return int(tokens[(weights / _clocks(draw.seed, tokens)).argmax()])


def _nucleus_edge(weights: NDArray[np.float64], share: float) -> float:
    total = float(weights.sum())
    needed = share * total
    # Tokens this light add up to less than the nucleus leaves out.
    weights = weights[weights >= min(1.0, (total - needed) / len(weights))]
    while len(weights) > _SORTED_AT_MOST:
        middle = len(weights) // 2
        weights = np.partition(weights, middle)
        heavier = float(weights[middle:].sum())
        if heavier >= needed:
            weights = weights[middle:]
        else:
            weights, needed = weights[:middle], needed - heavier
    falling = np.sort(weights)[::-1]
    return float(falling[min(int(falling.cumsum().searchsorted(needed)), len(falling) - 1)])


def _exclude_top_choices(weights: NDArray[np.float64], threshold: float) -> None:
    """XTC: of the tokens likelier than the threshold, only the least likely stays."""
    likely = weights[weights > threshold * weights.sum()]
    if len(likely):
        weights[weights > likely.min()] = 0


def _clocks(seed: int, tokens: NDArray[np.intp]) -> NDArray[np.float64]:
    """An exponential variable for each token, independent of the others.

    Each block of tokens first draws its earliest clock, and whose that is. The others run on from
    there, since such clocks have no memory. So most blocks can be ruled out without reading them.
    """
    ids = tokens.astype(np.uint64)
    blocks = _split_mix(seed, ~(ids // _BLOCK))
    later = np.where(blocks % _BLOCK == ids % _BLOCK, 0, _exponential(_split_mix(seed, ids)))
    return _exponential(blocks) / _BLOCK + later


def _split_mix(seed: int, indexes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """These outputs of SplitMix64."""
    bits = indexes * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return np.asarray(bits, np.uint64)


def _exponential(bits: NDArray[np.uint64]) -> NDArray[np.float64]:
    return -np.log(((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52)
