"""Finds out how much of a schema llguidance can enforce, and names what it cannot."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from llguidance import LLMatcher, LLTokenizer

from ingle.chat.schemas.proofs import Schema
from ingle.chat.schemas.reduce import Unenforceable, places_of, reduce_schema
from ingle.engine.compiler import Grammar, GrammarError, compile_grammar, grammar_error, one_line
from ingle.errors import EngineError

_ESCAPES = {"json_allow_general_unicode_escapes": True}
# One layout only: whitespace cannot run away, and all between two values can be forced.
_LAYOUT = {
    "item_separator": ", ",
    "key_separator": ": ",
    "whitespace_flexible": False,
    **_ESCAPES,
}
_BYTES = LLTokenizer("byte")
_MOST_TRIALS = 128

# Keywords that llguidance enforces only in some uses, or that may contradict one another.
_SUSPECTS = (
    *("oneOf", "pattern", "patternProperties", "minProperties", "maxProperties", "multipleOf"),
    *("format", "minLength", "maxLength", "minItems", "maxItems", "exclusiveMinimum", "minimum"),
    *("exclusiveMaximum", "maximum", "allOf", "const", "enum", "required", "anyOf", "$ref"),
)


def enforceable(schema: Mapping[str, Any], strict: bool) -> Schema:
    """The schema, reduced so that it compiles. See `reduce_schema` for `strict`."""
    culprits: list[str] = []
    while schema_error(reduced := reduce_schema(schema, strict, culprits)):
        culprit, error = _next_culprit(schema, strict, culprits)
        if strict:
            raise Unenforceable(culprit, error)
        culprits.append(culprit)
    return reduce_schema(schema, strict, _faulty_places(schema, culprits)) if culprits else reduced


def _faulty_places(schema: Mapping[str, Any], keywords: list[str]) -> set[str]:
    """Put the keywords back wherever they do no harm, by halving."""
    groups = [places_of(schema, keywords)]
    ignored = set(groups[0])
    for _ in range(_MOST_TRIALS):
        if not groups:
            break
        group = groups.pop()
        if not schema_error(reduce_schema(schema, False, ignored.difference(group))):
            ignored.difference_update(group)
        elif len(group) > 1:
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
    return ignored


def _next_culprit(schema: Mapping[str, Any], strict: bool, known: list[str]) -> tuple[str, str]:
    """llguidance does not say where it stumbled, so leave out keywords until it is content."""
    ignored = list(known)
    error = schema_error(reduce_schema(schema, strict, ignored))
    for keyword in _SUSPECTS:
        ignored.append(keyword)
        if not (remaining := schema_error(reduce_schema(schema, strict, ignored))):
            return keyword, "its options may overlap" if keyword == "oneOf" else error
        error = remaining
    raise Unenforceable("properties", error)


def json_rule(schema: Schema) -> str:
    """The Lark expression for JSON that a reduced schema accepts."""
    return "%json " + json.dumps({"x-guidance": _LAYOUT, **schema})


def accepts(schema: Schema, text: str) -> bool:
    """Whether `text` is JSON that a reduced schema accepts, with its properties in order."""
    try:
        return is_sentence("start: %json " + json.dumps({"x-guidance": _ESCAPES, **schema}), text)
    except GrammarError:  # nothing fits it
        return False


def is_sentence(lark: str, text: str) -> bool:
    """Raises `GrammarError`, or `EngineError` if the text is too much for llguidance."""
    data = list(text.encode(errors="replace"))
    for _ in range(2):
        matcher = _matcher(lark).deep_copy()
        if matcher.try_consume_tokens(data) == len(data) and matcher.is_accepting():
            return True
        # A lexer that has hit a limit refuses all that is new to it. Only a mask tells of that.
        matcher.compute_bitmask()
        if not matcher.is_error() or "NoExtension" in matcher.get_error():
            return False
        # Copies share their lexer, so earlier texts may have used it up.
        _matcher.cache_clear()
    raise EngineError(f"The grammar failed: {one_line(matcher.get_error())}.")


@lru_cache(maxsize=64)
def _matcher(lark: str) -> LLMatcher:
    return compile_grammar(_BYTES, Grammar(lark))


def schema_error(schema: Schema) -> str:
    """Why a reduced schema does not compile. Empty if it does."""
    return grammar_error("start: " + json_rule(schema)).split("JSON schema: ")[-1]
