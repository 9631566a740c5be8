"""Chat completions."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ingle.server.http.call import Call
from ingle.server.job import Piece
from ingle.server.outcome import Choice
from ingle.server.routes.common.field_types import Items, unsupported
from ingle.server.routes.openai.conversation import Conversation
from ingle.server.routes.openai.generation import GenerationFields
from ingle.server.routes.openai.logprobs import chat_logprobs
from ingle.server.routes.openai.replies import OpenAiReply
from ingle.types import Finished, Reasoning, Request, Text, ToolCallDelta


class ChatRequest(GenerationFields, Conversation):
    logprobs: bool | None = None
    include_reasoning: bool = True
    """False leaves the thought out of the reply."""
    modalities: Items[Literal["text"]] = Field(default_factory=list)
    audio: Annotated[Any, unsupported("replies are text")] = None
    web_search_options: Annotated[Any, unsupported("offer a search tool in tools")] = None
    moderation: Annotated[Any, unsupported("there is no moderation model")] = None

    def requests(self) -> list[Request]:
        return [self.request(self.chat(), self.alternatives(self.logprobs))]


async def complete_chat(call: Call) -> None:
    """Continues a conversation."""
    fields, requests = await call.read(ChatRequest, lambda body: (body, body.requests()))
    await _ChatReply(fields, requests).send(call)


class _ChatReply(OpenAiReply):
    id_prefix = "chatcmpl"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"

    def __init__(self, fields: ChatRequest, requests: list[Request]) -> None:
        super().__init__(fields, requests)
        self._with_reasoning = fields.include_reasoning
        self._begun: set[int] = set()
        self._named = 0

    def whole(self, choice: Choice) -> dict[str, Any]:
        content = None if choice.calls and not choice.text else choice.text
        message: dict[str, Any] = {"role": "assistant", "content": content, "refusal": None}
        message["annotations"] = []
        if choice.reasoning and self._with_reasoning:
            message |= _reasoning(choice.reasoning)
        if choice.calls:
            message["tool_calls"] = [_call(c.id, c.name, c.arguments) for c in choice.calls]
        return {
            "index": choice.finished.choice,
            "message": message,
            "logprobs": chat_logprobs(choice.logprobs) if self._with_logprobs else None,
            "finish_reason": choice.finished.reason,
        }

    def pieces(self, event: Piece) -> list[dict[str, Any]]:
        delta: dict[str, Any] = {}
        choice: dict[str, Any] = {"index": event.choice, "delta": delta, "finish_reason": None}
        match event:
            case Text():
                delta["content"] = event.text
                if event.logprobs:
                    choice["logprobs"] = chat_logprobs(event.logprobs)
            case Reasoning() if self._with_reasoning:
                delta |= _reasoning(event.text)
            case ToolCallDelta(id=str(call_id), name=str(name)):
                opening = _call(call_id, name, event.arguments)
                delta["tool_calls"] = [{"index": event.index, **opening}]
            case ToolCallDelta():
                more = {"arguments": event.arguments}
                delta["tool_calls"] = [{"index": event.index, "function": more}]
            case Finished():
                choice["finish_reason"] = event.reason
        return [*self._openings(event), choice]

    def _openings(self, event: Piece) -> list[dict[str, Any]]:
        """Chunks of their own: OpenAI's SDK counts the logprobs of a choice's first chunk twice.

        It also needs choices to appear in their order, whichever of them speaks first.
        """
        if event.choice in self._begun:
            return []
        self._begun.add(event.choice)
        unnamed = range(self._named, event.choice + 1)
        self._named += len(unnamed)
        deltas: dict[int, dict[str, Any]] = {
            index: {"role": "assistant", "content": None} for index in unnamed
        }
        if not isinstance(event, ToolCallDelta):
            deltas.setdefault(event.choice, {})["content"] = ""
        return [{"index": at, "delta": one, "finish_reason": None} for at, one in deltas.items()]


def _reasoning(text: str) -> dict[str, str]:
    """Clients are split over the field's name."""
    return {"reasoning": text, "reasoning_content": text}


def _call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
