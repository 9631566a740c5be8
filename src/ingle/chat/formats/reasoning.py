"""A format of reasoning."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

ReasoningState: TypeAlias = Literal["open", "allowed", "closed"]


@dataclass(frozen=True, slots=True)
class ReasoningFormat:
    """Reasoning stands at the start of a reply, between one of `openings` and `closing`."""

    name: str
    openings: tuple[str, ...]
    closing: str
    sign: str = ""
    """Text that tells a template of this format."""
    gap: str = ""
    """What the model puts between its reasoning and its answer."""
    answer_openings: tuple[str, ...] = ()
    answer_closing: str = ""
    channels: bool = False
    """Whether a reply is a series of messages, of which any but the last may be reasoning."""

    @property
    def markup(self) -> tuple[str, ...]:
        return (*self.openings, self.closing, *self.answer_openings, self.answer_closing)

    def state_after(self, prompt: str) -> ReasoningState:
        """Templates may open the reasoning themselves, or close it to switch thinking off."""
        ending = prompt[-256:].rstrip()
        if ending.endswith(tuple(opening.strip() for opening in self.openings)):
            return "open"
        return "closed" if ending.endswith(self.closing) and not self.channels else "allowed"


def between_tags(opening: str, closing: str) -> ReasoningFormat:
    openings = tuple(lead + opening for lead in ("", " ", "\n", "\n\n"))
    return ReasoningFormat("learnt", openings, closing, gap="\n\n")
