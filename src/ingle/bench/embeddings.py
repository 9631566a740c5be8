"""The workload for an embedder. It runs only when it is named, and alone."""

import time
from collections.abc import Sequence

from ingle.bench.client import BenchClient, BenchError
from ingle.bench.figures import Metric
from ingle.bench.workloads import Attempt, Figures

EMBED = "embed"
_DOCUMENT_WORDS = (10, 25, 50, 100) * 32
_QUERIES = 64


def embed(turn: Attempt) -> Figures:
    documents = [turn.writer.prose(words) for words in _DOCUMENT_WORDS]
    queries = [turn.writer.prose(10) for _ in range(_QUERIES)]
    batched = _seconds(turn.client, documents)
    singly = sum(_seconds(turn.client, [query]) for query in queries)
    return {
        Metric(EMBED, "texts/s", better="higher", floor=0.95): len(documents) / batched,
        Metric("embed: one query", "ms"): 1000 * singly / len(queries),
    }


def warm_up_embedder(turn: Attempt) -> None:
    _seconds(turn.client, [turn.writer.prose(words) for words in _DOCUMENT_WORDS[:8]])


def count_words(text: str) -> int:
    """Stands in for a count of tokens, since an embedder has no route that gives one."""
    return len(text.split())


def _seconds(client: BenchClient, texts: Sequence[str]) -> float:
    # OpenAI's SDKs ask for base64 unless they are told otherwise.
    body = {"model": client.model, "input": texts, "encoding_format": "base64"}
    began = time.perf_counter()
    data = client.call("/v1/embeddings", body).get("data") or ()
    seconds = time.perf_counter() - began
    if sum(bool(one.get("embedding")) for one in data) != len(texts):
        raise BenchError(f"{client.name} did not give a vector for each of {len(texts)} texts.")
    return seconds
