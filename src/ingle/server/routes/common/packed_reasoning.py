"""Reasoning as an opaque string: Anthropic's `signature` and OpenAI's `encrypted_content`.

Some clients send back only that. Without the reasoning in it, the next prompt would differ from
what the model wrote. It proves nothing and is not secret.
"""

import base64

SIGNATURE, ENCRYPTED = "ingle1.", "ingle-1-"
"""The prefix of each, which is its version."""


def packed(reasoning: str, prefix: str) -> str:
    return prefix + base64.b64encode(reasoning.encode()).decode()


def unpacked(text: str, prefix: str = ENCRYPTED) -> str:
    """Empty for what another server made, and for a damaged signature."""
    if not text.startswith(prefix):
        return ""
    try:
        return base64.b64decode(text.removeprefix(prefix), validate=True).decode()
    except ValueError:
        if prefix == SIGNATURE:
            return ""
        raise ValueError("is damaged") from None
