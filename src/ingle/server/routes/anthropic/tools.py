"""Tools as a request declares them, and the choice among them."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field

from ingle.errors import InvalidRequest
from ingle.server.http import limits
from ingle.server.http.body import Fields
from ingle.server.http.errors import bad_field, required
from ingle.server.routes.common.field_types import Items, JsonSchema
from ingle.types import Tool

# The client would run these, but only Anthropic's models know what arguments they take.
_WITHOUT_SCHEMA = ("bash_", "browser_", "computer_", "memory_", "text_editor_")


class ToolDefinition(Fields):
    type: str = "custom"
    """Tools that Anthropic's servers run, such as web search, are left out of the prompt."""
    name: Annotated[str, Field(max_length=256)] = ""
    description: str | None = None
    input_schema: JsonSchema | None = None
    input_examples: Items[dict[str, Any]] = Field(default_factory=list)
    """Added to the description."""
    strict: bool = False
    """Refuse the request if a part of the schema cannot be enforced."""
    defer_loading: bool = False
    """Leave the tool out until a `tool_reference` or a `tool_addition` names it."""

    def tool(self, param: str) -> Tool | None:
        if self.type.startswith(_WITHOUT_SCHEMA):
            raise bad_field(
                f"{param}.type",
                f"{self.type[:64]!r} is not supported: declare it as a custom tool, "
                "with an input_schema.",
            )
        if self.type != "custom":
            return None
        if not self.name or self.input_schema is None:
            raise required(f"{param}.{'input_schema' if self.name else 'name'}")
        description = self.description
        if self.input_examples:
            examples = (json.dumps(example, ensure_ascii=False) for example in self.input_examples)
            description = "\n".join((description or "", "Examples of input:", *examples)).lstrip()
        return Tool(self.name, description, self.input_schema, self.strict)


class ToolChange(Fields):
    type: Literal["tool_reference", "tool_definition"]
    name: str | None = None
    definition: ToolDefinition | None = None


class ToolUseChoice(Fields):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool = False


class Toolbox:
    """The tools that a conversation has come to show, and those of them that may be called."""

    def __init__(self, declared: list[ToolDefinition]) -> None:
        self._known: dict[str, Tool] = {}
        self._shown: dict[str, bool] = {}
        """Whether each may be called. One that is removed stays in the prompt, and so cached."""
        # With no server to search them, the model could never come by the deferred ones.
        shows_all = any(tool.type.startswith("tool_search_") for tool in declared)
        for index, definition in enumerate(declared):
            if tool := definition.tool(f"tools[{index}]"):
                if tool.name in self._known:
                    raise bad_field("tools", f"declares {tool.name!r} more than once.")
                self._known[tool.name] = tool
                if shows_all or not definition.defer_loading:
                    self._shown[tool.name] = True

    @property
    def shown(self) -> tuple[Tool, ...]:
        return tuple(self._known[name] for name in self._shown)

    @property
    def callable(self) -> tuple[str, ...] | None:
        """None if all that are shown may be called."""
        names = tuple(name for name, allowed in self._shown.items() if allowed)
        return names if len(names) < len(self._shown) else None

    def offer(self, name: str) -> str:
        """Returns what tells the model so. History may name a tool that is gone by now."""
        if name in self._known:
            self._shown[name] = True
        return f"The tool {name} is now available."

    def change(self, change: ToolChange, param: str, *, adds: bool) -> str:
        name = change.name
        if change.definition:
            name = change.definition.name
            if tool := change.definition.tool(f"{param}.definition"):
                self._known[name] = tool
                if len(self._known) > limits.TOOLS:
                    raise InvalidRequest(f"There are more than {limits.TOOLS} tools.", param=param)
        if not name:
            raise required(f"{param}.name")
        if adds:
            return self.offer(name)
        if name in self._shown:
            self._shown[name] = False
        return f"The tool {name} is no longer available."
