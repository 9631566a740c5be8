"""Who may reuse whose tokens, and where such reuse may end."""

from typing import NamedTuple

from ingle.engine.tokens import Tokens

GRAIN = 16


class Realm(NamedTuple):
    """Sequences learn from each other only within one realm.

    If a match could end at any token, a stranger could find a secret by guessing one token at a
    time. So among strangers, text is compared in whole pieces. The cuts between those follow from
    the text before them alone: a guess cannot move or add one in someone else's prompt.
    """

    salt: str = ""
    adapter: str = ""
    message_ends: frozenset[int] | None = None
    """The tokens that close a message, if the realm has strangers in it."""

    @property
    def is_exact(self) -> bool:
        return self.message_ends is None

    def is_cut(self, tokens: Tokens, position: int) -> bool:
        if self.message_ends is None or position % GRAIN == 0:
            return True
        # An image matches whole or not at all, and must not be lost for the text after it.
        return tokens[position - 1] in self.message_ends or tokens[position - 1] < 0

    def last_cut(self, tokens: Tokens, position: int) -> int:
        """At or before `position`."""
        while not self.is_cut(tokens, position):
            position -= 1
        return position

    def next_cut(self, tokens: Tokens, position: int, limit: int) -> int:
        """After `position`, or else `limit`."""
        return next((at for at in range(position + 1, limit) if self.is_cut(tokens, at)), limit)
