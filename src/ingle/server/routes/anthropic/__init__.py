"""Anthropic's Messages API."""

from ingle.server.http.call import Route
from ingle.server.http.errors import anthropic_error
from ingle.server.routes.anthropic.messages import count, create_message
from ingle.server.routes.anthropic.models import list_models, show_model
from ingle.server.routes.anthropic.requests import CountTokensRequest, MessagesRequest

HEADER = "anthropic-version"
"""Anthropic's clients send it with every request."""

ROUTES = [
    Route("POST", ("/v1/messages",), create_message, anthropic_error, MessagesRequest),
    Route("POST", ("/v1/messages/count_tokens",), count, anthropic_error, CountTokensRequest),
    Route("GET", ("/v1/models",), list_models, anthropic_error, header=HEADER),
    Route("GET", ("/v1/models/{id:path}",), show_model, anthropic_error, header=HEADER),
]
