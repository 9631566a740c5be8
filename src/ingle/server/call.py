"""One HTTP request and its response, and how a dialect declares the routes that it answers."""

import json
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from starlette.requests import Request as HttpRequest
from starlette.types import Send

from ingle.errors import IngleError
from ingle.models.pool import Pool
from ingle.server.body import Fields, translate_body
from ingle.server.guard import Access
from ingle.server.job import Job, Piece
from ingle.server.metrics import Metrics
from ingle.server.refusals import headers_of, status_of
from ingle.types import Progress, Request

T = TypeVar("T")
F = TypeVar("F", bound=Fields)

# Only ASCII goes out: some clients split a stream's lines at U+2028 too.
to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


class Stream(Protocol):
    """Spells a job's events in a dialect."""

    content_type: str

    def add(self, event: Piece | Progress) -> str: ...

    def end(self) -> str: ...

    def fail(self, error: IngleError) -> str: ...


@dataclass(frozen=True)
class Route:
    method: str
    paths: tuple[str, ...]
    handler: Callable[["Call"], Awaitable[None]]
    """Answers through the call, or raises IngleError. Its docstring describes the route."""
    error_body: Callable[[IngleError], dict[str, Any]]
    fields: type[Fields] | None = None
    access: Access = "key"


class Call:
    def __init__(self, http: HttpRequest, send: Send, pool: Pool, metrics: Metrics) -> None:
        self.http = http
        self.pool = pool
        self.body = bytearray()
        self.headers: dict[str, str] = {}
        """Sent with whatever the response turns out to be."""
        self.status: int | None = None
        """Set once the response is complete. For a stream that failed, that failure's status."""
        self.began = time.monotonic()
        self._send = send
        self._metrics = metrics
        self._stream: Stream | None = None

    async def read(self, fields: type[F], translate: Callable[[F], T]) -> T:
        body, self.body = self.body, bytearray()
        return await translate_body(body, fields, translate)

    def start(
        self, model: str | None, requests: Sequence[Request]
    ) -> AbstractAsyncContextManager[Job]:
        def observe() -> None:
            self._metrics.first_token.observe(time.monotonic() - self.began)

        return Job.start(self.pool, model, requests, on_first_token=observe)

    async def send(self, content: bytes, content_type: str, status: int = 200) -> None:
        headers = {"content-type": content_type, "content-length": str(len(content))}
        await self._open(status, headers)
        await self._close(content, status)

    async def send_json(self, content: object, status: int = 200) -> None:
        await self.send(to_json(content).encode(), "application/json", status)

    async def stream(self, job: Job, stream: Stream) -> None:
        self._stream = stream
        unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no"}
        await self._open(200, {"content-type": stream.content_type, **unbuffered})
        async for batch in job.batches():
            if body := "".join(map(stream.add, batch)).encode():
                await self._send({"type": "http.response.body", "body": body, "more_body": True})
        await self._close(stream.end().encode(), 200)

    async def fail(self, error: IngleError, route: Route) -> None:
        if self._stream:
            await self._close(self._stream.fail(error).encode(), status_of(error))
        else:
            self.headers |= headers_of(error)
            await self.send_json(route.error_body(error), status_of(error))

    async def _open(self, status: int, headers: Mapping[str, str]) -> None:
        every = {"x-content-type-options": "nosniff", **self.headers, **headers}
        encoded = [(name.encode(), value.encode("latin-1")) for name, value in every.items()]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def _close(self, body: bytes, status: int) -> None:
        self.status = status
        await self._send({"type": "http.response.body", "body": body})
