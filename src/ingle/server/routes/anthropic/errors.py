"""Anthropic's shape of an error."""

from typing import Any

from ingle.errors import ContextOverflow, IngleError
from ingle.server.http.errors import status_of

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def error_body(error: IngleError) -> dict[str, Any]:
    status = status_of(error)
    kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    described: dict[str, Any] = {"type": kind, "message": _message(error)}
    if error.param == "thread":
        # The SDK's tool runner asks for a thread, and on this code goes on without one.
        described["details"] = {"error_code": "thread_unsupported_request"}
    return {"type": "error", "error": described, "request_id": None}


def _message(error: IngleError) -> str:
    if not isinstance(error, ContextOverflow):
        return error.message
    # On these very words Claude Code compacts its conversation, by the difference of the sizes.
    sizes = f"{error.tokens} tokens > {error.limit} maximum. " if error.tokens else ""
    return f"prompt is too long: {sizes}{error.message}"
