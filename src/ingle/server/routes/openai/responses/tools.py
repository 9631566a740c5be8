"""The kinds of tool. Models know only functions, so each kind is shown to them as one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from ingle.server.http.body import Fields
from ingle.server.http.errors import bad_field, given, required
from ingle.server.routes.common.field_types import JsonSchema, ToolList
from ingle.server.routes.openai.conversation import Mode
from ingle.types import Tool

Kind: TypeAlias = Literal["function", "custom", "tool_search"]

_DEFAULT_NAMESPACE = "functions"
_Name = Annotated[str, Field(min_length=1, max_length=256)]


def unnested(value: object) -> object:
    """Takes the chat dialect's shape too, which has a function's fields one level down."""
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        return {**value["function"], "type": "function"}
    return value


def shown_name(namespace: str | None, name: str) -> str:
    if not namespace or namespace == _DEFAULT_NAMESPACE:
        return name
    return f"{namespace.removesuffix('__')}__{name}"


@dataclass(frozen=True, slots=True)
class Offered:
    """A tool as the model sees it, and as its calls are reported."""

    tool: Tool
    kind: Kind
    name: str
    namespace: str | None


class InputFormat(Fields):
    type: Literal["text", "grammar"] = "text"
    syntax: Literal["lark", "regex"] = "lark"
    definition: str | None = None
    """A regex is enforced. A Lark grammar is shown and checked, but an input may still fail it."""


class ResponseTool(Fields):
    type: Annotated[str, Field(max_length=64)] = "function"
    """`function`, `custom`, `namespace` or a client's `tool_search`. Others are left out."""
    name: _Name | None = None
    description: str | None = None
    parameters: JsonSchema | None = None
    strict: bool = False
    format: InputFormat | None = None
    """Of a custom tool's input."""
    execution: str | None = None
    tools: ToolList["ResponseTool"] = Field(default_factory=list)
    """Of a namespace."""

    @property
    def usable(self) -> bool:
        if self.type == "tool_search":
            return self.execution == "client"
        return self.type in ("function", "custom", "namespace")

    def offered(self, param: str, namespace: str | None = None) -> Iterator[Offered]:
        if not self.usable:
            return
        if self.type == "tool_search":
            search = Tool(self.type, self.description, self.parameters)
            yield Offered(search, "tool_search", self.type, None)
        elif self.name is None:
            raise required(f"{param}.name")
        elif self.type == "function":
            name = shown_name(namespace, self.name)
            function = Tool(name, self.description, self.parameters, self.strict)
            yield Offered(function, "function", self.name, namespace)
        elif self.type == "custom":
            custom = self._custom(shown_name(namespace, self.name), param)
            yield Offered(custom, "custom", self.name, namespace)
        elif namespace is None:
            yield from self._members(param)
        else:
            raise bad_field(param, "is a namespace within a namespace.")

    def echo(self) -> dict[str, Any]:
        if self.type == "namespace":
            members = [tool.echo() for tool in self.tools if tool.usable]
            own = {"description": self.description or "", "tools": members}
            return {"type": self.type, "name": self.name, **own}
        if self.type == "function":
            return self.model_dump(include={"type", "name", "description", "parameters", "strict"})
        return self.model_dump(exclude_unset=True)

    def _members(self, param: str) -> Iterator[Offered]:
        # Once is enough: this may be an MCP server's whole manual.
        about = self.description
        for index, tool in enumerate(self.tools):
            for member in tool.offered(f"{param}.tools[{index}]", self.name):
                described = replace(member.tool, description=_join(about, member.tool.description))
                yield replace(member, tool=described)
                about = None

    def _custom(self, name: str, param: str) -> Tool:
        """Its one argument is the text. A grammar cannot be enforced within a quoted string."""
        text, form = {"type": "string"}, self.format or InputFormat()
        lark = rules = None
        if form.type == "grammar":
            definition = given(form.definition, f"{param}.format.definition")
            if form.syntax == "regex":
                text["pattern"] = f"^(?:{definition})$"
            else:
                lark = definition
                rules = f"The text in `input` must fit this Lark grammar:\n{lark}"
        parameters = {
            "type": "object",
            "properties": {"input": text},
            "required": ["input"],
            "additionalProperties": False,
        }
        return Tool(name, _join(self.description, rules), parameters, True, lark)


Tools = ToolList[Annotated[ResponseTool, BeforeValidator(unnested)]]


def offered(tools: Sequence[ResponseTool], param: str) -> dict[str, Offered]:
    """By the name that the model sees."""
    found = [one for index, tool in enumerate(tools) for one in tool.offered(f"{param}[{index}]")]
    for name, count in Counter(one.tool.name for one in found).items():
        if count > 1:
            raise bad_field(param, f"declares {name!r} more than once.")
    return {one.tool.name: one for one in found}


def ignored(tools: Sequence[ResponseTool]) -> Iterator[str]:
    """The types of those that are left out."""
    for tool in tools:
        yield from ignored(tool.tools) if tool.usable else (tool.type,)


class ResponseToolChoice(Fields):
    type: Annotated[str, Field(max_length=64)] = "function"
    """`function`, `custom`, `tool_search` or `allowed_tools`."""
    name: _Name | None = None
    namespace: _Name | None = None
    mode: Literal["auto", "required"] = "auto"
    tools: ToolList[Annotated["ResponseToolChoice", BeforeValidator(unnested)]] = Field(
        default_factory=list
    )

    def narrowed(self, tools: dict[str, Offered]) -> tuple[Mode, tuple[str, ...] | None]:
        match self.type:
            case "auto" | "none" | "required" as mode:
                return mode, None
            case "allowed_tools":
                allowed = (name for tool in self.tools for name in tool._names(tools))
                return self.mode, tuple(dict.fromkeys(allowed))
        if names := self._names(tools):
            return "required", tuple(names)
        raise bad_field("tool_choice", f"asks for {self.type!r}, which this server cannot run.")

    def echo(self) -> str | dict[str, Any]:
        if self.type in ("auto", "none", "required"):
            return self.type
        mode = {"mode": self.mode} if self.type == "allowed_tools" else {}
        return {"type": self.type, **self.model_dump(exclude_unset=True), **mode}

    def _names(self, tools: dict[str, Offered]) -> list[str]:
        if self.type == "namespace":
            return [shown for shown, tool in tools.items() if tool.namespace == self.name]
        if self.type not in ("function", "custom"):
            return [self.type] if self.type == "tool_search" and self.type in tools else []
        exact = shown_name(self.namespace, given(self.name, "tool_choice.name"))
        if exact in tools or self.namespace:
            return [exact]
        return [shown for shown, tool in tools.items() if tool.name == self.name] or [exact]


def _join(*texts: str | None) -> str | None:
    return "\n\n".join(filter(None, texts)) or None
