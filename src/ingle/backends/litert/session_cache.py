"""Conversations that are kept, so that their next turn computes only what is new."""

from collections.abc import Container, Hashable
from dataclasses import dataclass
from typing import Any

from ingle.backends.litert.prompts import LiteRtPrompt, Prompts
from ingle.chat.template.inputs import parse_arguments
from ingle.types import Message

_USUAL_SIZE = 4


@dataclass(frozen=True, slots=True)
class CachedSession:
    conversation: Any
    setup: Hashable
    """All that is fixed when a conversation is made."""
    prompt: LiteRtPrompt
    reply: Message
    prompt_tokens: int
    reply_tokens: int
    """Up to and with the end token."""
    tag: str


@dataclass(frozen=True, slots=True)
class Start:
    """A conversation, and how much of a prompt it holds."""

    conversation: Any
    tokens: int = 0
    characters: int = 0
    images: int = 0


class SessionCache:
    """The library can neither fork nor go back, so a conversation serves only its next turn."""

    def __init__(self, prompts: Prompts, size: int | None) -> None:
        self._prompts = prompts
        self._size = _USUAL_SIZE if size is None else size
        self._kept: list[CachedSession] = []

    def put(self, kept: CachedSession) -> None:
        self._kept.append(kept)
        if len(self._kept) > self._size:
            self._kept.pop(0).conversation.close()

    def erase(self, tags: Container[str]) -> None:
        for kept in [kept for kept in self._kept if kept.tag in tags]:
            self._kept.remove(kept)
            kept.conversation.close()

    def take(self, setup: Hashable, prompt: LiteRtPrompt) -> Start | None:
        for kept in sorted(self._kept, key=lambda kept: -len(kept.prompt.text)):
            if kept.setup == setup and (start := self._resumed(kept, prompt)):
                self._kept.remove(kept)
                return start
        return None

    def _resumed(self, kept: CachedSession, prompt: LiteRtPrompt) -> Start | None:
        """Only if the template writes the reply as the model did: as much, and as many tokens."""
        earlier, text, prompts = kept.prompt, prompt.text, self._prompts
        following = prompt.messages[len(earlier.messages) :]
        if not (following and text.startswith(earlier.text)):
            return None
        images = len(earlier.images)
        same_images = prompt.image_digests()[:images] == earlier.image_digests()
        if not same_images or _gist(following[0]) != _gist(kept.reply):
            return None
        places = ((text.find(end, len(earlier.text)), len(end)) for end in prompts.end_texts)
        end = min((place + length for place, length in places if place >= 0), default=len(text))
        expected = earlier.tokens + kept.reply_tokens
        if end == len(text) or len(prompts.encode(text[:end])) != expected:
            return None
        held = kept.prompt_tokens + kept.reply_tokens
        coming = prompts.estimate(prompt) - prompts.estimate(earlier) - kept.reply_tokens
        # The library notices an overflow only in a conversation's first message.
        fits = held + coming < prompts.context
        return Start(kept.conversation, held, end, images) if fits else None


def _gist(message: Message) -> tuple[object, ...]:
    calls = [(call.name, parse_arguments(call.arguments)) for call in message.tool_calls]
    reasoning = (message.reasoning or "").strip()
    return message.role, message.content.strip(), reasoning, calls, message.images
