"""Picks a token from logits, in time linear in the vocabulary."""

import hashlib
import math
import secrets
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ingle.engine.runner import Logits
from ingle.engine.tokens import Tokens
from ingle.errors import EngineError
from ingle.types import SUPPRESSING_BIAS, Sampling

_GREEDY_BELOW = 1e-5
_NEGLIGIBLE = 1e-12
_SORTED_AT_MOST = 256
_XTC_THRESHOLD = 0.1


class Sampler:
    """One choice's sampling. It keeps no state between picks.

    Its randomness depends only on the seed, the choice, the position and the candidate token. So
    a seed gives the same text however the steps fall, and a draft is right exactly when it equals
    the pick, which leaves the distribution as it is.
    """

    def __init__(
        self,
        sampling: Sampling,
        prompt_length: int,
        choice: int = 0,
        end_tokens: frozenset[int] = frozenset(),
    ) -> None:
        self._end_tokens = sorted(end_tokens)
        self._sampling = sampling
        self._prompt_length = prompt_length
        seed = secrets.randbits(64) if sampling.seed is None else sampling.seed
        self._key = f"{seed:x}:{choice}"
        self._biased = np.fromiter(sampling.logit_bias.keys(), np.intp)
        self._biases = np.fromiter(sampling.logit_bias.values(), np.float32)

    def pick(self, logits: Logits, tokens: Tokens) -> int:
        """The token to follow `tokens`. Overwrites `logits`."""
        stops = self._sampling.stop_token_ids
        # A stop token becomes an end token, but not where a grammar has ruled that out.
        ends = [end for end in self._end_tokens if logits[end] > -math.inf] if stops else []
        token = self._pick(logits, tokens)
        return ends[0] if ends and token in stops else token

    def _pick(self, logits: Logits, tokens: Tokens) -> int:
        sampling = self._sampling
        self._adjust(logits, tokens)
        best = int(logits.argmax())
        peak = float(logits[best])
        if math.isnan(peak):
            raise EngineError("The model computed NaN. Its weights may be damaged.")
        if peak == -math.inf:
            raise EngineError("No token is allowed to come next.")
        temperature = 1.0 if sampling.temperature is None else sampling.temperature
        if temperature < _GREEDY_BELOW or sampling.top_k == 1 or peak == math.inf:
            return best

        logits -= peak
        logits /= min(temperature, 1e30)
        weights = np.exp(logits, out=logits)
        candidates = np.flatnonzero(weights >= _cutoff(weights, sampling))
        weights = weights[candidates]
        position = len(tokens) - self._prompt_length
        noise = hashlib.blake2b(f"{self._key}:{position}".encode(), digest_size=16).digest()
        if int.from_bytes(noise[8:]) < (sampling.xtc_probability or 0) * 2**64:
            threshold = sampling.xtc_threshold
            _exclude_top_choices(weights, _XTC_THRESHOLD if threshold is None else threshold)
        # A race of exponential clocks. Unlike a walk along the cumulative sum, it seldom changes
        # its winner when batching moves the logits in their last digits.
        clocks = -np.log(_uniform(int.from_bytes(noise[:8]), candidates))
        return int(candidates[(weights / clocks).argmax()])

    def _adjust(self, logits: Logits, tokens: Tokens) -> None:
        sampling = self._sampling
        if penalty := sampling.repetition_penalty:
            seen = _recent(tokens, 0, sampling.context_size("repetition"))
            values, penalty = logits[seen], min(max(penalty, 1e-15), 1e15)  # to fit float32
            logits[seen] = np.where(values > 0, values / penalty, values * penalty)
        if sampling.presence_penalty:
            seen = _recent(tokens, self._prompt_length, sampling.context_size("presence"))
            logits[seen] -= sampling.presence_penalty  # once, however often an index repeats
        if sampling.frequency_penalty:
            seen = _recent(tokens, self._prompt_length, sampling.context_size("frequency"))
            np.subtract.at(logits, seen, np.float32(sampling.frequency_penalty))
        if len(self._biased):
            logits[self._biased] += self._biases
        if len(tokens) - self._prompt_length < sampling.min_tokens:
            logits[[*self._end_tokens, *sampling.stop_token_ids]] += SUPPRESSING_BIAS
        elif sampling.ignore_eos:
            logits[self._end_tokens] += SUPPRESSING_BIAS
        if allowed := list(sampling.allowed_token_ids):
            kept = logits[allowed]
            logits.fill(-math.inf)
            logits[allowed] = kept


def _recent(tokens: Tokens, start: int, count: int) -> NDArray[np.intc]:
    ids = np.array(tokens[max(start, len(tokens) - count) if count else start :], np.intc)
    return ids[ids >= 0]  # the others are media


def _cutoff(weights: Logits, sampling: Sampling) -> float:
    """The least weight that passes top_k, then top_p, then min_p. The best token weighs 1."""
    cutoff = max(sampling.min_p or 0.0, _NEGLIGIBLE)
    if sampling.top_k and 0 < sampling.top_k < len(weights):
        weights = np.partition(weights, -sampling.top_k)[-sampling.top_k :]
        cutoff = max(cutoff, float(weights[0]))
    if sampling.top_p is not None and sampling.top_p < 1:
        cutoff = max(cutoff, _nucleus_edge(weights, sampling.top_p))
    return cutoff


def _nucleus_edge(weights: Logits, share: float) -> float:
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


def _exclude_top_choices(weights: Logits, threshold: float) -> None:
    """XTC: of the tokens likelier than the threshold, only the least likely stays."""
    likely = weights[weights > threshold * weights.sum()]
    if len(likely):
        weights[weights > likely.min()] = 0


def _uniform(key: int, tokens: NDArray[np.intp]) -> NDArray[np.float64]:
    """For each token a number strictly between 0 and 1: that output of SplitMix64 from `key`."""
    bits = tokens.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    fractions: NDArray[np.float64] = ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52
    return fractions


@dataclass(frozen=True, slots=True)
class Score:
    """Log probabilities under the model itself, before any penalty, mask or temperature."""

    logprob: float
    top: tuple[tuple[int, float], ...]


def log_softmax(logits: Logits) -> Logits:
    shifted: Logits = logits - logits.max()
    shifted -= np.log(np.exp(shifted).sum())
    return shifted


def score(logprobs: Logits, token: int, alternatives: int) -> Score:
    count = min(alternatives, len(logprobs))
    best = np.argpartition(logprobs, -count)[-count:].tolist() if count else []
    top = sorted(((other, float(logprobs[other])) for other in best), key=lambda x: (-x[1], x[0]))
    return Score(float(logprobs[token]), tuple(top))
