"""Drafts without a model: what followed these same tokens last time is likely to follow now.

Tokens are held as the characters of a string, whose `rfind` is a suffix search that needs no
index to be built or kept.
"""

from collections import deque
from collections.abc import Container, Iterable

from ingle.engine.sequence import Sequence, SequenceSpec
from ingle.engine.speculative.acceptance import AcceptanceRates, Guess

_SHORTEST_MATCH = 2
_LONGEST_MATCH = 32
_LEAST_CHANCE = 0.05
_DOUBT = 2  # the misses, seen and expected, that a reply starts with
_FADING = 0.98
_SEARCHED_TOKENS = 65536
_REMEMBERED_TOKENS = 16384
_REMEMBERED_REPLIES = 32
_PRIORS = (0.25, 0.45, 0.65, 0.85, 0.95)  # for matches from 2, 4, 8, 16 and 32 tokens
_PRIORS_OF_OTHERS = (0.25, 0.45, 0.65, 0.8, 0.9)  # replies that begin alike soon part


def _text(tokens: Iterable[int]) -> str:
    return "".join(map(chr, tokens))


class NgramHistory:
    """What all sequences' lookups share: recent replies, and how reliable matches have been."""

    def __init__(self) -> None:
        self.odds = AcceptanceRates(_PRIORS + _PRIORS_OF_OTHERS, learning_rate=0.02)
        self._replies: deque[tuple[str, str, str]] = deque(maxlen=_REMEMBERED_REPLIES)
        """Each with its salt and its tag."""

    def remember(self, sequence: Sequence) -> None:
        # A draft that is accepted confirms a guess, so strangers get none from each other.
        if (job := sequence.job).namespace.is_exact:
            reply = sequence.tokens[len(job.prompt) :][-_REMEMBERED_TOKENS:]
            self._replies.append((job.salt, job.tag, _text(reply)))

    def replies(self, job: SequenceSpec) -> str:
        texts = (text for salt, _, text in self._replies if salt == job.salt)
        return "".join(texts)[-_REMEMBERED_TOKENS:] if job.namespace.is_exact else ""

    def erase(self, tags: Container[str]) -> None:
        kept = (reply for reply in self._replies if reply[1] not in tags)
        self._replies = deque(kept, _REMEMBERED_REPLIES)


class NgramDrafter:
    """Follows one sequence. Its guesses are scored even when they were not worth running."""

    def __init__(self, sequence: Sequence, memory: NgramHistory) -> None:
        self._sequence = sequence
        self._odds = memory.odds
        self._misses = self._expected_misses = 0.0
        """Of late. A reply that copies misses far less than the shared odds expect."""
        words = (token for token in sequence.tokens[-_SEARCHED_TOKENS:] if token >= 0)  # no media
        others = memory.replies(sequence.job)
        self._text, self._own_start = others + _text(words), len(others)
        self._seen = len(sequence.tokens)
        self._next = 0
        """Where the text goes on after the earlier occurrence."""
        self._matched = 0

    def propose(self, limit: int) -> list[Guess]:
        self._follow()
        if self._matched < _LONGEST_MATCH:
            self._search()
        if not self._matched:
            return []
        # A match that runs into the end of the text is a repetition, which may go on.
        period = self._text[self._next : self._next + limit]
        draft: list[Guess] = []
        chance, luck = 1.0, (self._misses + _DOUBT) / (self._expected_misses + _DOUBT)
        while len(draft) < limit:
            chance *= 1 - luck * (1 - self._odds.rates[self._kind(self._matched + len(draft))])
            token = ord(period[len(draft) % len(period)])
            if chance < _LEAST_CHANCE or token in self._sequence.job.end_tokens:
                break
            draft.append(Guess(token, chance))
        return draft

    def _kind(self, matched: int) -> int:
        length = min(matched, _LONGEST_MATCH).bit_length() - 2
        return length if self._next >= self._own_start else length + len(_PRIORS)

    def _follow(self) -> None:
        added = _text(self._sequence.tokens[self._seen :])
        self._seen += len(added)
        self._text += added
        for character in added:
            if not self._matched:
                return
            right = self._text[self._next] == character
            kind = self._kind(self._matched)
            self._misses = _FADING * self._misses + (not right)
            self._expected_misses = _FADING * self._expected_misses + 1 - self._odds.rates[kind]
            self._odds.learn(kind, right)
            self._next += 1
            self._matched = self._matched + 1 if right else 0

    def _search(self) -> None:
        """Move to the latest of the longest earlier occurrences of the text's end."""
        text, end = self._text, len(self._text) - 1
        while self._matched < _LONGEST_MATCH:
            length = max(self._matched + 1, _SHORTEST_MATCH)
            found = text.rfind(text[-length:], 0, end)
            if found < 0:
                return
            self._next = end = found + length
            while length < min(_LONGEST_MATCH, end) and text[end - length - 1] == text[-length - 1]:
                length += 1
            self._matched = length
