"""What `ingle run` talks to: a server on this machine, or a pool of its own."""

import base64
import json
import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2

from ingle.bulk.host import for_one_model
from ingle.errors import EngineError, IngleError
from ingle.models.names import hub_name
from ingle.pool import listing
from ingle.pool.pool import Pool
from ingle.server.presence import Presence, running_servers
from ingle.settings import ModelOptions, Settings
from ingle.settings.options import SETTINGS
from ingle.types import Accepted, Chat, Event, Finished, Message, Reasoning, Request, Text

REQUEST_FIELDS = {name: name for name, one in SETTINGS.items() if one.option.group == "Sampling"}
"""The settings that a request can take to a server, each with its field."""
REQUEST_FIELDS |= {"temp": "temperature", "chat_template_args": "chat_template_kwargs"}
_ASKING_SECONDS = listing.MODEL_SECONDS + 10


class Speaker(NamedTuple):
    reply: Callable[[Chat], AsyncGenerator[Event, None]]
    sees: bool


@asynccontextmanager
async def speaker_for(settings: Settings, name: str, *, alone: bool) -> AsyncIterator[Speaker]:
    for server in () if alone else running_servers():
        async with server_client(server) as client:
            if model := await _held_as(client, server, name):
                can = (await _describe(client, model)).get("capabilities", ())
                reply = partial(_served_reply, client, model, settings.for_model(model))
                yield Speaker(reply, sees="vision" in can)
                return
    pool = Pool(for_one_model(settings, name))
    try:
        await pool.load_default()
        info = (await pool.load(None)).info
        yield Speaker(partial(_own_reply, pool), sees=bool(info and "vision" in info.capabilities))
    finally:
        await pool.close()


async def _own_reply(pool: Pool, chat: Chat) -> AsyncGenerator[Event, None]:
    async with pool.generate(None, Request(chat)) as generation:
        yield generation.accepted
        async for event in generation:
            yield event


async def _served_reply(
    client: httpx2.AsyncClient, model: str, options: ModelOptions, chat: Chat
) -> AsyncGenerator[Event, None]:
    messages = [{"role": one.role, "content": _content(one)} for one in chat.messages]
    if options.system_prompt:
        messages.insert(0, {"role": "system", "content": options.system_prompt})
    body = {
        "model": model,
        "messages": messages,
        "stream": True,
        **{field: getattr(options, name) for name, field in REQUEST_FIELDS.items()},
        "truncation": "auto" if chat.trim else None,
    }
    try:
        async with client.stream("POST", "/v1/chat/completions", json=body, timeout=None) as reply:
            if reply.is_error:
                raise IngleError(json.loads(await reply.aread())["error"]["message"])
            yield Accepted(0, int(reply.headers.get("x-ingle-dropped-messages", 0)))
            async for line in reply.aiter_lines():
                if line.startswith("data: {"):
                    yield _event(json.loads(line.removeprefix("data: ")))
    except httpx2.TransportError:
        raise EngineError(f"The server at {client.base_url} went away.") from None


def _content(message: Message) -> str | list[dict[str, str]]:
    parts, start = [], 0
    for image in message.images:
        assert isinstance(image.source, bytes)
        parts.append({"type": "text", "text": message.content[start : image.offset]})
        parts.append({"type": "image", "image": base64.b64encode(image.source).decode()})
        start = image.offset
    return [*parts, {"type": "text", "text": message.content[start:]}] if parts else message.content


def _event(chunk: dict[str, Any]) -> Event:
    if "error" in chunk:
        raise EngineError(chunk["error"]["message"])
    [choice] = chunk["choices"]
    if choice["finish_reason"]:
        return Finished(0, choice["finish_reason"], chunk["timings"]["predicted_n"])
    if "reasoning" in choice["delta"]:
        return Reasoning(0, choice["delta"]["reasoning"])
    return Text(0, choice["delta"]["content"])


def server_client(server: Presence) -> httpx2.AsyncClient:
    # Only the server's own certificate is trusted, and that need not name the loopback address.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname = False
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if server.certificate and Path(server.certificate).is_file():
        tls.load_verify_locations(server.certificate)
    headers = {"x-api-key": server.api_key} if server.api_key else {}
    return httpx2.AsyncClient(base_url=server.url, headers=headers, verify=tls, trust_env=False)


async def _held_as(client: httpx2.AsyncClient, server: Presence, name: str) -> str | None:
    """The server's name for this very model. An alias may answer for it with another."""
    if os.path.lexists(name):
        listed = (await _get(client, "/v1/models")).get("data", ())
        places = {Path(server.folder, one["id"]).resolve(): one["id"] for one in listed}
        return places.get(Path(name).resolve())
    held: str | None = (await _describe(client, name)).get("id")
    if held is None or (asked := hub_name(name)) is None:
        return held
    found = hub_name(held)
    same = found and replace(found, tag=asked.tag and found.tag) == asked
    return held if same else None


async def _describe(client: httpx2.AsyncClient, name: str) -> dict[str, Any]:
    return await _get(client, f"/v1/models/{quote(name, safe='')}")


async def _get(client: httpx2.AsyncClient, path: str) -> dict[str, Any]:
    try:
        response = await client.get(path, timeout=_ASKING_SECONDS)
    except httpx2.TimeoutException:
        # It may have the model, and a second copy would lie outside its budget.
        raise EngineError(
            f"The server at {client.base_url} did not answer in {_ASKING_SECONDS:g} s. "
            "Try again, or stop it."
        ) from None
    except httpx2.TransportError:
        return {}
    return response.json() if response.is_success else {}
