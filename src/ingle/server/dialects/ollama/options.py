"""The fields that /api/chat and /api/generate share."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator

from ingle.errors import InvalidRequest
from ingle.server import limits
from ingle.server.body import Fields
from ingle.server.dialects.ollama.loading import LoadingFields
from ingle.server.dialects.shapes import (
    CacheFields,
    Penalty,
    Probability,
    Seed,
    Stops,
    Temperature,
    TopK,
)
from ingle.types import Chat, Completion, Constraint, Message, Request, Sampling, Tool

_LEVELS = ("low", "medium", "high", "max")
_PENALTY_WINDOW = 64


def _only_off(off: int) -> AfterValidator:
    def refuse(value: float) -> float:
        if value != off:
            raise ValueError(f"is not supported: leave it at {off}, and use top_p or min_p")
        return value

    return AfterValidator(refuse)


def _schema(value: object) -> dict[str, Any] | None:
    if isinstance(value, dict):
        return value
    if value not in ("", "json"):
        raise ValueError("must be 'json' or a JSON Schema")
    return {"type": "object"} if value else None


def _effort(value: object) -> str:
    if isinstance(value, bool):
        return "medium" if value else "none"
    if value not in _LEVELS:
        raise ValueError(f"must be true, false or one of {', '.join(_LEVELS)}")
    return str(value)


class Options(Fields):
    """Those that say how to load a model, such as `num_ctx` and `num_gpu`, have no effect."""

    num_predict: Annotated[int, Field(ge=-2, le=2**63 - 1)] = -1
    """0 makes no token. -1 and -2 are the same as unset."""
    stop: Stops = Field(default_factory=list)
    seed: Seed = -1
    """-1 is the same as unset."""
    temperature: Temperature | None = None
    top_p: Probability | None = None
    top_k: TopK | None = None
    min_p: Probability | None = None
    repeat_penalty: Annotated[float, Field(ge=0)] | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    repeat_last_n: Annotated[int, Field(ge=-1, le=2**31 - 1)] | None = None
    """How many of the last tokens the three penalties see. -1 means all."""
    mirostat: Annotated[int, _only_off(0)] = 0
    """Refused unless 0."""
    typical_p: Annotated[float, _only_off(1)] = 1.0
    """Refused unless 1."""
    tfs_z: Annotated[float, _only_off(1)] = 1.0
    """Refused unless 1."""

    def sampling(self) -> Sampling:
        top_k = self.top_k and max(self.top_k, 0)
        seed = None if self.seed == -1 else self.seed
        plain = Sampling(self.temperature, self.top_p, top_k, self.min_p, seed=seed)
        if self.repeat_last_n == 0:
            return replace(plain, repetition_penalty=1.0, presence_penalty=0, frequency_penalty=0)
        window = self.repeat_last_n and max(self.repeat_last_n, 0)
        return replace(
            plain,
            repetition_penalty=1.0 if self.repeat_penalty == 0 else self.repeat_penalty,
            repetition_context_size=window,
            presence_penalty=self.presence_penalty,
            presence_context_size=window,
            frequency_penalty=self.frequency_penalty,
            frequency_context_size=window,
            usual_context_size=_PENALTY_WINDOW,
        )


class ReplyFields(LoadingFields, CacheFields):
    stream: bool = True
    options: Options = Options()
    format: Annotated[
        dict[str, Any] | None,
        PlainValidator(_schema, json_schema_input_type=Literal["json"] | dict[str, Any] | None),
    ] = None
    """`json` for any object, or a JSON Schema."""
    think: Annotated[str | None, PlainValidator(_effort, json_schema_input_type=bool | str)] = None
    """True, false or a level. Unset leaves it to the model's template."""
    truncate: bool | None = None
    """Drop the oldest turns of a conversation that is too long."""
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=limits.TOP_LOGPROBS)] = 0

    def chat(self, messages: list[Message], tools: tuple[Tool, ...] = ()) -> Chat:
        return Chat(tuple(messages), tools, reasoning_effort=self.think, trim=self.truncate)

    def request_for(self, prompt: Chat | Completion) -> Request:
        if self.top_logprobs and not self.logprobs:
            raise InvalidRequest("top_logprobs needs logprobs to be true.", param="top_logprobs")
        options, schema = self.options, self.format
        return Request(
            prompt,
            options.sampling(),
            None if options.num_predict < 0 else options.num_predict,
            stop=tuple(filter(None, options.stop)),
            top_logprobs=self.top_logprobs if self.logprobs else None,
            constraint=None if schema is None else Constraint("json_schema", schema, "format"),
            cache=self.cache,
            cache_salt=self.cache_salt,
        )
