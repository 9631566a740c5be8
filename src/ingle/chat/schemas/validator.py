"""Checks finished values against whole schemas.

A schema can make a validator run for years, and it keeps the interpreter meanwhile. So each check
runs this file as a process of its own, which imports nothing else of Ingle and so starts quickly.
"""

import faulthandler
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

SECONDS = 3
_MOST_BYTES = 2**29
_LONGEST_MESSAGE = 300


class CheckFailed(Exception):
    """The validator came to no verdict."""


def find_fault(schema: str, text: str, input_grammar: str | None = None) -> str | None:
    """Takes a standard schema and a value, both as JSON. The fault names the keyword."""
    command, question = [sys.executable, "-P", __file__], json.dumps([schema, text, input_grammar])
    run = subprocess.run(command, input=question, capture_output=True, text=True)
    if run.returncode:
        limits = f"{SECONDS} seconds and {_MOST_BYTES >> 20} MiB"
        raise CheckFailed(f"the validator did not finish within {limits}")
    fault: str | None = json.loads(run.stdout)
    return fault


def fault_of(schema: str, text: str, input_grammar: str | None = None) -> str | None:
    """The same, in this process and without limits."""
    import jsonschema_rs  # which no worker needs in its memory

    try:
        validator = jsonschema_rs.Draft202012Validator(
            json.loads(schema), validate_formats=True, offline=True
        )
        validator.validate(json.loads(text, object_pairs_hook=distinct))
    except jsonschema_rs.ValidationError as error:
        place = "".join(f"/{step}" for step in error.instance_path)
        fault = f"`{_keyword(error.schema_path)}` fails at #{place}: {error.message}"
        return fault[:_LONGEST_MESSAGE]
    except (ValueError, RecursionError) as error:
        return str(error)[:_LONGEST_MESSAGE]
    return _input_fault(input_grammar, json.loads(text)["input"]) if input_grammar else None


def _input_fault(lark: str, text: str) -> str | None:
    """A grammar that does not compile finds none, since no further try could fit it."""
    from llguidance import LLMatcher, LLTokenizer

    matcher = LLMatcher(LLTokenizer("byte"), LLMatcher.grammar_from_lark(lark), log_level=0)
    if matcher.is_error():
        return None
    data = list(text.encode(errors="replace"))
    fits = matcher.try_consume_tokens(data) == len(data) and matcher.is_accepting()
    return None if fits else "`input` does not fit its grammar"


def _keyword(path: Sequence[str | int]) -> str:
    """The first on the path that no grammar holds, since an error may name a part within it."""
    steps, keyword = iter(path), "type"
    for keyword in map(str, steps):
        if keyword in ("then", "else"):
            return "if"
        if keyword in ("propertyNames", "dependentRequired", "dependentSchemas"):
            break
        if keyword in ("properties", "patternProperties", "$defs", "allOf", "prefixItems"):
            next(steps, None)
    return keyword


def distinct(members: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in members).items():
        if count > 1:
            raise ValueError(f"the name {name!r} occurs twice in one object")
    return dict(members)


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    asked = json.load(sys.stdin)
    # Its timer needs no interpreter, and also ends a process whose parent is gone.
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    print(json.dumps(fault_of(*asked)))
