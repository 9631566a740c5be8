"""Regular expressions that llguidance would take for others, without a word."""

import re

_VERBOSE = re.compile(r"\(\?[a-zA-Z]*x[a-zA-Z-]*[:)]")


def check_pattern(pattern: str) -> None:
    """Raises ValueError with the reason."""
    if (len(pattern) - len(pattern.rstrip("\\"))) % 2:
        raise ValueError("it ends within an escape")
    # It turns these into escapes, which then must be matched, and end no comment.
    if _VERBOSE.search(pattern) and re.search(r"[\n\r\t]", pattern):
        raise ValueError("with the flag x, it cannot hold line breaks or tabs")
