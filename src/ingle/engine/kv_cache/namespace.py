"""Who may reuse whose tokens, and where such reuse may end."""

from typing import NamedTuple

from ingle.engine.tokens import Tokens

GRAIN = 16


class CacheNamespace(NamedTuple):
    """Sequences learn from each other only within one namespace.

    If a match could end at any token, a stranger could find a secret by guessing one token at a
    time. So among strangers, text is compared in whole pieces. The cuts between those follow from
    the text before them alone, so a guess cannot move or add one in someone else's prompt.
    """

    salt: str = ""
    adapter: str = ""
    message_ends: frozenset[int] | None = None
    """The tokens that close a message, if the namespace has strangers in it."""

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

    def next_cut(self, tokens: Tokens, position: int) -> int:
        """After `position`, or else the end of the tokens."""
        limit = len(tokens)
        return next((at for at in range(position + 1, limit) if self.is_cut(tokens, at)), limit)

    def piece_ends(self, tokens: Tokens, position: int) -> list[int]:
        """Where the piece at `position` ends, and where a reply that was cut off would have."""
        end = self.next_cut(tokens, position)
        is_closed = end - 1 > position and tokens[end - 1] in (self.message_ends or ())
        return [end, end - 1] if is_closed else [end]

    def open_ends(self, tokens: Tokens, position: int) -> range:
        """Where else it may end, if no later token closes a message. So it is in a completion."""
        if self.message_ends is None or not self.message_ends.isdisjoint(tokens[position:]):
            return range(0)
        return range(self.next_cut(tokens, position) - 1, position, -1)
