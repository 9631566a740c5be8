"""The fields of a request for a response."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ingle.errors import InvalidRequest
from ingle.server.http import limits
from ingle.server.http.body import Fields
from ingle.server.http.errors import bad_field, given
from ingle.server.routes.common.field_types import (
    Count,
    Items,
    Limit,
    described,
    only_hosted_tools,
    text_or_list,
    unsupported,
)
from ingle.server.routes.openai.conversation import ChatOptions, Mode, as_choice
from ingle.server.routes.openai.generation import GenerationFields
from ingle.server.routes.openai.responses.items import (
    ReasoningOptions,
    Transcript,
    as_stored,
    kind_of,
)
from ingle.server.routes.openai.responses.store import Json
from ingle.server.routes.openai.responses.tools import (
    Offered,
    ResponseToolChoice,
    Tools,
    ignored,
    offered,
    unnested,
)
from ingle.types import Constraint, Message, Request

_Items = Annotated[
    list[dict[str, Any]] | None,
    Field(max_length=limits.MESSAGES, fail_fast=True),
    text_or_list(lambda text: {"role": "user", "content": text}, str | list[dict[str, Any]] | None),
]


class TextFormat(Fields):
    type: Literal["text", "json_object", "json_schema"] = "text"
    name: str | None = None
    description: str | None = None
    schema_: Annotated[dict[str, Any] | None, Field(alias="schema")] = None
    """Always enforced, whatever `strict` says."""
    strict: bool | None = None


class TextOptions(Fields):
    format: TextFormat = TextFormat(type="text")


class CacheOptions(Fields):
    prewarm: bool = False
    """Compute and cache the prompt, and make no token."""


@dataclass(frozen=True, slots=True)
class ResponsePlan:
    """A request in Ingle's terms, and what is needed to answer it in the dialect's."""

    request: Request
    tools: Mapping[str, Offered]
    ignored_tools: frozenset[str]
    inputs: Sequence[Json]
    """The request's own items, to store."""
    echo: Json
    """The fields that a response repeats."""
    packs_reasoning: bool


class ResponseRequest(GenerationFields, ChatOptions):
    input: _Items = None
    """A user's text, or items: messages, thoughts, calls, results and references."""
    messages: _Items = None
    """In place of `input`."""
    instructions: str | None = None
    """A system message, for this response only."""
    previous_response_id: str | None = None
    store: bool | None = None
    """Whether the response can be fetched and continued. Default: as `cache`."""
    tools: Tools = Field(default_factory=list)
    tool_choice: Annotated[
        ResponseToolChoice,
        BeforeValidator(unnested),
        BeforeValidator(as_choice, json_schema_input_type=Mode | ResponseToolChoice),
    ] = ResponseToolChoice(type="auto")
    text: TextOptions = TextOptions()
    reasoning: ReasoningOptions = ReasoningOptions()
    max_output_tokens: Limit | None = None
    include: Items[str] = Field(default_factory=list)
    """`message.output_text.logprobs` and `reasoning.encrypted_content` have an effect."""
    prompt_cache_options: CacheOptions = CacheOptions()
    metadata: dict[str, Any] = Field(default_factory=dict)
    max_tool_calls: Count | None = None
    """Counts calls of hosted tools, of which none is made."""
    prompt_cache_key: str | None = None
    safety_identifier: str | None = None
    n: Annotated[int, Field(ge=1, le=1)] = 1
    background: Annotated[Any, unsupported("keep the request open, or stream it")] = None
    conversation: Annotated[Any, unsupported("use previous_response_id")] = None
    prompt: Annotated[Any, unsupported("send the text as instructions")] = None
    context_management: Annotated[Any, unsupported("use truncation")] = None
    moderation: Annotated[Any, unsupported("there is no moderation model")] = None

    @property
    def stored(self) -> bool:
        if self.store and not self.cache:
            raise bad_field("store", "cannot be true while cache is false.")
        return self.cache and self.store is not False

    def references(self) -> list[str]:
        """The ids of the stored items that the input names."""
        items = self._items().items()
        return [item["id"] for param, item in items if kind_of(item, param) == "item_reference"]

    def plan(self, earlier: Sequence[Json], referenced: Mapping[str, Json]) -> ResponsePlan:
        own = {param: _resolved(item, param, referenced) for param, item in self._items().items()}
        transcript = self._transcript(earlier, own)
        if not (messages := transcript.messages()):
            raise bad_field("input", "is required, and must hold a message.")
        tools = offered(self.tools, "tools") | transcript.tools
        if len(tools) > limits.TOOLS:
            raise InvalidRequest(f"There are more than {limits.TOOLS} tools.", param="tools")
        effort = transcript.effort or self.reasoning.effort or self.reasoning_effort
        shown = tuple(one.tool for one in tools.values())
        chat = self.chat_of(messages, shown, *self.tool_choice.narrowed(tools))
        is_hosted = [not tool.usable for tool in self.tools]
        if is_hosted and all(is_hosted) and not tools and self.tool_choice.type == "auto":
            raise only_hosted_tools()
        logprobs = self.alternatives("message.output_text.logprobs" in self.include or None)
        request = self.request(replace(chat, reasoning_effort=effort), logprobs)
        if self.prompt_cache_options.prewarm:
            request = replace(request, max_tokens=0)
        elif self.max_output_tokens not in (None, -1):
            request = replace(request, max_tokens=self.max_output_tokens)
        inputs = [as_stored(item) for item in own.values()] if self.stored else []
        packs_reasoning = "reasoning.encrypted_content" in self.include
        left_out = frozenset((*ignored(self.tools), *transcript.ignored_tools))
        echo = self._echo(request, effort)
        return ResponsePlan(request, tools, left_out, inputs, echo, packs_reasoning)

    def own_constraints(self) -> Iterator[Constraint]:
        form = self.text.format
        if form.type == "json_object":
            yield Constraint("json_schema", {"type": "object"}, "text.format")
        elif form.type == "json_schema":
            schema = described(given(form.schema_, "text.format.schema"), form.description)
            yield Constraint("json_schema", schema, "text.format")

    def _items(self) -> dict[str, Json]:
        """By the name that an error gives each."""
        if self.input is not None and self.messages is not None:
            raise bad_field("messages", "cannot be used together with input.")
        name, items = ("messages", self.messages) if self.messages else ("input", self.input)
        return {f"{name}[{index}]": item for index, item in enumerate(items or ())}

    def _transcript(self, earlier: Sequence[Json], own: Mapping[str, Json]) -> Transcript:
        if len(earlier) + len(own) > limits.MESSAGES:
            raise InvalidRequest(
                f"The conversation has more than {limits.MESSAGES:,} items. Begin a new one.",
                param="previous_response_id",
            )
        transcript = Transcript()
        if self.instructions:
            transcript.say(Message("system", self.instructions))
        for index, item in enumerate(earlier):
            transcript.add(item, f"previous_response_id[{index}]")
        for param, item in own.items():
            transcript.add(item, param)
        return transcript

    def _echo(self, request: Request, effort: str | None) -> Json:
        as_given = {
            *("instructions", "previous_response_id", "parallel_tool_calls", "max_tool_calls"),
            *("temperature", "top_p", "metadata", "prompt_cache_key", "safety_identifier"),
        }
        form = self.text.format.model_dump(by_alias=True, exclude_unset=True)
        return self.model_dump(include=as_given) | {
            "tools": [tool.echo() for tool in self.tools if tool.usable],
            "tool_choice": self.tool_choice.echo(),
            "text": {"format": {"type": self.text.format.type, **form}},
            "reasoning": {"effort": effort, "summary": self.reasoning.summary},
            "presence_penalty": self.presence_penalty or 0.0,
            "frequency_penalty": self.frequency_penalty or 0.0,
            "max_output_tokens": request.max_tokens,
            "top_logprobs": request.top_logprobs or 0,
            "truncation": self.truncation or "disabled",
            "store": self.stored,
            "background": False,
            "service_tier": "default",
        }


def _resolved(item: Json, param: str, referenced: Mapping[str, Json]) -> Json:
    if kind_of(item, param) != "item_reference":
        return item
    if item["id"] not in referenced:
        raise bad_field(
            param,
            f"refers to {item['id'][:128]!r}, which is not stored, or is an id that "
            "a client chose. Send the item itself.",
        )
    return referenced[item["id"]]
