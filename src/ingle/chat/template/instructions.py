"""What Ingle itself tells a model, at the end of the system message, where the cache keeps it."""

import json
from dataclasses import replace

from ingle.chat.constraints.structure import answer_form
from ingle.chat.template.trimming import SYSTEM_ROLES
from ingle.types import Chat, Constraint, Message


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
