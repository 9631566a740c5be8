"""Keeps what an assistant said before its calls, where a template would drop it or move it."""

import re
import secrets
from dataclasses import replace

from ingle.chat.formats.calls import CallFormat
from ingle.chat.template.escaping import Escaper
from ingle.types import Message


class Preambles:
    """For one rendering. A mark in the name of a message's first call shows where its text goes."""

    def __init__(self, calls: CallFormat, escaper: Escaper) -> None:
        self._calls = calls
        self._escaper = escaper
        # Digits, for the reasons that `Escaper` gives.
        self._stem = str(secrets.randbits(64))
        self._texts: dict[str, str] = {}

    def take_out(self, message: Message) -> Message:
        if not (message.content and message.tool_calls and self._calls.around_text):
            return message
        mark = f"{self._stem}{len(self._texts):08}"
        self._texts[mark] = self._escaper.escape(message.content).join(self._calls.around_text)
        first, *others = message.tool_calls
        marked = replace(first, name=mark + first.name)
        return replace(message, content="", tool_calls=(marked, *others))

    def put_back(self, rendered: str) -> str:
        if not self._texts:
            return rendered
        parts = re.split(rf"({self._stem}\d{{8}})", rendered)
        for at in range(1, len(parts), 2):
            # A mark may come again, where the template names the call of a result.
            text, before = self._texts.pop(parts[at], ""), parts[at - 1]
            start = self._calls.start_in(before)
            start = len(before) if start is None else start
            parts[at - 1] = before[:start] + text + before[start:]
        return "".join(parts[::2])
