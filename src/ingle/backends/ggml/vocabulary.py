"""A GGUF file's tokenizer, as `ingle.chat.vocabulary.Vocabulary` describes it."""

import ctypes
from collections.abc import Mapping
from typing import Literal

from ingle.backends.ggml.model import Model
from ingle.errors import InvalidRequest, LoadError

# enum llama_vocab_type
_NO_VOCABULARY, _SENTENCEPIECE = 0, 1
# enum llama_token_attr
_UNKNOWN, _NORMAL, _CONTROL, _USER_DEFINED, _BYTE = 1, 4, 8, 16, 32
_STRIPS_LEFT, _STRIPS_RIGHT = 128, 256

_SPACE_PREFIXES: dict[str, Literal["each", "always", "first"]] = {
    "always": "always",
    "first": "first",
}
_NEVER_MERGES = "\U0010fffd"


class GgmlVocabulary:
    """Keeps only the added tokens. llama.cpp holds the rest, so the model must stay open."""

    def __init__(self, model: Model) -> None:
        self._library = library = model.library
        self._handle = handle = library.llama_model_get_vocab(model.handle)
        kind = library.llama_vocab_type(handle)
        if kind == _NO_VOCABULARY:
            raise LoadError(f"{model.path} has no tokenizer, so it cannot take text.")
        self.size: int = library.llama_vocab_n_tokens(handle)
        self.bos, self.eos = self._named("bos"), self._named("eos")
        prefix, suffix, middle = (self._named(f"fim_{part}") for part in ("pre", "suf", "mid"))
        self.infill: tuple[int, int, int] | None = None
        if prefix is not None and suffix is not None and middle is not None:
            self.infill = (prefix, suffix, middle)

        count = ctypes.c_int32()
        suppressed = library.llama_vocab_get_suppress_tokens(handle, ctypes.byref(count))
        self.suppressed: tuple[int, ...] = tuple(suppressed[: count.value])
        """The tokens that the model must not write. llama.cpp leaves that to whoever samples."""

        metadata = model.metadata
        self.adds_bos: bool = library.llama_vocab_get_add_bos(handle) and self.bos is not None
        # Ingle converts a template as it is. Others often take BOS out, for llama.cpp to add.
        self.template_owns_bos = "ingle.end_tokens" in metadata
        self.space_prefix = _SPACE_PREFIXES.get(metadata.get("ingle.space_prefix", ""))
        if kind == _SENTENCEPIECE and metadata.get("tokenizer.ggml.add_space_prefix") != "false":
            self.space_prefix = "each"
        self.normalizer: Literal["NFC"] | None = (
            "NFC" if metadata.get("ingle.normalizer") == "NFC" else None
        )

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
        self.strips_left, self.strips_right = having(_STRIPS_LEFT), having(_STRIPS_RIGHT)
        self.added_tokens: Mapping[str, int] = {
            spelling: token
            for token in sorted(self.control_tokens | having(_USER_DEFINED))
            if (spelling := self._spelling(token))
        }

        self._alphabet: frozenset[str] | None = None
        self._lead = _NEVER_MERGES
        if kind == _SENTENCEPIECE and len(having(_BYTE)) < 256:
            spellings = map(self._spelling, range(self.size))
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

    def _spelling(self, token: int) -> str:
        text: bytes = self._library.llama_vocab_get_text(self._handle, token)
        return text.decode(errors="replace")

    def _declared_ends(self, model: Model) -> frozenset[int]:
        listed = model.metadata.get("ingle.end_tokens", "").replace(",", " ").split()
        if not all(token.isdecimal() and int(token) < self.size for token in listed):
            raise LoadError(f"{model.path} is damaged: ingle.end_tokens names no tokens of it.")
        named = (model.metadata.get(f"tokenizer.ggml.{name}_token_id") for name in ("eot", "eom"))
        tokens = (int(token) for token in (*listed, *named, self.eos) if token is not None)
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
            and "|" not in (spelling := self._spelling(token))
            and not any(spelling in template for template in templates)
        )
