"""The fields that chat completions and completions share."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ingle.errors import InvalidRequest
from ingle.server import limits
from ingle.server.body import Fields
from ingle.server.dialects.openai.constraints import ConstraintFields
from ingle.server.dialects.shapes import (
    CacheFields,
    Count,
    Limit,
    ModelName,
    Penalty,
    Probability,
    Seed,
    Stops,
    Temperature,
    TopK,
    unsupported,
)
from ingle.types import Chat, Completion, Request, Sampling


def _by_token(value: object) -> dict[int, float]:
    if not isinstance(value, dict):
        raise ValueError("must be a JSON object")
    for key, bias in value.items():
        if not (key.isascii() and key.isdigit() and len(key) < 10):
            raise ValueError(f"must have token ids as keys, not {key[:64]!r}")
        if type(bias) not in (int, float) or not -100 <= bias <= 100:
            raise ValueError(f"must have numbers from -100 to 100 as values, also for {key}")
    return {int(key): float(bias) for key, bias in value.items()}


class StreamOptions(Fields):
    include_usage: bool = False
    """End the stream with a chunk that has the usage and no choices."""


class GenerationFields(ConstraintFields, CacheFields):
    model: ModelName | None = None
    """Unset means the default model."""
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    max_tokens: Limit | None = None
    """0 makes no token. -1 is the same as unset."""
    max_completion_tokens: Limit | None = None
    """Goes before `max_tokens`."""
    n: Annotated[int, Field(ge=1, le=limits.CHOICES)] = 1
    stop: Stops = Field(default_factory=list)
    seed: Seed | None = None
    temperature: Temperature | None = None
    """0 is greedy."""
    top_p: Probability | None = None
    top_k: TopK | None = None
    """0 and -1 turn it off."""
    min_p: Probability | None = None
    xtc_probability: Probability | None = None
    xtc_threshold: Probability | None = None
    repetition_penalty: Annotated[float, Field(ge=0)] | None = None
    """0 and 1 turn it off."""
    repetition_context_size: Count | None = None
    """How many of the last tokens the penalty sees. 0 means all."""
    presence_penalty: Penalty | None = None
    presence_context_size: Count | None = None
    frequency_penalty: Penalty | None = None
    frequency_context_size: Count | None = None
    logit_bias: Annotated[
        dict[int, float], BeforeValidator(_by_token, json_schema_input_type=dict[str, float])
    ] = Field(default_factory=dict)
    """By token id, from -100 to 100."""
    top_logprobs: Annotated[int, Field(ge=-1, le=limits.TOP_LOGPROBS)] = 0
    """-1 is the same as 0."""
    draft_model: ModelName | None = None
    num_draft_tokens: Annotated[int, Field(ge=0, le=64)] | None = None
    best_of: Count | None = None
    """Refused if above `n`."""
    adapters: ModelName | None = None
    """A LoRA adapter that the server was started with."""
    prompt_logprobs: Annotated[Any, unsupported("use echo and logprobs on /v1/completions")] = None
    """Refused."""

    def request(self, prompt: Chat | Completion, top_logprobs: int | None) -> Request:
        if self.best_of is not None and self.best_of > self.n:
            raise InvalidRequest(
                "best_of above n is not supported: use n with logprobs, and pick one.",
                param="best_of",
            )
        limits_given = (self.max_completion_tokens, self.max_tokens)
        return Request(
            prompt=prompt,
            sampling=self._sampling(),
            max_tokens=next((limit for limit in limits_given if limit not in (None, -1)), None),
            choices=self.n,
            stop=tuple(stop for stop in self.stop if stop),
            top_logprobs=top_logprobs,
            constraint=self.constraint(),
            cache=self.cache,
            cache_salt=self.cache_salt,
            draft_model=self.draft_model or None,
            num_draft_tokens=self.num_draft_tokens,
            adapter=self.adapters or None,
        )

    def alternatives(self, logprobs: bool | None) -> int | None:
        """`Request.top_logprobs` for a boolean `logprobs`, which `top_logprobs` alone implies."""
        count = max(self.top_logprobs, 0)
        if logprobs is False and count:
            raise InvalidRequest("top_logprobs needs logprobs to be true.", param="top_logprobs")
        return count if logprobs or count else None

    def _sampling(self) -> Sampling:
        return Sampling(
            temperature=self.temperature,
            top_p=self.top_p,
            top_k=0 if self.top_k == -1 else self.top_k,
            min_p=self.min_p,
            repetition_penalty=1.0 if self.repetition_penalty == 0 else self.repetition_penalty,
            repetition_context_size=self.repetition_context_size,
            presence_penalty=self.presence_penalty,
            presence_context_size=self.presence_context_size,
            frequency_penalty=self.frequency_penalty,
            frequency_context_size=self.frequency_context_size,
            xtc_probability=self.xtc_probability,
            xtc_threshold=self.xtc_threshold,
            logit_bias=self.logit_bias,
            seed=self.seed,
        )
