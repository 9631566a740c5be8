"""Reasoning as `encrypted_content`, which is all that some clients send back of it.

It is not secret: the same item holds the plain text.
"""

import base64

_PREFIX = "ingle-1-"


def packed(reasoning: str) -> str:
    return _PREFIX + base64.b64encode(reasoning.encode()).decode()


def unpacked(content: str) -> str:
    """Empty for what another server made."""
    if not content.startswith(_PREFIX):
        return ""
    try:
        return base64.b64decode(content.removeprefix(_PREFIX), validate=True).decode()
    except ValueError:
        raise ValueError("is damaged") from None
