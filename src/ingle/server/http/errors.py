"""The errors that only HTTP has, and the status of every error."""

from ingle.errors import (
    IngleError,
    InvalidOutput,
    InvalidRequest,
    LoadError,
    ModelInUse,
    ModelNotFound,
    NodeLost,
    Overloaded,
)


class Unauthorized(IngleError):
    code = "invalid_api_key"


class Forbidden(IngleError):
    code = "forbidden"


class UnknownRoute(IngleError):
    code = "unknown_url"


class NotStored(IngleError):
    code = "response_not_found"


class NoSuchImage(NotStored):
    code = "image_not_found"


class WrongMethod(IngleError):
    code = "method_not_allowed"


class TooLarge(IngleError):
    code = "request_too_large"


_STATUSES: dict[type[IngleError], int] = {
    InvalidRequest: 400,
    Unauthorized: 401,
    Forbidden: 403,
    ModelNotFound: 404,
    UnknownRoute: 404,
    NotStored: 404,
    WrongMethod: 405,
    ModelInUse: 409,
    TooLarge: 413,
    InvalidOutput: 422,
    Overloaded: 429,
    LoadError: 503,
    NodeLost: 503,
}


def status_of(error: IngleError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def headers_of(error: IngleError) -> dict[str, str]:
    if isinstance(error, Overloaded):
        return {"retry-after": "1"}
    if isinstance(error, Unauthorized):
        return {"www-authenticate": "Bearer"}
    return {}
