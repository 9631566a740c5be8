"""A GGUF file's tokenizer, as `ingle.chat.vocabulary.Vocabulary` describes it."""

import ctypes
from collections.abc import Mapping
from typing import Literal

from ingle.backends.ggml.model import GgmlModel
from ingle.backends.huggingface.tokenizer import parsed, wordpiece
from ingle.backends.huggingface.vocabulary import SPACE, LibraryVocabulary
from ingle.errors import InvalidRequest, LoadError

# enum llama_vocab_type
_NO_VOCABULARY, _SENTENCEPIECE, _BYTE_PAIRS, _WORDPIECE = 0, 1, 2, 3
# enum llama_token_attr
_UNKNOWN, _NORMAL, _CONTROL, _USER_DEFINED, _BYTE = 1, 4, 8, 16, 32
_STRIPS_LEFT, _STRIPS_RIGHT = 128, 256

_NEVER_MERGES = "\U0010fffd"


def vocabulary_of(model: GgmlModel) -> "LibraryVocabulary | GgmlVocabulary":
    """The model's own tokenizer, if Ingle converted it. Otherwise the nearest to that."""
    if model.metadata.get("ingle.own_tokenizer") == "true":
        tokenizer = parsed(model.metadata.get("tokenizer.huggingface.json", ""), model.path)
        starts, ends = (_listed(model, f"tokenizer.ggml.{r}_token_id") for r in ("bos", "eos"))
        ends += _listed(model, "ingle.end_tokens")
        return LibraryVocabulary(tokenizer, model.vocabulary_size, starts, ends)
    vocabulary = GgmlVocabulary(model)
    return _wordpiece(model, vocabulary) if vocabulary.kind == _WORDPIECE else vocabulary


def suppressed_tokens(model: GgmlModel) -> list[int]:
    """Those that the model must not write. llama.cpp leaves that to whoever samples."""
    count, read = ctypes.c_int32(), model.library.llama_vocab_get_suppress_tokens
    tokens = read(model.vocabulary_handle, ctypes.byref(count))
    return [*tokens[: count.value], *_listed(model, "ingle.suppressed_tokens")]


class GgmlVocabulary:
    """Keeps only the added tokens. llama.cpp holds the rest, so the model must stay open."""

    # Converters often take BOS out of the template, for llama.cpp to add.
    template_owns_bos = False

    def __init__(self, model: GgmlModel) -> None:
        self._library = library = model.library
        self._handle = handle = model.vocabulary_handle
        self.kind = kind = library.llama_vocab_type(handle)
        if kind == _NO_VOCABULARY:
            raise LoadError(f"{model.path} has no tokenizer, so it cannot take text.")
        self.size = model.vocabulary_size
        self.bos, self.eos = self._named("bos"), self._named("eos")
        self.separator = self._named("sep")
        prefix, suffix, middle = (self._named(f"fim_{part}") for part in ("pre", "suf", "mid"))
        self.infill: tuple[int, int, int] | None = None
        if prefix is not None and suffix is not None and middle is not None:
            self.infill = (prefix, suffix, middle)

        metadata = model.metadata
        self.adds_bos: bool = library.llama_vocab_get_add_bos(handle) and self.bos is not None
        self.space_prefix: Literal["each", "always", "first"] | None = None
        if kind == _SENTENCEPIECE and metadata.get("tokenizer.ggml.add_space_prefix") != "false":
            self.space_prefix = "each"

        attributes = {
            token: flags
            for token in range(self.size)
            if (flags := library.llama_vocab_get_attr(handle, token)) != _NORMAL
        }
        declared_ends = self._declared_ends(model)
        mistaken = self._mistaken_for_control(attributes, metadata) - declared_ends
        for token in mistaken:
            attributes[token] &= ~_CONTROL

        def having(wanted: int) -> frozenset[int]:
            return frozenset(token for token, flags in attributes.items() if flags & wanted)

        self.end_tokens = declared_ends | (
            {token for token in attributes if library.llama_vocab_is_eog(handle, token)} - mistaken
        )
        self.control_tokens = having(_CONTROL | _UNKNOWN)
        self.unknown: int | None = None
        if kind not in (_SENTENCEPIECE, _BYTE_PAIRS):  # those have a token for each byte
            stated = metadata.get("tokenizer.ggml.unknown_token_id")
            self.unknown = int(stated) if stated else min(having(_UNKNOWN), default=None)
        self.strips_left, self.strips_right = having(_STRIPS_LEFT), having(_STRIPS_RIGHT)
        self.added_tokens: Mapping[str, int] = {
            spelling: token
            for token in sorted(self.control_tokens | having(_USER_DEFINED))
            if (spelling := self.spelling(token))
        }

        self._alphabet: frozenset[str] | None = None
        self._lead = _NEVER_MERGES
        if kind == _SENTENCEPIECE and len(having(_BYTE)) < 256:
            spellings = map(self.spelling, range(self.size))
            self._alphabet = frozenset(s for s in spellings if len(s) == 1 or s.startswith("<0x"))
            if not self._can_spell(self._lead):
                self._lead = max(letter for letter in self._alphabet if letter != "▁")

    def piece(self, token: int) -> bytes:
        # llama.cpp would throw, which ends the process.
        if not 0 <= token < self.size:
            raise IndexError(f"There is no token {token}.")
        read = self._library.llama_token_to_piece
        buffer = ctypes.create_string_buffer(64)
        length = read(self._handle, token, buffer, len(buffer), 0, True)
        if length < 0:
            buffer = ctypes.create_string_buffer(-length)
            length = read(self._handle, token, buffer, len(buffer), 0, True)
        return buffer.raw[:length]

    def encode(self, text: str) -> list[int]:
        # Without a token for each byte, llama.cpp throws on a character that it does not know.
        if self._alphabet is not None:
            for character in set(text.replace(" ", "▁")):
                if not self._can_spell(character):
                    raise InvalidRequest(
                        f"The model has no token for the character U+{ord(character):04X}."
                    )
        if self.space_prefix == "each":
            # llama.cpp's own space cannot be turned off, so a dropped character takes it.
            return self._tokenize(self._lead + text)[len(self._tokenize(self._lead)) :]
        return self._tokenize(text)

    def _tokenize(self, text: str) -> list[int]:
        data = text.encode()
        count = -len(data) - 4
        while count < 0:  # minus the room that is needed
            tokens = (ctypes.c_int32 * -count)()
            count = self._library.llama_tokenize(
                self._handle, data, len(data), tokens, len(tokens), False, False
            )
        return tokens[:count]

    def _can_spell(self, character: str) -> bool:
        assert self._alphabet is not None
        return character in self._alphabet or self._alphabet.issuperset(
            f"<0x{byte:02X}>" for byte in character.encode()
        )

    def _named(self, name: str) -> int | None:
        token: int = getattr(self._library, f"llama_vocab_{name}")(self._handle)
        return token if 0 <= token < self.size else None

    def spelling(self, token: int) -> str:
        text: bytes = self._library.llama_vocab_get_text(self._handle, token)
        return text.decode(errors="replace")

    def _declared_ends(self, model: GgmlModel) -> frozenset[int]:
        named = (model.metadata.get(f"tokenizer.ggml.{name}_token_id") for name in ("eot", "eom"))
        tokens = (int(token) for token in (*named, self.eos) if token is not None)
        return frozenset(token for token in tokens if token < self.size)

    def _mistaken_for_control(
        self, attributes: Mapping[int, int], metadata: Mapping[str, str]
    ) -> frozenset[int]:
        """Tokens that the file calls text, and llama.cpp made control tokens for their spelling.

        That mends badly converted files, but Qwen's and Gemma's `</s>` only closes an HTML tag.
        """
        templates = [text for key, text in metadata.items() if "chat_template" in key]
        return frozenset(
            token
            for token, flags in attributes.items()
            if flags & _CONTROL
            and flags & (_NORMAL | _USER_DEFINED)
            and token not in (self.bos, *(self.infill or ()))
            and "|" not in (spelling := self.spelling(token))
            and not any(spelling in template for template in templates)
        )


def _wordpiece(model: GgmlModel, vocabulary: GgmlVocabulary) -> LibraryVocabulary:
    """BERT's tokenizer over the file's vocabulary.

    llama.cpp's keeps only the first letter of a Hangul syllable, drops the vowel signs of Indian
    scripts, and has no longest word.
    """
    start, end = vocabulary.bos, vocabulary.separator
    unknown = 100 if vocabulary.unknown is None else vocabulary.unknown
    if start is None or end is None or unknown >= vocabulary.size:
        raise LoadError(f"{model.path} is damaged: it lacks one of [CLS], [SEP] and [UNK].")
    control = vocabulary.control_tokens | {start, end, unknown}

    def respelled(token: int) -> str:
        """GGUF marks the pieces that begin a word, where BERT marks those that go on with one."""
        text = vocabulary.spelling(token)
        if token in control:
            return text
        return text[1:] if text.startswith(SPACE) and text[1:] else f"##{text}"

    lowercase = model.metadata.get("tokenizer.ggml.normalizer.lowercase", "true")
    strip_accents = model.metadata.get("tokenizer.ggml.normalizer.strip_accents", lowercase)
    tokenizer = wordpiece(
        {respelled(token): token for token in range(vocabulary.size)},
        start=respelled(start),
        end=respelled(end),
        unknown=respelled(unknown),
        control=map(respelled, sorted(control)),
        lowercase=lowercase == "true",
        strip_accents=strip_accents == "true",
    )
    return LibraryVocabulary(tokenizer, vocabulary.size)


def _listed(model: GgmlModel, key: str) -> list[int]:
    tokens = model.metadata.get(key, "").replace(",", " ").split()
    if not all(token.isdecimal() and int(token) < model.vocabulary_size for token in tokens):
        raise LoadError(f"{model.path} is damaged: {key} names no tokens of it.")
    return [int(token) for token in tokens]
