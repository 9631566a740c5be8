"""What Ingle itself tells a model, at the end of the system message, where the cache keeps it."""

import json
from collections.abc import Sequence
from dataclasses import replace

from ingle.chat.constraints.structure import answer_form
from ingle.chat.template.trimming import SYSTEM_ROLES
from ingle.types import Chat, Constraint, Message, Tool

EXAMPLE_CALL = ("function_name", {"argument_name": "value"})


def describe_tools(tools: Sequence[Tool], example: str) -> str:
    """`example` is `EXAMPLE_CALL` in the format that the model is to use."""
    described = (
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    )
    listing = "\n".join(
        json.dumps({key: value for key, value in tool.items() if value}, ensure_ascii=False)
        for tool in described
    )
    return (
        f"You can call these functions:\n<tools>\n{listing}\n</tools>\n\n"
        f"To call a function, reply in exactly this form:\n{example}\n"
        "You will then be given its result. "
        "When you have the results that you need, or no function fits, answer in plain words."
    )


def instructed(chat: Chat, text: str) -> Chat:
    first, *others = chat.messages
    if first.role not in SYSTEM_ROLES:
        return replace(chat, messages=(Message("system", text), *chat.messages))
    return replace(chat, messages=(replace(first, content=f"{first.content}\n\n{text}"), *others))


def with_schema_shown(chat: Chat, constraint: Constraint | None) -> Chat:
    """Only if the schema says more than its grammar does. Otherwise it would only cost tokens."""
    form = answer_form(constraint)
    if not (chat.messages and constraint and form and form.says_more):
        return chat
    schema = json.dumps(constraint.value, ensure_ascii=False)
    return instructed(chat, f"Give your answer as JSON that fits this schema:\n{schema}")
