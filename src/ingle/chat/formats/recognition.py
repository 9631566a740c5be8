"""Tells a model's formats from its chat template."""

import json
import re
from collections.abc import Iterator

from ingle.chat.formats.calls import CallFormat
from ingle.chat.formats.table import CALL_FORMATS, THOUGHT_FORMATS
from ingle.chat.formats.thoughts import ThoughtFormat

_EXAMPLE = re.compile(r'\{"name": [^,{}]+, "arguments": <[^<>]+>\}')


def recognise_calls(
    source: str, rendered: str, call: tuple[str, dict[str, str]]
) -> CallFormat | None:
    """The format in which the template `rendered` this call, or else the one that it teaches."""
    if call[1]["place"] not in rendered:
        filled = json.dumps({"name": call[0], "arguments": call[1]})
        rendered = _EXAMPLE.sub(filled, rendered)

    def printed(loosely: bool) -> Iterator[CallFormat]:
        for candidate in CALL_FORMATS:
            for spelling in candidate.spellings:
                pattern = re.escape(candidate.write([call], spelling, call_id="\0"))
                pattern = pattern.replace("\0", r"\w+")
                if re.search(
                    re.sub(r"(\\\s)+", r"\\s*", pattern) if loosely else pattern, rendered
                ):
                    yield candidate

    hinted = (
        candidate for candidate in CALL_FORMATS if candidate.sign and candidate.sign in source
    )
    return next(printed(False), None) or next(printed(True), None) or next(hinted, None)


def recognise_thoughts(source: str) -> ThoughtFormat | None:
    return next((candidate for candidate in THOUGHT_FORMATS if candidate.sign in source), None)
