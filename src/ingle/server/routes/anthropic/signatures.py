"""The signature of a thinking block. It proves nothing, but it carries reasoning that is not shown.

A client that asks for `display: omitted` sends back only the signature. Without the reasoning in
it, the next prompt would differ from what the model wrote.
"""

import base64

_VERSION = "ingle1."


def signature(hidden: str) -> str:
    return _VERSION + base64.b64encode(hidden.encode()).decode()


def hidden_in(signature: str) -> str:
    """Empty for another server's signature, as in a conversation that began elsewhere."""
    if not signature.startswith(_VERSION):
        return ""
    try:
        return base64.b64decode(signature.removeprefix(_VERSION)).decode()
    except ValueError:
        return ""
