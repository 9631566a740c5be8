"""Translates llama.cpp's GBNF into llguidance's Lark.

llguidance's own converter makes a terminal of each rule that it can. Its lexer is greedy, so
`root ::= text "END"` with `text ::= [^.]*` would then never end. Here the language stays the same:
a grammar without recursion becomes one terminal, and any other has a terminal for each character.
"""

import re
from graphlib import CycleError, TopologicalSorter

_RULE = re.compile(r"^[ \t]*[\w-]+\s*::=", re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<space> \s+ | \#[^\r\n]* )
      | (?P<rule> [\w-]+ ) \s* ::=
      | (?P<name> [\w-]+ )
      | " (?P<text> (?:[^"\\]|\\.)* ) "
      | \[ (?P<set> (?:[^]\\]|\\.)* ) \]
      | (?P<repeat> [*+?] | \{ \s*[0-9]+\s* (?:,\s*[0-9]*\s*)? \} )
      | (?P<sign> [().|] )""",
    re.VERBOSE | re.DOTALL,
)
_CHARACTER = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|."
_CHARACTERS = re.compile(_CHARACTER, re.DOTALL)
_RANGES = re.compile(f"({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"} | {sign: sign for sign in '\\"[]-'}


def is_gbnf(source: str) -> bool:
    return bool(_RULE.search(source))


def gbnf_as_lark(source: str) -> str:
    """Raises ValueError."""
    rules = _rules(source)
    uses = {name: {text for kind, text in body if kind == "name"} for name, body in rules.items()}
    if missing := {"root"}.union(*uses.values()) - rules.keys():
        raise ValueError(f"it has no rule {min(missing)[:64]!r}")
    try:
        TopologicalSorter(uses).prepare()
        is_regular = True
    except CycleError:
        is_regular = False
    names = {name: f"{'T' if is_regular else 'r'}{index}" for index, name in enumerate(rules)}
    lines = (f"{names[name]}: {_body(body, names, is_regular)}" for name, body in rules.items())
    return "\n".join((f"start: {names['root']}", *lines))


def _rules(source: str) -> dict[str, list[tuple[str, str]]]:
    """Each rule's tokens, with their kinds."""
    rules: dict[str, list[tuple[str, str]]] = {}
    body, position = None, 0
    while position < len(source):
        token = _TOKEN.match(source, position)
        kind = token and token.lastgroup
        if not (token and kind) or (body is None and kind not in ("space", "rule")):
            line = source.count("\n", 0, position) + 1
            raise ValueError(f"line {line} cannot be read from {source[position:][:24]!r} on")
        if kind == "rule":
            body = rules[token[kind]] = []
        elif kind != "space" and body is not None:
            body.append((kind, token[kind]))
        position = token.end()
    return rules


def _body(tokens: list[tuple[str, str]], names: dict[str, str], is_regular: bool) -> str:
    parts, is_empty = [], True
    for kind, text in [*tokens, ("sign", "")]:
        if kind == "sign" and text in ("|", ")", "") and is_empty:
            parts.append('""')
        is_empty = kind == "sign" and text in ("|", "(")
        if kind == "name":
            parts.append(names[text])
        elif kind == "set":
            parts.append(_set(text))
        elif kind == "text":
            letters = map(_code, _CHARACTERS.findall(text))
            parts.append(f"(/{('' if is_regular else '/ /').join(letters)}/)" if text else '""')
        else:
            parts.append("/(?s:.)/" if text == "." else "".join(text.split()))
    return " ".join(parts)


def _set(text: str) -> str:
    ranges = _RANGES.findall(text.removeprefix("^"))
    inner = "".join(f"{_code(first)}-{_code(last or first)}" for first, last in ranges)
    return f"/[{'^' * text.startswith('^')}{inner}]/"


def _code(character: str) -> str:
    """As a regex, in which no sign can have a meaning of its own."""
    if len(character) > 2:
        return rf"\x{{{character[2:]}}}"
    if len(character) == 2 and character[1] not in _ESCAPES:
        raise ValueError(f"{character} is no escape of GBNF")
    return rf"\x{{{ord(_ESCAPES[character[1]] if len(character) == 2 else character):x}}}"
