"""What `chat` needs to know of a model's tokenizer."""

from collections.abc import Mapping
from typing import Literal, Protocol, runtime_checkable


class Vocabulary(Protocol):
    """Never changes, and may be used from several threads."""

    size: int
    added_tokens: Mapping[str, int]
    """The spellings that the tokenizer takes out of a text whole, before it merges the rest."""
    control_tokens: frozenset[int]
    """The added tokens that never stand for text."""
    end_tokens: frozenset[int]
    strips_left: frozenset[int]
    strips_right: frozenset[int]
    """The added tokens that swallow the whitespace on that side."""
    bos: int | None
    eos: int | None
    unknown: int | None
    """What `encode` gives for text that no other token spells."""
    infill: tuple[int, int, int] | None
    """The fill-in-the-middle tokens: prefix, suffix, middle."""
    adds_bos: bool
    template_owns_bos: bool
    """Whether a chat template that prints no BOS means it, whatever `adds_bos` says."""
    space_prefix: Literal["each", "always", "first"] | None
    """Where SentencePiece puts a space: before `each` stretch between added tokens, `always`
    unless the stretch begins with one, or likewise only before the `first` word of a text."""

    def piece(self, token: int) -> bytes:
        """The token's bytes, which may be part of a character. Control tokens are spelled out."""

    def encode(self, text: str) -> list[int]:
        """Merge text that goes on from other text. `Tokenizer` cuts it up, and does all the rest.

        Nothing is added. Whether the spelling of an added token becomes that token is left open.
        """


@runtime_checkable
class Pipeline(Protocol):
    """A vocabulary that has the model's own tokenizer, and so needs no help to imitate it."""

    def encode_stretch(self, text: str, *, first: bool) -> list[int]:
        """Text that comes `first` or follows a marker, with its leading space and added tokens."""
