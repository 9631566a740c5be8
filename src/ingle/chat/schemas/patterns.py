"""Regular expressions as authors write them, and as llguidance can take them."""

import re

from ingle import quota

_VERBOSE = re.compile(r"\(\?[a-zA-Z]*x[a-zA-Z-]*[:)]")
_ESCAPE = r"\\u[dD][89abAB]\w\w\\u[dD]\w{3}|\\[pPux]\{[^{}]*\}|\\k<\w+>|\\."
# JavaScript's `[^]` is any character. Elsewhere a bracket in that place is a member, as in `[^]]`.
_CLASS = r"\[\^?(?:\](?=[^\[\]]{0,16}\]))?(?:\\.|\[:[a-z]+:\]|[^\]\\])*+\]?"
_TOKEN = re.compile(rf"(?s){_ESCAPE}|{_CLASS}|\(\?<?[=!]|\{{(?:\d+,?\d*|,\d+)\}}|.")
_IN_CLASS = re.compile(rf"(?s)\\[dswDSW]-|-\\[dswDSW]|{_ESCAPE}|\[:[a-z]+:\]|.")
_RESPELLED = {r"\<": "<", r"\>": ">", r"\0": r"\x00", "{": r"\{", "}": r"\}", "]": r"\]"}
_ANCHORS = {r"\A": "^", r"\Z": "$", r"\z": "$"}
# The validator knows none of these.
_POSIX = {
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:ascii:]": r"\x00-\x7F",
    "[:blank:]": r"\t\x20",
    "[:cntrl:]": r"\x00-\x1F\x7F",
    "[:digit:]": "0-9",
    "[:graph:]": r"\x21-\x7E",
    "[:lower:]": "a-z",
    "[:print:]": r"\x20-\x7E",
    "[:punct:]": r"\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E",
    "[:space:]": r"\x20\x09-\x0D",
    "[:upper:]": "A-Z",
    "[:word:]": "_0-9A-Za-z",
    "[:xdigit:]": "0-9A-Fa-f",
}
_UNICODE_WORDS = {
    r"\w": r"\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}",
    r"\W": r"\p{C}\p{S}\p{Z}\p{No}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}",
}
_ANYTHING = r"[\s\S]"
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_BACK_REFERENCE = re.compile(r"\\[1-9]|\\k<\w+>")


def check_pattern(pattern: str) -> None:
    """Raises ValueError for what llguidance would take for another pattern, without a word."""
    if (len(pattern) - len(pattern.rstrip("\\"))) % 2:
        raise ValueError("it ends within an escape")
    # It turns these into escapes, which then must be matched, and end no comment.
    if _VERBOSE.search(pattern) and re.search(r"[\n\r\t]", pattern):
        raise ValueError("with the flag x, it cannot hold line breaks or tabs")


def respelled(pattern: str) -> str:
    """JavaScript's and Python's syntax as Rust's, which the grammar and the validator both use."""
    return pattern if _VERBOSE.search(pattern) else "".join(map(_token, _TOKEN.findall(pattern)))


def with_unicode_words(pattern: str) -> str:
    """A respelled pattern whose word characters are those of any script, as in pydantic."""

    def widened(token: str) -> str:
        if token in _UNICODE_WORDS:
            return f"[{_UNICODE_WORDS[token]}]"
        return re.sub(r"\\.", lambda escape: _UNICODE_WORDS.get(escape[0], escape[0]), token)

    return "".join(map(widened, _TOKEN.findall(pattern)))


def _token(token: str) -> str:
    if token == "[^]":
        return _ANYTHING
    if token[0] == "[" and token[-1] == "]":
        return "[" + "".join(map(_member, _IN_CLASS.findall(token[1:-1]))) + "]"
    if token.startswith("{,"):
        return "{0" + token[1:]
    return _ANCHORS.get(token) or _character(token)


def _member(token: str) -> str:
    if token in ("[", "&", "~"):  # Rust has nested classes, and operators on them
        return "\\" + token
    if len(token) == 3:  # a dash beside `\w` makes no range
        return token.replace("-", r"\-")
    return r"\x08" if token == r"\b" else _POSIX.get(token) or _character(token)


def _character(token: str) -> str:
    if len(token) == 12 and token.count("\\u") == 2:
        return bytes.fromhex(token.replace("\\u", "")).decode("utf-16-be")
    return _RESPELLED.get(token, token)


def loosened(pattern: str) -> list[str]:
    """Patterns without look-around and back-references, that all match wherever this one does."""
    try:
        check_pattern(pattern)
    except ValueError:
        return []
    kept: list[str] = []
    conditions: list[str] = []
    tokens = iter(_TOKEN.findall(pattern))
    is_one = len(alternatives(pattern)) == 1
    for token in tokens:
        quota.check()
        if token in _LOOKAROUNDS:
            inner, depth = "", 1
            for following in tokens:
                depth += (following[0] == "(") - (following == ")")
                if not depth:
                    break
                inner += following
            if token == "(?=" and kept == ["^"] and is_one:
                conditions += loosened(f"^(?:{inner})")
        elif _BACK_REFERENCE.fullmatch(token):
            kept.append(f"(?:{_ANYTHING}*)")
        elif token not in (r"\b", r"\B"):
            kept.append(token)
    return ["".join(kept), *conditions]


def alternatives(pattern: str) -> list[str]:
    """The pattern split at each `|` that is in no group."""
    found, depth = [""], 0
    for token in _TOKEN.findall(pattern):
        depth += (token[0] == "(") - (token == ")")
        if token == "|" and not depth:
            found.append("")
        else:
            found[-1] += token
    return found


def anchors(pattern: str) -> tuple[bool, bool]:
    """Whether it has a `^`, and whether it has a `$`."""
    tokens = _TOKEN.findall(pattern)
    return "^" in tokens, "$" in tokens
