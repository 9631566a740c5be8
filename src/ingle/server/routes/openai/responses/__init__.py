"""OpenAI's Responses."""

from ingle.server.http.call import Route
from ingle.server.http.errors import openai_error
from ingle.server.routes.openai.responses.handlers import Handlers, refuse_compaction
from ingle.server.routes.openai.responses.request import ResponseRequest
from ingle.server.routes.openai.responses.store import ResponseStore


def routes() -> list[Route]:
    answer = Handlers(ResponseStore())
    return [
        Route("POST", ("/v1/responses",), answer.create, openai_error, ResponseRequest),
        Route("POST", ("/v1/responses/input_tokens",), answer.count, openai_error, ResponseRequest),
        Route("POST", ("/v1/responses/compact",), refuse_compaction, openai_error),
        Route("GET", ("/v1/responses/{id}",), answer.retrieve, openai_error),
        Route("DELETE", ("/v1/responses/{id}",), answer.delete, openai_error),
        Route("GET", ("/v1/responses/{id}/input_items",), answer.list_input, openai_error),
    ]
