"""How a grammar or a budget steers a sequence, as the scheduler sees it."""

from concurrent.futures import Future
from typing import Any, Protocol

from ingle.engine.sampling.masks import Mask


class ConstraintBusy(Exception):
    """A constraint is finding out on another thread what may come next. Ask again after `work`."""

    def __init__(self, work: Future[Any]) -> None:
        self.work = work


class TokenConstraint(Protocol):
    """Follows one sequence. Its methods may raise `IngleError`, which fails only that request."""

    def mask(self) -> Mask:
        """The tokens that may come next."""

    def forced(self) -> list[int]:
        """The tokens that must come next: an end token if nothing else may. Changes no state.

        It may raise `ConstraintBusy`. Once it has answered, `mask` does not for the same token.
        """

    def advance(self, token: int) -> None:
        """Take in the next token, whether it was sampled or forced."""
