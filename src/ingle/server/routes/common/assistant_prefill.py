"""At Anthropic and Ollama, a conversation that ends with the assistant's text is continued."""

from dataclasses import replace

from ingle.types import Chat, Message


def left_open(chat: Chat) -> Chat:
    last = chat.messages[-1] if chat.messages else None
    if last is None or last.role != "assistant" or last.tool_calls:
        return chat
    # Some clients send the empty message that the reply is going to fill.
    if last == Message("assistant"):
        return replace(chat, messages=chat.messages[:-1])
    return replace(chat, prefill=True)
