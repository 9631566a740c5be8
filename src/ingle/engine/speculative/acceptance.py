"""How often guesses of each kind have been right."""

from collections.abc import Iterable
from typing import NamedTuple


class Guess(NamedTuple):
    token: int
    chance: float
    """That this guess and all before it in its draft are right."""


class AcceptanceRates:
    def __init__(self, priors: Iterable[float], learning_rate: float) -> None:
        self.rates = list(priors)
        self._learning_rate = learning_rate

    def learn(self, kind: int, right: bool) -> None:
        self.rates[kind] += self._learning_rate * (right - self.rates[kind])
