"""The models on this machine."""

from typing import Any

from ingle.models.pool import ModelEntry
from ingle.server.call import Call


async def list_models(call: Call) -> None:
    """The models on this machine."""
    entries = await call.pool.models()
    await call.send_json({"object": "list", "data": [_described(entry) for entry in entries]})


async def show_model(call: Call) -> None:
    """The model that answers to a name. The name may hold slashes."""
    await call.send_json(_described(await call.pool.model(call.http.path_params["id"])))


def _described(entry: ModelEntry) -> dict[str, Any]:
    context = entry.info.context_length if entry.info else None
    return {
        "id": entry.name,
        "object": "model",
        "created": int(entry.created),
        "owned_by": "ingle",
        "ready": entry.loaded,
        "context_length": context,
        "max_model_len": context,
        "capabilities": entry.capabilities,
    }
