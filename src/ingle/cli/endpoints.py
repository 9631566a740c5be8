"""Asks a running server what a client must know of it."""

import asyncio
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2

from ingle.cli.connect.client_settings import Endpoint
from ingle.cli.run.speakers import server_client
from ingle.errors import IngleError, SettingsError
from ingle.models.names import DEFAULT_NAME
from ingle.server.presence import Presence, running_servers

# Most clients insist on some key.
_ANY_KEY = "none"


def server_at(port: int | None) -> Presence:
    servers = [one for one in running_servers() if port in (None, urlsplit(one.url).port)]
    if not servers:
        where = "on this machine" if port is None else f"on port {port}"
        raise SettingsError(f"No server runs {where}. Start one with `ingle serve --model MODEL`.")
    if len(servers) > 1 and port is None:
        urls = ", ".join(sorted(one.url for one in servers))
        raise SettingsError(f"Several servers run: {urls}. Choose one with --port.")
    return servers[0]


def endpoint_of(server: Presence, model: str | None) -> Endpoint:
    # Encoding loads the model. Only then is its context fitted to the memory.
    chat = {"model": model, "messages": [{"role": "user", "content": "Hi"}]}
    fetch(server, "/v1/chat/token/encode", "POST", json=chat)
    held = fetch(server, f"/v1/models/{quote(model or DEFAULT_NAME, safe='')}")
    name = held["id"]
    if not held["ready"]:
        raise SettingsError(f"The server unloaded {name} at once. Raise its --keep-alive.")
    if not name.isprintable():
        raise SettingsError(f"Settings cannot hold the name {name!r}. Rename the model.")
    sees_images = "vision" in held["capabilities"]
    key = server.api_key or _ANY_KEY
    return Endpoint(server.url, key, name, held["context_length"], sees_images)


def fetch(server: Presence, path: str, method: str = "GET", **content: Any) -> Any:
    """The JSON with which a route answers."""
    response = _ask(server, method, path, **content)
    if response.is_error:
        raise IngleError(response.json()["error"]["message"])
    return response.json()


def answers_to(server: Presence, host: str) -> bool:
    return _ask(server, "GET", "/healthcheck", headers={"host": host}).is_success


def _ask(server: Presence, method: str, path: str, **content: Any) -> httpx2.Response:
    async def exchange() -> httpx2.Response:
        async with server_client(server) as client:
            return await client.request(method, path, timeout=None, **content)

    try:
        return asyncio.run(exchange())
    except httpx2.TransportError:
        raise IngleError(f"The server at {server.url} does not answer.") from None
