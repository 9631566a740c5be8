"""Creating a message, and counting its prompt."""

from dataclasses import replace

from ingle.errors import ContextOverflow
from ingle.server.http.call import IGNORED_TOOLS, Call
from ingle.server.outcome import whole
from ingle.server.routes.anthropic.events import MessageEvents
from ingle.server.routes.anthropic.replies import content_of, final_usage, head, stop_of
from ingle.server.routes.anthropic.requests import CountTokensRequest, MessagesRequest
from ingle.types import Request


async def create_message(call: Call) -> None:
    """Continues a conversation, in Anthropic's words."""
    fields, request = await call.read(MessagesRequest, lambda body: (body, body.request()))
    call.report(IGNORED_TOOLS, (tool.type for tool in fields.tools if tool.type != "custom"))
    events = MessageEvents(fields) if fields.stream else None
    async with call.start(fields.model, [request], events) as job:
        if events:
            events.job = job
            await call.stream(job, events)
            return
        [choice] = await whole(job)
        end = choice.finished
        content = {"content": content_of(choice, fields), "usage": final_usage(job, end)}
        await call.send_json(head(job.model) | content | stop_of(end, fields))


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
