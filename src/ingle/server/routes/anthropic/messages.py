"""Creating a message, and counting its prompt."""

from dataclasses import replace

from ingle.errors import ContextOverflow
from ingle.server.http.call import IGNORED_TOOLS, Call
from ingle.server.routes.anthropic.replies import AnthropicReply
from ingle.server.routes.anthropic.requests import CountTokensRequest, MessagesRequest
from ingle.types import Request


async def create_message(call: Call) -> None:
    """Continues a conversation, in Anthropic's words."""
    fields, request = await call.read(MessagesRequest, lambda body: (body, body.request()))
    call.report(IGNORED_TOOLS, (tool.type for tool in fields.tools if tool.type != "custom"))
    await AnthropicReply(fields).send(call, request)


async def count(call: Call) -> None:
    """The size of a conversation's prompt, even if the context could not hold it."""
    model, chat = await call.read(CountTokensRequest, lambda body: (body.model, body.chat()))
    try:
        tokens = len((await call.encode(model, Request(replace(chat, trim=False)))).tokens)
    except ContextOverflow as overflow:
        if overflow.tokens is None:
            raise
        tokens = overflow.tokens
    await call.send_json({"input_tokens": tokens})
