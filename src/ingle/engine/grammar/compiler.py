"""Compiles grammars with llguidance, which releases the GIL meanwhile."""

import json
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from llguidance import LLMatcher, LLParserLimits, LLTokenizer

from ingle import quota

# Roomier than the library's defaults, which a thousand tools or a long enum exceed.
_LIMITS = partial(
    LLParserLimits,
    max_items_in_row=20_000,
    step_lexer_fuel=2_000_000,
    step_max_items=200_000,
    verbose_errors=False,
)
_USUAL_FUEL, _MOST_FUEL = 1_000_000, 10_000_000
_OUT_OF_FUEL = re.compile("fuel exhausted|too big")
_COSTLY_BYTES = 128 * 2**20
_costly = threading.Lock()
# llguidance would spell out forced text before each mask, with no limit on its length.
_UNFORCED = '%llguidance {"no_forcing": true}\nstart: @main'
_SHORT_SOURCE = 2000
_DEEP_STACK_BYTES = 250 * 2**20
_stack_size_lock = threading.Lock()
_T = TypeVar("_T")


class GrammarError(Exception):
    """A grammar does not compile. The caller knows which part of the request to blame."""


@dataclass(frozen=True, slots=True)
class Grammar:
    lark: str
    parts: tuple[tuple[str, str], ...] = ()
    """Further Lark grammars by name, which the first may use as `@name`."""


def compile_grammar(tokenizer: LLTokenizer, grammar: Grammar) -> LLMatcher:
    """A matcher at the start of `grammar`."""
    named = (("first", _UNFORCED), ("main", grammar.lark), *grammar.parts)
    source = json.dumps({"grammars": [{"name": n, "lark_grammar": lark} for n, lark in named]})
    matcher = _fuelled(partial(LLMatcher, tokenizer, log_level=0), source, LLMatcher.get_error)
    if not matcher.is_stopped():
        matcher.compute_bitmask()  # finds a grammar that allows nothing
    if matcher.is_error():
        raise GrammarError(one_line(matcher.get_error()))
    return matcher


def grammar_error(lark: str) -> str:
    """Why a grammar does not compile. Empty if it does."""
    error = _fuelled(LLMatcher.validate_grammar, lark, str)
    return error and one_line(error)


def one_line(error: str) -> str:
    """llguidance's messages quote the grammar at length."""
    if "NoExtension" in error:
        return "no text fits it"
    lines = [line.strip() for line in error.splitlines()]
    causes = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    return (causes or lines)[0][:200]


def _fuelled(work: Callable[..., _T], source: str, error_of: Callable[[_T], str]) -> _T:
    """With all its fuel a grammar takes seconds and cannot be stopped, so one at a time gets it."""
    quota.check()
    result = _with_room(partial(work, limits=_LIMITS(initial_lexer_fuel=_USUAL_FUEL)), source)
    if not _OUT_OF_FUEL.search(error_of(result)):
        return result
    with quota.untimed():
        quota.check()
        while not _costly.acquire(timeout=quota.TURN_SECONDS):
            quota.check()
    try:
        quota.require(_COSTLY_BYTES)
        return _with_room(partial(work, limits=_LIMITS(initial_lexer_fuel=_MOST_FUEL)), source)
    finally:
        _costly.release()


def _with_room(work: Callable[[str], _T], source: str) -> _T:
    """llguidance recurses along a grammar's references, and an overflow would end the process."""
    if len(source) <= _SHORT_SOURCE:
        return work(source)
    with ThreadPoolExecutor(1, "grammar") as executor:
        with _stack_size_lock:
            usual = threading.stack_size(_DEEP_STACK_BYTES)
            try:
                result = executor.submit(work, source)
            finally:
                threading.stack_size(usual)
        return result.result()
