"""What a job's events add up to, in no dialect's words."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from ingle.errors import EngineError
from ingle.server.job import Job
from ingle.types import Finished, Reasoning, Text, TokenLogprob, ToolCall, ToolCallDelta


@dataclass(frozen=True, slots=True)
class Choice:
    text: str
    reasoning: str
    calls: tuple[ToolCall, ...]
    logprobs: tuple[TokenLogprob, ...]
    finished: Finished


@dataclass(slots=True)
class _ChoiceParts:
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: dict[int, list[ToolCallDelta]] = field(default_factory=dict)
    logprobs: list[TokenLogprob] = field(default_factory=list)

    def joined(self, finished: Finished) -> Choice:
        calls = tuple(
            ToolCall(call[0].id or "", call[0].name or "", "".join(d.arguments for d in call))
            for call in self.calls.values()
        )
        text, reasoning = "".join(self.text), "".join(self.reasoning)
        return Choice(text, reasoning, calls, tuple(self.logprobs), finished)


async def whole(job: Job) -> list[Choice]:
    """Joins the very events that a stream would send."""
    pieces = [_ChoiceParts() for _ in range(job.choices)]
    finished: dict[int, Finished] = {}
    async for batch in job.batches():
        for event in batch:
            match event:
                case Text():
                    pieces[event.choice].text.append(event.text)
                    pieces[event.choice].logprobs.extend(event.logprobs)
                case Reasoning():
                    pieces[event.choice].reasoning.append(event.text)
                case ToolCallDelta():
                    pieces[event.choice].calls.setdefault(event.index, []).append(event)
                case Finished():
                    finished[event.choice] = event
    return [choice.joined(finished[index]) for index, choice in enumerate(pieces)]


def arguments_of(text: str) -> dict[str, Any]:
    """A call's arguments, for dialects that send a mapping. Of a cut call, what was complete."""
    try:
        arguments: dict[str, Any] = from_json(text or "{}", allow_partial=True)
        json.dumps(arguments, allow_nan=False)
    except ValueError as error:
        raise EngineError(f"The model wrote arguments that JSON cannot carry: {error}.") from None
    return arguments


class Usage:
    """Counts each prompt once, however many choices continue it."""

    def __init__(self, job: Job, finished: Sequence[Finished]) -> None:
        self._timings = [end.timings for end in finished]
        # The choice that reused least computed the prompt. The others only copied it.
        by_falling_reuse = sorted(finished, key=lambda end: -end.timings.cache.reused)
        first = {end.choice // job.choices_each: end.timings for end in by_falling_reuse}
        self._first = list(first.values())
        self.prompt_tokens = sum(job.prompt_tokens)
        self.cached_tokens = sum(timings.cache.reused for timings in self._first)
        self.completion_tokens = sum(end.completion_tokens for end in finished)
        self.reasoning_tokens = sum(end.reasoning_tokens for end in finished)

    def timings(self) -> dict[str, Any]:
        """With llama-server's names. Choices run together, so the slowest one's time counts."""
        first, every = self._first, self._timings
        computed = self.prompt_tokens - self.cached_tokens
        # A choice's first token comes with the prompt's last step, and takes none of its own.
        later_tokens = max(0, self.completion_tokens - len(every))
        return {
            "queue_ms": round(1000 * max(t.queue_seconds for t in first), 3),
            "prompt_n": computed,
            **_rates("prompt", computed, max(t.prompt_seconds for t in first)),
            "predicted_n": self.completion_tokens,
            **_rates("predicted", later_tokens, max(t.reply_seconds for t in every)),
            "cache_n": self.cached_tokens,
            "cache_running_n": sum(t.cache.running for t in first),
            "cache_ram_n": sum(t.cache.ram for t in first),
            "cache_disk_n": sum(t.cache.disk for t in first),
            "cache_known_n": sum(t.cache.known for t in first),
            "draft_n": sum(t.drafted_tokens for t in every),
            "draft_n_accepted": sum(t.accepted_draft_tokens for t in every),
            "forced_n": sum(t.forced_tokens for t in every),
            "discarded_n": sum(t.discarded_tokens for t in every),
        }


def _rates(stage: str, tokens: int, seconds: float) -> dict[str, float]:
    return {
        f"{stage}_ms": round(1000 * seconds, 3),
        f"{stage}_per_token_ms": round(1000 * seconds / tokens, 3) if tokens else 0.0,
        f"{stage}_per_second": round(tokens / seconds, 3) if seconds else 0.0,
    }
