"""Ollama's API."""

from ingle import __version__
from ingle.server.http.call import Call, Route
from ingle.server.routes.ollama import embed, models
from ingle.server.routes.ollama.chat import OllamaChatRequest, chat
from ingle.server.routes.ollama.errors import error_body
from ingle.server.routes.ollama.generate import GenerateRequest, generate

_API_VERSION = "0.24.0"
"""Clients compare it to decide what they may send, so it is that of the API, and not Ingle's."""
_PUBLISHING = ("/api/create", "/api/copy", "/api/push")


async def _version(call: Call) -> None:
    """The release of Ollama whose API this is, and Ingle's own."""
    await call.send_json({"version": _API_VERSION, "ingle": __version__})


ROUTES = [
    Route("POST", ("/api/chat",), chat, error_body, OllamaChatRequest),
    Route("POST", ("/api/generate",), generate, error_body, GenerateRequest),
    Route("POST", ("/api/embed",), embed.embed, error_body, embed.EmbedRequest),
    Route("POST", ("/api/embeddings",), embed.embed_prompt, error_body, embed.EmbedPromptRequest),
    Route("GET", ("/api/tags",), models.list_models, error_body),
    Route("GET", ("/api/ps",), models.list_running, error_body),
    Route("POST", ("/api/show",), models.show, error_body, models.NamedModel),
    Route("POST", ("/api/pull",), models.pull, error_body, models.PullRequest, "admin"),
    Route("DELETE", ("/api/delete",), models.delete, error_body, models.NamedModel, "admin"),
    Route("POST", _PUBLISHING, models.refuse_publishing, error_body),
    Route("POST", ("/api/blobs/{digest}",), models.refuse_publishing, error_body),
    Route("GET", ("/api/version",), _version, error_body),
]

__all__ = ["ROUTES", "error_body"]
