"""What the servers are asked to do, and what is measured."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, takewhile
from typing import Any, TypeAlias

import jsonschema_rs

from ingle.bench.client import BenchClient, BenchError, Messages, TimedReply
from ingle.bench.figures import Metric
from ingle.bench.servers import Server
from ingle.bench.writer import Writer

Figures: TypeAlias = dict[Metric, float]
Encode: TypeAlias = Callable[[Messages], list[int]]

LONG_PROMPT = 700
DEEP_PROMPT = 4000
PAUSE_BEFORE_KILL = 2.0
_CHUNKS_BEFORE_STALL = 8
_FIELDS: Mapping[str, Sequence[str | bool]] = {
    "responsible_department": ("maintenance", "accounting", "transport", "security"),
    "urgency_level": ("low", "medium", "high"),
    "overall_sentiment": ("positive", "neutral", "negative"),
    "mentions_damaged_equipment": (True, False),
    "requires_follow_up": (True, False),
}
_RECORD = {
    "type": "object",
    "properties": {
        name: {"type": "boolean"} if True in values else {"type": "string", "enum": values}
        for name, values in _FIELDS.items()
    },
    "required": list(_FIELDS),
    "additionalProperties": False,
}


@dataclass(frozen=True, slots=True)
class Attempt:
    """One server's go at one round. The writer gives every server the same prompts."""

    client: BenchClient
    writer: Writer
    server: Server | None = None
    """None for a server that the benchmark did not start."""
    encode: Encode | None = None


def warm_up(turn: Attempt) -> None:
    turn.client.chat(_talk(turn.writer.story_request(), system=turn.writer.prose(100)), 32)


def decode(turn: Attempt) -> Figures:
    reply = _long_reply(turn.client, turn.writer.story_request(), 96)
    return {Metric("decode", "ms/token", floor=1): 1000 * reply.seconds_per_token}


def cold(turn: Attempt) -> Figures:
    reply = turn.client.chat(_long_prompt(turn.writer), 1)
    return {Metric("cold", "s", floor=1): reply.first_token_seconds}


def long(turn: Attempt) -> Figures:
    """Also `deep`, which needs the same prompt."""
    system = turn.writer.prose(DEEP_PROMPT)
    reply = _long_reply(turn.client, turn.writer.story_request(), 64, system=system)
    return {
        Metric("long", "s", floor=1): reply.first_token_seconds,
        Metric("deep", "ms/token", floor=1): 1000 * reply.seconds_per_token,
    }


def fanout(turn: Attempt) -> Figures:
    system = turn.writer.prose(LONG_PROMPT)
    talks = [_talk(turn.writer.question(), system=system) for _ in range(8)]
    return {Metric("fanout", "s", floor=3): _span(at_once(turn.client, talks, 12))}


def agents(turn: Attempt) -> Figures:
    writer = turn.writer
    system = writer.prose(500)
    talks = [[_message("system", system)] for _ in range(3)]
    script: list[tuple[list[dict[str, str]], str, int]] = []
    for _ in range(3):
        script += [(talk, f"{writer.prose(30)} {writer.question()}", 16) for talk in talks]
        script.append(([_message("system", writer.prose(30))], "Give this a short title.", 8))
    exchanges: list[tuple[Messages, TimedReply]] = []
    for talk, text, max_tokens in script:
        talk.append(_message("user", text))
        reply = turn.client.chat(talk, max_tokens)
        exchanges.append((list(talk), reply))
        talk.append(_message("assistant", reply.text))
    replies = [reply for _, reply in exchanges]
    figures = {Metric("agents", "s", floor=1.4): _span(replies)}
    if turn.encode and all(reply.cached_tokens is not None for reply in replies):
        computed = sum(reply.prompt_tokens - (reply.cached_tokens or 0) for reply in replies)
        waste = Metric("agents: computed / never seen", "", better=None, ceiling=1.05)
        figures[waste] = computed / never_seen(exchanges, turn.encode)
    return figures


def never_seen(exchanges: Sequence[tuple[Messages, TimedReply]], encode: Encode) -> int:
    """The prompt tokens that lie beyond every earlier prompt and reply."""
    # The template's opening is known from the warm-up.
    seen, new = [encode(_talk("-", system="-"))], 0
    for talk, reply in exchanges:
        prompt = encode(talk)
        new += len(prompt) - max(_shared_length(prompt, earlier) for earlier in seen)
        answered = encode([*talk, _message("assistant", reply.text)])
        seen += [prompt, answered[: len(prompt) + reply.completion_tokens]]
    return new


def restart(turn: Attempt) -> Figures:
    server, talk = turn.server, _long_prompt(turn.writer)
    assert server
    server.client.chat(talk, 1)
    time.sleep(PAUSE_BEFORE_KILL)
    server.kill()
    killed = time.perf_counter()
    server.start()
    reply = server.client.chat(talk, 1)
    warm_up(Attempt(server.client, turn.writer))
    return {
        Metric("restart", "s", floor=30): reply.first_token_seconds,
        Metric("restart: start-up", "s"): reply.sent - killed,
    }


def schema(turn: Attempt) -> Figures:
    talks = [_talk(f"Classify this note as JSON: {turn.writer.sentence()}") for _ in range(4)]
    form = {"type": "json_schema", "json_schema": {"name": "note", "schema": _RECORD}}
    replies = [turn.client.chat(talk, 400, response_format=form) for talk in talks]
    for reply in replies:
        if not is_record(reply.text, _RECORD):
            raise BenchError(f"{turn.client.name} broke the schema with {reply.text!r}.")
    # The first is a warm-up for the server's grammar engine.
    return {Metric("schema", "s", floor=3.5): _span(replies[1:])}


def edit(turn: Attempt) -> Figures:
    code = turn.writer.code()
    request = f"```python\n{code}```\n\nRepeat the code above exactly, without any changes."
    reply = _long_reply(turn.client, request, 128)
    blocks = SequenceMatcher(None, code, reply.text, autojunk=False).get_matching_blocks()
    if sum(block.size for block in blocks if block.size >= 20) < len(reply.text) * 0.6:
        raise BenchError(
            f"The model did not repeat the code on {turn.client.name}, but said "
            f"{reply.text[:80]!r}. Leave out `edit` for this model."
        )
    return {Metric("edit", "ms/token", floor=1): 1000 * reply.seconds_per_token}


def stall(turn: Attempt) -> Figures:
    story, talk = turn.writer.story_request(), _long_prompt(turn.writer)
    newcomers: list[Future[TimedReply]] = []

    def interrupt(chunks: int) -> None:
        if chunks == _CHUNKS_BEFORE_STALL:
            newcomers.append(ThreadPoolExecutor(1).submit(turn.client.chat, talk, 1))

    stream = _long_reply(turn.client, story, 192, on_chunk=interrupt)
    if not newcomers:
        raise BenchError(f"{turn.client.name} does not stream, so `stall` has nothing to measure.")
    newcomer = newcomers[0].result()
    return {
        Metric("stall", "s", floor=15): longest_gap(stream, newcomer),
        # A server can keep its stream smooth by making the newcomer wait.
        Metric("stall: newcomer's first token", "s"): newcomer.first_token_seconds,
    }


def longest_gap(stream: TimedReply, newcomer: TimedReply) -> float:
    gaps = [
        end - start
        for start, end in pairwise(stream.arrivals)
        if end > newcomer.sent and start < newcomer.arrivals[0]
    ]
    if not gaps:
        raise BenchError("The stream of `stall` was over before the long prompt was sent.")
    return max(gaps)


def streams(turn: Attempt) -> Figures:
    return {
        Metric(f"streams: {count}", "tokens/s", better="higher"): throughput(turn, count, 64)
        for count in (1, 4, 16, 32)
    }


def throughput(turn: Attempt, count: int, max_tokens: int, **fields: Any) -> float:
    """Tokens a second of so many stories at once."""
    talks = [_talk(turn.writer.story_request()) for _ in range(count)]
    replies = at_once(turn.client, talks, max_tokens, **fields)
    return sum(reply.completion_tokens for reply in replies) / _span(replies)


# `restart` goes first, so that the servers' memory at the end shows all the other work.
WORKLOADS: Mapping[str, Callable[[Attempt], Figures]] = {
    workload.__name__: workload
    for workload in (restart, decode, cold, long, fanout, agents, schema, edit, stall, streams)
}


def _message(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}


def _talk(user: str, system: str | None = None) -> Messages:
    return [*([_message("system", system)] if system else []), _message("user", user)]


def _long_prompt(writer: Writer) -> Messages:
    return _talk("Summarise this.", system=writer.prose(LONG_PROMPT))


def _long_reply(
    client: BenchClient, request: str, tokens: int, system: str | None = None, **options: Any
) -> TimedReply:
    reply = client.chat(_talk(request, system), tokens, **options)
    if reply.completion_tokens < tokens / 4:
        raise BenchError(
            f"{client.name} stopped after {reply.completion_tokens} of {tokens} tokens, "
            "which is too few to time. Run again with another --seed."
        )
    return reply


def at_once(
    client: BenchClient, talks: Sequence[Messages], tokens: int, most: int = 0, **fields: Any
) -> list[TimedReply]:
    """Sends all at the same time, or `most` of them at a time."""
    threads = ThreadPoolExecutor(most or len(talks))
    try:
        return list(threads.map(lambda talk: client.chat(talk, tokens, **fields), talks))
    finally:
        # After a failure or Ctrl-C, the servers are killed first, which ends these threads.
        threads.shutdown(wait=False, cancel_futures=True)


def _span(replies: Sequence[TimedReply]) -> float:
    return max(reply.arrivals[-1] for reply in replies) - min(reply.sent for reply in replies)


def _shared_length(one: list[int], other: list[int]) -> int:
    return sum(takewhile(bool, (a == b for a, b in zip(one, other, strict=False))))


def is_record(text: str, schema: dict[str, Any]) -> bool:
    with suppress(ValueError):
        return jsonschema_rs.is_valid(schema, json.loads(text))
    return False
