"""How a grammar or a budget steers a sequence, as the scheduler sees it."""

from typing import Protocol

from ingle.engine.runner import Logits


class Guide(Protocol):
    """Follows one sequence. Its methods may raise `IngleError`, which fails only that request."""

    def restrict(self, logits: Logits) -> None:
        """Set the logits of tokens that may not come next to minus infinity."""

    def forced(self) -> list[int]:
        """The tokens that must come next: an end token if nothing else may. Changes no state."""

    def advance(self, token: int) -> None:
        """Take in the next token, whether it was sampled or forced."""
