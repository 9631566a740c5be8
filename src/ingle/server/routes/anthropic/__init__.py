"""Anthropic's Messages API."""

from ingle.server.http.call import Route
from ingle.server.routes.anthropic.errors import error_body
from ingle.server.routes.anthropic.messages import count_tokens, create_message
from ingle.server.routes.anthropic.models import list_models, show_model
from ingle.server.routes.anthropic.requests import CountTokensRequest, MessagesRequest

HEADER = "anthropic-version"
"""Anthropic's clients send it with every request."""

ROUTES = [
    Route("POST", ("/v1/messages",), create_message, error_body, MessagesRequest),
    Route("POST", ("/v1/messages/count_tokens",), count_tokens, error_body, CountTokensRequest),
    Route("GET", ("/v1/models",), list_models, error_body, header=HEADER),
    Route("GET", ("/v1/models/{id:path}",), show_model, error_body, header=HEADER),
]

__all__ = ["HEADER", "ROUTES", "error_body"]
