"""The fields that /api/chat and /api/generate share."""

from typing import Annotated

from pydantic import AliasChoices, Field, model_validator

from ingle.server.http import limits
from ingle.server.http.body import without_nulls
from ingle.server.http.errors import bad_field
from ingle.server.routes.common.field_types import CacheFields, Stops
from ingle.server.routes.common.foreign_fields import ForeignFields, names_of
from ingle.server.routes.common.sampling import PENALTY_WINDOW, SamplingFields
from ingle.server.routes.ollama.loading import LoadingFields
from ingle.server.routes.openai.constraints import ConstraintFields
from ingle.server.routes.openai.conversation import EffortField, TemplateFields
from ingle.types import Chat, Completion, Message, Request, Tool

_LIMIT_NAMES = AliasChoices("num_predict", "n_predict", "max_completion_tokens", "max_tokens")


class Options(SamplingFields):
    """Those that say how to load a model, such as `num_ctx` and `num_gpu`, have no effect."""

    num_predict: Annotated[int, Field(ge=-2, le=2**63 - 1, validation_alias=_LIMIT_NAMES)] = -1
    """0 makes no token. -1 and -2 are the same as unset."""
    stop: Stops = Field(default_factory=list)


class ReplyFields(LoadingFields, TemplateFields, ConstraintFields, CacheFields, ForeignFields):
    stream: bool = True
    options: Options = Options()
    reasoning_effort: EffortField = Field(
        None, validation_alias=AliasChoices("think", "reasoning_effort", "enable_thinking")
    )
    """True, false or a level. Unset leaves it to the model's template."""
    truncate: bool | None = None
    """Drop the oldest turns of a conversation that is too long."""
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=limits.TOP_LOGPROBS)] = 0

    @model_validator(mode="before")
    @classmethod
    def _with_stray_options(cls, data: object) -> object:
        """Takes an option that stands beside `options`, and a field that stands within it."""
        if not isinstance(data, dict) or not isinstance(options := data.get("options") or {}, dict):
            return data
        data, options = without_nulls(data), without_nulls(options)
        outer = {*names_of(TemplateFields), *names_of(ConstraintFields), *cls.foreign} - {"options"}
        inward = {name: data.pop(name) for name in names_of(Options) & data.keys()}
        outward = {name: options.pop(name) for name in outer & names_of(cls) & options.keys()}
        return outward | data | {"options": inward | options}

    def chat(self, messages: list[Message], tools: tuple[Tool, ...] = ()) -> Chat:
        return Chat(
            tuple(messages),
            tools,
            reasoning_effort=self.reasoning_effort,
            thinking_budget=self.thinking_budget,
            template_arguments=self.chat_template_kwargs,
            trim=self.truncate,
        )

    def request_for(self, prompt: Chat | Completion) -> Request:
        if self.top_logprobs and not self.logprobs:
            raise bad_field("top_logprobs", "needs logprobs to be true.")
        options = self.options
        return Request(
            prompt,
            options.sampling(PENALTY_WINDOW),
            None if options.num_predict < 0 else options.num_predict,
            stop=tuple(filter(None, options.stop)),
            top_logprobs=self.top_logprobs if self.logprobs else None,
            constraint=self.constraint(),
            cache=self.cache,
            cache_salt=self.cache_salt,
        )
