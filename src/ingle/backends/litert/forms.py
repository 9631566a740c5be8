"""Schemas, patterns and forced calls, for a runtime that enforces only a schema or a pattern."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import litert_lm
from llguidance import LLTokenizer

from ingle.backends.litert.fields import refusal
from ingle.chat.schemas.enforce import accepts, enforceable
from ingle.chat.structure import CallableTool, Structure
from ingle.engine.compiler import Grammar, GrammarError, compile_grammar
from ingle.errors import InvalidRequest
from ingle.types import Constraint

# With a byte-level tokenizer, the library fails on any space that a grammar demands.
_COMPACT = {"x-guidance": {"whitespace_flexible": False}}
_BYTES = LLTokenizer("byte")


@dataclass(frozen=True, slots=True)
class Form:
    param: str
    format: Any
    """For the library's constrained decoding."""
    fits: Callable[[str], bool]
    is_json: bool
    is_call: bool = False
    """Whether the text is `{"name":…,"arguments":…}`, and stands for a call."""


def form_of(structure: Structure, constraint: Constraint | None) -> Form | None:
    """`structure` has found fault already with what no backend can enforce."""
    if structure.must_call:
        calls = [_call(index, tool) for index, tool in enumerate(structure.tools)]
        return _json_form("tool_choice", {"anyOf": calls}, is_call=True)
    if any(tool.strict for tool in structure.tools):
        raise refusal("tools", "strict tools, unless tool_choice forces a call")
    if constraint is None or structure.answer is None:
        return None
    param, value = constraint.param, constraint.value
    if structure.tools:
        raise refusal(param, f"{param} while tools may be called")
    if constraint.kind == "lark":
        raise refusal(param, f"the grammar in {param}")
    if not isinstance(value, str | tuple):
        return _json_form(param, enforceable(value, strict=True))
    try:
        matcher = compile_grammar(_BYTES, Grammar(structure.answer))
    except GrammarError as error:
        raise InvalidRequest(f"{param} cannot be enforced: {error}.", param=param) from None

    def fits(text: str) -> bool:
        own, data = matcher.deep_copy(), list(text.encode())
        return own.try_consume_tokens(data) == len(data) and own.is_accepting()

    pattern = value if isinstance(value, str) else "|".join(map(_literal, value))
    return Form(param, litert_lm.ResponseFormat.regex(pattern), fits, is_json=False)


def _json_form(param: str, schema: dict[str, Any], is_call: bool = False) -> Form:
    enforced = litert_lm.ResponseFormat.json(_COMPACT | schema)
    return Form(param, enforced, partial(accepts, schema), is_json=True, is_call=is_call)


def _call(index: int, tool: CallableTool) -> dict[str, Any]:
    # With an id of its own, its references still lead to its own definitions.
    arguments = json.loads(tool.schema) | {"$id": f"urn:tool:{index}"}
    return {
        "type": "object",
        "properties": {"name": {"const": tool.name}, "arguments": arguments},
        "required": ["name", "arguments"],
        "additionalProperties": False,
    }


def _literal(text: str) -> str:
    return "".join(letter if letter.isalnum() else f"\\x{{{ord(letter):x}}}" for letter in text)
