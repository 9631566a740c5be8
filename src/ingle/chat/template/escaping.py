"""Carries untrusted strings through a template so that they cannot spell a marker."""

import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from ingle.chat.tokenizer import BRACKET, Tokenizer


class Escaper:
    """Swaps the bracket with which markers open for a placeholder, wherever it occurs.

    Swapping whole spellings would miss those that only form when a template joins two strings
    or cuts something out of one.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._markers = tokenizer.marker_pattern
        openings = {
            bracket[0] if (bracket := BRACKET.search(spelling)) else spelling
            for spelling in tokenizer.markers
        }
        # Digits pass unchanged through JSON, repr and changes of case. They are random, so that
        # nobody types them, and only the first is a zero, so that two cannot overlap.
        self._stem, self._trusted_stem = (
            "0" + "".join(secrets.choice("123456789") for _ in range(15)) for _ in range(2)
        )
        width = len(str(len(openings)))
        self._placeholders = {
            opening: f"{self._stem}{index:0{width}}"
            for index, opening in enumerate(["", *sorted(openings, key=len, reverse=True)])
        }
        self._trusted = {
            opening: placeholder.replace(self._stem, self._trusted_stem)
            for opening, placeholder in self._placeholders.items()
            if opening
        }

    def escape(self, value: Any, own_levels: int = 0) -> Any:
        """A copy of a JSON value with every string escaped.

        In the outermost `own_levels` of objects the keys are Ingle's, and templates look them up.
        """
        if isinstance(value, str):
            for opening, placeholder in self._placeholders.items():
                if opening:
                    value = value.replace(opening, placeholder)
            if self._trusted_stem in value:
                for opening, placeholder in self._trusted.items():
                    value = value.replace(placeholder, opening)
            return value
        if isinstance(value, Mapping):
            if own_levels:
                return {key: self.escape(item, own_levels - 1) for key, item in value.items()}
            return {self._escape_key(key): self.escape(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.escape(item, own_levels) for item in value]
        return value

    def escape_reply(self, content: str | list[dict[str, str]], tags: Sequence[str]) -> Any:
        """Escape what the assistant once said, but for the `tags` around its reasoning."""
        if isinstance(content, list):
            return [{**part, "text": self.escape_reply(part["text"], tags)} for part in content]
        parts = re.split(f"({'|'.join(map(re.escape, tags))})", content) if tags else [content]
        parts[::2] = self.escape(parts[::2])
        return "".join(parts)

    def trust(self, text: str) -> str:
        """Text whose markers will pass through `escape`. What is not Ingle's must be escaped."""
        for opening, placeholder in self._trusted.items():
            text = text.replace(opening, placeholder)
        return text

    def restore(self, text: str) -> str:
        if self._stem in text:
            for opening, placeholder in self._placeholders.items():
                text = text.replace(placeholder, opening)
        return text

    def _escape_key(self, key: str) -> str:
        # Some templates write a key as a tag, which supplies the bracket.
        escaped: str = self.escape(key)
        for opening in ("<", "</"):
            if match := self._markers.match(f"{opening}{escaped}>"):
                inside = match.end() - len(opening) - 1
                escaped = escaped[:inside] + self._placeholders[""] + escaped[inside:]
        return escaped
