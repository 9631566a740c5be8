"""The routes of Responses."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from ingle.errors import ContextOverflow
from ingle.server.http.body import Fields, checked
from ingle.server.http.call import IGNORED_TOOLS, Call, Route
from ingle.server.http.errors import UnknownRoute, bad_field, openai_error
from ingle.server.http.keys import Client
from ingle.server.job import Job
from ingle.server.routes.openai.responses.events import Events
from ingle.server.routes.openai.responses.request import ResponsePlan, ResponseRequest
from ingle.server.routes.openai.responses.store import ResponseStore


class _Page(Fields):
    order: Literal["asc", "desc"] = "desc"
    after: str | None = None
    limit: Annotated[int, Field(ge=1, le=100, strict=False)] = 20


class _Handlers:
    def __init__(self, store: ResponseStore) -> None:
        self._store = store

    async def create(self, call: Call) -> None:
        """Answers an input, which may continue a stored response."""
        fields, plan, has_references = await self._read(call)
        call.report(IGNORED_TOOLS, plan.ignored_tools)
        unenforced = (name for name, one in plan.tools.items() if one.tool.input_grammar)
        call.report("x-ingle-unenforced-grammars", unenforced)
        events = Events(fields, plan)
        # Stored text must be erasable wherever it goes, also if this response is not stored.
        has_own_tag, key = fields.stored or has_references, events.response["id"]
        tag = key if has_own_tag else fields.previous_response_id or ""
        request = replace(plan.request, cache_tag=tag)
        try:
            waiting = events if fields.stream else None
            async with (
                self._store.attempt(key, call.client) if has_own_tag else nullcontext(),
                call.start(fields.model, [request], waiting) as job,
                aclosing(self._texts(job, events, plan, call.client)) as texts,
            ):
                if fields.stream:
                    await call.stream_texts(texts, events.content_type, events.fail)
                else:
                    async for _ in texts:
                        pass
                    await call.send_json(events.response)
        except ContextOverflow:
            if fields.stream:
                # As OpenAI does. Codex would not know a 400 for an overflow.
                await call.open_stream(events.content_type, events.fail)
            raise

    async def count(self, call: Call) -> None:
        """How many tokens the prompt of a response would have."""
        fields, plan, _ = await self._read(call)
        encoded = await call.encode(fields.model, plan.request)
        counted = {"object": "response.input_tokens", "input_tokens": len(encoded.tokens)}
        await call.send_json(counted)

    async def retrieve(self, call: Call) -> None:
        """A stored response."""
        if call.http.query_params.get("stream", "false").lower() != "false":
            raise bad_field("stream", "is not supported for a stored response.")
        await call.send_json(await self._store.response(call.http.path_params["id"], call.client))

    async def delete(self, call: Call) -> None:
        """Erases a response from store and cache. Later ones can be read, but not continued."""
        key = call.http.path_params["id"]
        # The cache first, so that the client can try again if that fails. The prompts of later
        # responses hold this one's text, and will not be needed again.
        tags = await self._store.cache_tags(key, call.client)
        await call.pool.erase(tags)
        await self._store.delete(key, tags, call.client)
        await call.send_json({"id": key, "object": "response.deleted", "deleted": True})

    async def list_input(self, call: Call) -> None:
        """The items before a stored response's output, by `order`, `after` and `limit`."""
        page = checked(_Page, dict(call.http.query_params))
        items = await self._store.inputs(call.http.path_params["id"], call.client)
        if page.order == "desc":
            items.reverse()
        if page.after is not None:
            # After the last of that id, or a client that reuses ids would page for ever.
            places = {item["id"]: place for place, item in enumerate(items, 1)}
            if page.after not in places:
                raise bad_field("after", "names no item of this response.")
            items = items[places[page.after] :]
        data = items[: page.limit]
        first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
        ends = {"first_id": first, "last_id": last, "has_more": len(items) > len(data)}
        await call.send_json({"object": "list", "data": data, **ends})

    async def _read(self, call: Call) -> tuple[ResponseRequest, ResponsePlan, bool]:
        """With whether it refers to stored items."""
        fields, references = await call.read(ResponseRequest, lambda one: (one, one.references()))
        previous = fields.previous_response_id
        earlier = [] if previous is None else await self._store.conversation(previous, call.client)
        referenced = await self._store.items(references, call.client) if references else {}
        return fields, await asyncio.to_thread(fields.plan, earlier, referenced), bool(referenced)

    async def _texts(
        self, job: Job, events: Events, plan: ResponsePlan, client: Client
    ) -> AsyncGenerator[str, None]:
        events.begin(job)
        yield events.wait()
        async for batch in job.batches():
            yield "".join(map(events.add, batch))
        # Before the last event, since a client may continue the moment it has that.
        if events.response["store"]:
            await self._store.save(events.response, plan.inputs, client)
        yield events.end()


async def _refuse_compaction(call: Call) -> None:
    """Refused: clients summarise a conversation themselves."""
    raise UnknownRoute("Compaction is not supported. Ask for a summary, or use truncation.")


def routes() -> list[Route]:
    answer = _Handlers(ResponseStore())
    return [
        Route("POST", ("/v1/responses",), answer.create, openai_error, ResponseRequest),
        Route("POST", ("/v1/responses/input_tokens",), answer.count, openai_error, ResponseRequest),
        Route("POST", ("/v1/responses/compact",), _refuse_compaction, openai_error),
        Route("GET", ("/v1/responses/{id}",), answer.retrieve, openai_error),
        Route("DELETE", ("/v1/responses/{id}",), answer.delete, openai_error),
        Route("GET", ("/v1/responses/{id}/input_items",), answer.list_input, openai_error),
    ]
