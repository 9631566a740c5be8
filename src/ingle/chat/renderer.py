"""A conversation as the text of a prompt: adapted, escaped and put through the right template."""

from collections.abc import Mapping
from typing import Any

from ingle.chat.abilities import probe
from ingle.chat.conversation import adapt
from ingle.chat.escaping import Escaper
from ingle.chat.template import PLAIN, Template
from ingle.chat.tokenizer import well_formed
from ingle.errors import InvalidRequest, LoadError
from ingle.settings import ModelOptions
from ingle.types import Chat

_RESERVED = ("messages", "tools")


class Renderer:
    """Renders either the conversations that have tools, or those that have none."""

    def __init__(
        self, template: Template, escaper: Escaper, options: ModelOptions, *, with_tools: bool
    ) -> None:
        for name in _RESERVED:
            if name in options.chat_template_args:
                raise LoadError(f"--chat-template-args may not set `{name}`.")
        self.template = template
        self.abilities = probe(template, with_tools=with_tools)
        self._escaper = escaper
        self._options = options

    def render(self, chat: Chat) -> str:
        """The text, still escaped: every marker in it is the template's own."""
        shapes = self.abilities.shapes
        try:
            messages = [shapes.message(message) for message in adapt(chat.messages, self.abilities)]
            return self.template.render(
                [self._escape(message) for message in messages],
                self._escaper.escape(shapes.tools(chat.tools)),
                self._variables(chat),
            )
        except InvalidRequest as error:
            reason = well_formed(self._escaper.restore(error.message))
            raise InvalidRequest(reason, param=error.param) from error
        except RecursionError as error:
            raise InvalidRequest(
                "The arguments of a tool call are nested too deeply.", param="messages"
            ) from error

    def _escape(self, message: Mapping[str, Any]) -> dict[str, Any]:
        escaped = {key: self._escaper.escape(value) for key, value in message.items()}
        if message["role"] == "assistant":
            escaped["content"] = self._escaper.escape_reply(message["content"])
        return escaped

    def _variables(self, chat: Chat) -> dict[str, Any]:
        for name in _RESERVED:
            if name in chat.template_arguments:
                raise InvalidRequest(
                    f"chat_template_kwargs may not set `{name}`.", param="chat_template_kwargs"
                )
        given = dict(self._options.chat_template_args)
        if chat.reasoning_effort is not None:
            thinks = chat.reasoning_effort != "none"
            given |= {"enable_thinking": thinks, "thinking": thinks}
            given["reasoning_effort"] = chat.reasoning_effort
        if "enable_thinking" in chat.template_arguments:
            # A template that knows both names prefers `thinking`, which would undo the request's.
            given.pop("thinking", None)
        given |= chat.template_arguments
        variables = {name: self._escaper.escape(value) for name, value in given.items()}
        if self.template.source is PLAIN and chat.role_mapping:
            # It stands in for a template, so its markers count.
            variables["role_mapping"] = chat.role_mapping
        return variables
