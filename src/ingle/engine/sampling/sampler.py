"""Turns a request's sampling settings into what decides each of its tokens."""

import hashlib
import math
import secrets

import numpy as np
from numpy.typing import NDArray

from ingle.engine.runner import Logits
from ingle.engine.sampling import masks
from ingle.engine.sampling.compiled import draw_tokens
from ingle.engine.sampling.masks import Mask
from ingle.engine.sampling.reference import NO_MEMORY, NONE_ALLOWED, NOT_A_NUMBER, Draw
from ingle.engine.tokens import Tokens
from ingle.errors import EngineError
from ingle.types import SUPPRESSING_BIAS, Sampling

_GREEDY_BELOW = 1e-5
_HOTTEST = 1e6  # already uniform, and tokens still differ in weight
_NEGLIGIBLE = 1e-12
_XTC_THRESHOLD = 0.1
_FAILURES = {
    NOT_A_NUMBER: "The model computed NaN. Its weights may be damaged.",
    NONE_ALLOWED: "No token is allowed to come next.",
    NO_MEMORY: "There is no memory left for sampling.",
}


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
        temperature = 1.0 if sampling.temperature is None else min(sampling.temperature, _HOTTEST)
        self._filters = (
            0.0 if temperature < _GREEDY_BELOW or sampling.top_k == 1 else temperature,
            1.0 if sampling.top_p is None else sampling.top_p,
            max(sampling.min_p or 0.0, _NEGLIGIBLE),
            min(max(sampling.top_k or 0, 0), 2**31),
        )
        threshold = sampling.xtc_threshold
        self._xtc_threshold = _XTC_THRESHOLD if threshold is None else threshold

    def pick(self, logits: Logits, tokens: Tokens) -> int:
        """The token to follow `tokens`, outside any batch. Overwrites `logits`."""
        return self.token_from(draw_tokens([self.draw(logits, tokens, None)])[0], None)

    def draw(self, logits: Logits, tokens: Tokens, mask: Mask | None) -> Draw:
        """For the token to follow `tokens`. Penalties and biases go into `logits` at once."""
        logits = np.ascontiguousarray(logits, np.float32)
        self._adjust(logits, tokens)
        position = len(tokens) - self._prompt_length
        noise = hashlib.blake2b(f"{self._key}:{position}".encode(), digest_size=16).digest()
        excludes = int.from_bytes(noise[8:]) < (self._sampling.xtc_probability or 0) * 2**64
        threshold = self._xtc_threshold if excludes else None
        return Draw(logits, mask, int.from_bytes(noise[:8]), *self._filters, threshold)

    def token_from(self, drawn: int, mask: Mask | None) -> int:
        """A stop token becomes an end token, but not where the mask has ruled that out."""
        if drawn < 0:
            raise EngineError(_FAILURES[drawn])
        if drawn not in self._sampling.stop_token_ids:
            return drawn
        ends = (end for end in self._end_tokens if mask is None or masks.allows(mask, end))
        return next(ends, drawn)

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
