"""OpenAI's chat completions, completions, embeddings and model list."""

from ingle.server.http.call import Route
from ingle.server.routes.openai.chat import ChatRequest, complete_chat
from ingle.server.routes.openai.completions import CompletionRequest, complete
from ingle.server.routes.openai.embeddings import EmbeddingRequest, RerankRequest, embed, rerank
from ingle.server.routes.openai.errors import error_body
from ingle.server.routes.openai.models import list_models, show_model

_CHAT_PATHS = ("/v1/chat/completions", "/chat/completions")

ROUTES = [
    Route("POST", _CHAT_PATHS, complete_chat, error_body, ChatRequest),
    Route("POST", ("/v1/completions",), complete, error_body, CompletionRequest),
    Route("POST", ("/v1/embeddings",), embed, error_body, EmbeddingRequest),
    Route("POST", ("/v1/rerank",), rerank, error_body, RerankRequest),
    Route("GET", ("/v1/models", "/models"), list_models, error_body),
    Route("GET", ("/v1/models/{id:path}",), show_model, error_body),
]
