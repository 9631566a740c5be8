"""The models on this machine, for clients that ask in Anthropic's way."""

from datetime import UTC, datetime
from typing import Any

from ingle.pool.reports import ModelEntry
from ingle.server.http.call import Call


async def list_models(call: Call) -> None:
    """All on one page."""
    await call.pool.listing.foresee_all()
    models = [_described(entry) for entry in await call.pool.models()]
    first, last = (models[0]["id"], models[-1]["id"]) if models else (None, None)
    await call.send_json({"data": models, "has_more": False, "first_id": first, "last_id": last})


async def show_model(call: Call) -> None:
    await call.pool.listing.foresee(name := call.http.path_params["id"])
    await call.send_json(_described(await call.pool.model(name)))


def _described(entry: ModelEntry) -> dict[str, Any]:
    context = entry.context_length
    return {
        "type": "model",
        "id": entry.name,
        "display_name": entry.name,
        "created_at": datetime.fromtimestamp(entry.created, UTC).isoformat(),
        "lifecycle": "active",
        "max_input_tokens": context,
        "max_tokens": context,
    }
