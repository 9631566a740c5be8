"""Log probabilities of tokens, for requests that ask for them."""

from dataclasses import dataclass

import numpy as np

from ingle.engine.runner import Logits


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
