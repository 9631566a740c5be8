"""OpenAI's Responses."""

from ingle.server.http.call import Route
from ingle.server.routes.openai.errors import error_body
from ingle.server.routes.openai.responses.handlers import Handlers, refuse_compaction
from ingle.server.routes.openai.responses.request import ResponseRequest
from ingle.server.routes.openai.responses.store import ResponseStore


def routes() -> list[Route]:
    answer = Handlers(ResponseStore())
    return [
        Route("POST", ("/v1/responses",), answer.create, error_body, ResponseRequest),
        Route("POST", ("/v1/responses/input_tokens",), answer.count, error_body, ResponseRequest),
        Route("POST", ("/v1/responses/compact",), refuse_compaction, error_body),
        Route("GET", ("/v1/responses/{id}",), answer.retrieve, error_body),
        Route("DELETE", ("/v1/responses/{id}",), answer.delete, error_body),
        Route("GET", ("/v1/responses/{id}/input_items",), answer.list_input, error_body),
    ]
