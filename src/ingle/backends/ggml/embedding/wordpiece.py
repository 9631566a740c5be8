"""BERT's tokenizer, over the vocabulary of a GGUF file.

llama.cpp's own keeps only the first letter of a Hangul syllable, drops the vowel signs of Indian
scripts, and has no longest word.
"""

import functools
import string
import unicodedata

from ingle.backends.ggml.model import Model
from ingle.backends.ggml.vocabulary import GgmlVocabulary
from ingle.errors import LoadError

_BEGINS_WORD = "\u2581"
_LONGEST_WORD = 100
_REMEMBERED = 2**16
# The last but one ought to begin at 2B820, but models were trained with this gap.
_IDEOGRAPHS = (
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x2A6DF),
    (0x2A700, 0x2B81F),
    (0x2B920, 0x2CEAF),
    (0x2F800, 0x2FA1F),
)


class WordPieceVocabulary(GgmlVocabulary):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        setting = model.metadata.get
        lowercase = setting("tokenizer.ggml.normalizer.lowercase", "true")
        strip_accents = setting("tokenizer.ggml.normalizer.strip_accents", lowercase)
        self._table = _Characters(lowercase == "true", strip_accents == "true")
        self._unknown = int(setting("tokenizer.ggml.unknown_token_id", 100))
        if self._unknown >= self.size:
            raise LoadError(f"{model.path} is damaged: it has no token for unknown words.")
        self._first: dict[str, int] = {}
        self._further: dict[str, int] = {}
        for token in range(self.size):
            if token not in self.control_tokens:
                spelling = self._spelling(token)
                if spelling.startswith(_BEGINS_WORD) and spelling != _BEGINS_WORD:
                    self._first[spelling[1:]] = token
                else:
                    self._further[spelling] = token
        # No spelling is taken out of a text whole: [SEP] is a word in brackets.
        self.added_tokens = {}
        self._pieces = functools.lru_cache(_REMEMBERED)(self._split)

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = []
        for word in text.translate(self._table).split():
            tokens += self._pieces(word) if len(word) <= _LONGEST_WORD else (self._unknown,)
        return tokens

    def _split(self, word: str) -> tuple[int, ...]:
        """The longest piece that fits, again and again."""
        tokens: list[int] = []
        while word:
            known = self._further if tokens else self._first
            end = next((end for end in range(len(word), 0, -1) if word[:end] in known), None)
            if end is None:
                return (self._unknown,)
            tokens.append(known[word[:end]])
            word = word[end:]
        return tuple(tokens)


class _Characters(dict[int, str]):
    """A table for `str.translate` that fills as it is used. Spaces then lie between all words."""

    def __init__(self, lowercase: bool, strip_accents: bool) -> None:
        self._lowercase = lowercase
        self._strip_accents = strip_accents

    def __missing__(self, code: int) -> str:
        text = self._normalised(chr(code))
        if any(first <= code <= last for first, last in _IDEOGRAPHS):
            text = f" {text} "
        if len(self) < _REMEMBERED:
            self[code] = text
        return text

    def _normalised(self, text: str) -> str:
        if text in "\t\n\r":
            return " "
        if text == "\ufffd" or unicodedata.category(text) in ("Cc", "Cf", "Co"):
            return ""
        if self._strip_accents:
            parts = unicodedata.normalize("NFD", text)
            text = "".join(part for part in parts if unicodedata.category(part) != "Mn")
        if self._lowercase:
            text = text.lower()
        return "".join(f" {part} " if _is_punctuation(part) else part for part in text)


def _is_punctuation(character: str) -> bool:
    return character in string.punctuation or unicodedata.category(character).startswith("P")
