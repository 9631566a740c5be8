"""An OpenAI client that leaves the CPU to the servers.

While a reply arrives, each line only gets a timestamp. It is parsed when the reply is over.
"""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from ingle.errors import IngleError

Messages: TypeAlias = Sequence[Mapping[str, Any]]

_PATIENCE_SECONDS = 1800
# In full, since the servers' defaults differ.
_SAMPLING = {"temperature": 1, "top_k": 40, "top_p": 0.95, "min_p": 0}


class BenchError(IngleError):
    """The run cannot give figures that mean what they say."""


@dataclass(frozen=True, slots=True)
class TimedReply:
    text: str
    sent: float
    arrivals: tuple[float, ...]
    """When each chunk came that held text or ended the reply."""
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int | None

    @property
    def first_token_seconds(self) -> float:
        return self.arrivals[0] - self.sent

    @property
    def seconds_per_token(self) -> float:
        """Tokens are counted by the usage, for a chunk may hold several."""
        return (self.arrivals[-1] - self.arrivals[0]) / (self.completion_tokens - 1)


@dataclass(frozen=True, slots=True)
class BenchClient:
    name: str
    url: str
    """Without `/v1`."""
    model: str = "default_model"
    api_key: str | None = None
    sampled: bool = False

    def chat(
        self,
        messages: Messages,
        max_tokens: int,
        on_chunk: Callable[[int], None] | None = None,
        **fields: Any,
    ) -> TimedReply:
        """A streamed reply. `on_chunk` is told how many chunks have come."""
        body = {
            "model": self.model,
            "messages": messages,
            "max_tokens": max_tokens,
            **(_SAMPLING if self.sampled else {"temperature": 0}),
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        chunks = []
        sent = time.perf_counter()
        with self._request("/v1/chat/completions", body | fields) as response:
            for line in response:
                if line.startswith(b"data:"):
                    chunks.append((time.perf_counter(), line))
                    if on_chunk:
                        on_chunk(len(chunks))
            return self._parse(sent, chunks)

    def encode(self, messages: Messages) -> list[int]:
        """The prompt's tokens. Only Ingle has this route."""
        body = {"model": self.model, "messages": messages}
        return list(self.call("/v1/chat/token/encode", body)["encoded_tokens"])

    def call(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        with self._request(path, body) as response:
            return json.load(response)

    def text(self, path: str) -> str:
        with self._request(path, None) as response:
            return response.read().decode()

    @contextmanager
    def _request(self, path: str, body: Mapping[str, Any] | None) -> Iterator[HTTPResponse]:
        headers = {"Content-Type": "application/json"}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key}"
        try:
            url = urlsplit(self.url + path)
            connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
            with closing(connect(url.netloc, timeout=_PATIENCE_SECONDS)) as connection:
                content = json.dumps(body).encode() if body else None
                connection.request("POST" if body else "GET", url.path, content, headers)
                response = connection.getresponse()
                if response.status != 200:
                    said = " ".join(response.read(400).decode(errors="replace").split())
                    raise BenchError(f"{self.name} answered {path} with {response.status}: {said}")
                yield response
        except (OSError, HTTPException, ValueError, LookupError) as error:
            raise BenchError(f"A request to {self.name} for {path} failed: {error!r}") from error

    def _parse(self, sent: float, chunks: list[tuple[float, bytes]]) -> TimedReply:
        text, arrivals, usage, finished = "", [], None, False
        for arrived, line in chunks:
            data = line.removeprefix(b"data:").strip()
            if data == b"[DONE]":
                break
            chunk = json.loads(data)
            if chunk.get("error"):
                raise BenchError(f"{self.name} failed in mid-reply: {chunk['error']}")
            usage = chunk.get("usage") or usage
            for choice in chunk.get("choices") or ():
                delta = choice.get("delta") or {}
                text += delta.get("content") or ""
                finished = finished or bool(choice.get("finish_reason"))
                if finished or any(map(delta.get, ("content", "reasoning", "reasoning_content"))):
                    arrivals.append(arrived)
        if not finished or not usage:
            lacking = "usage" if finished else "finish_reason"
            raise BenchError(f"A reply from {self.name} ended without its {lacking}.")
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        counts = usage["prompt_tokens"], usage["completion_tokens"], cached
        return TimedReply(text, sent, tuple(arrivals), *counts)
