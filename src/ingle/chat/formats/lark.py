"""Builds grammars in llguidance's dialect of Lark.

Its lexer is greedy and never goes back. So wherever one alternative may begin like another, or
like what follows it, each must be a single terminal.
"""

import json
from collections.abc import Callable, Hashable, Iterable

from llguidance import regex_to_lark

ANY = "/(?s:.*)/"
EMPTY = '""'


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def regex(pattern: str) -> str:
    return f"/{regex_to_lark(pattern, 'dw')}/"


def either(options: Iterable[str]) -> str:
    return f"({' | '.join(dict.fromkeys(options))})"


def one_of(texts: Iterable[str]) -> str:
    return either(map(literal, texts))


def ending_with(closer: str, body: str = ANY) -> str:
    """`body`, and then `closer`, which occurs nowhere before."""
    return f"({body} {literal(closer)}) & ~({ANY} {literal(closer)} /(?s:.+)/)"


class Lark:
    """Collects definitions. Each method returns the name by which to use one."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._names: dict[Hashable, str] = {}

    def terminal(self, body: str) -> str:
        return self._define("T", "", body, lambda _: body)

    def rule(self, body: str) -> str:
        return self._define("r", "", body, lambda _: body)

    def lazy(self, body: str) -> str:
        """A terminal that wins over all others as soon as it matches."""
        return self._define("r", "[lazy]", body, lambda _: body)

    def recursive(self, key: Hashable, body: Callable[[], str]) -> str:
        """A rule whose `body` may ask for the same `key` again."""
        return self._define("r", "", key, lambda _: body())

    def any_order(self, items: list[tuple[str, bool]]) -> str:
        """Each of up to 64 (item, required) at most once. A bit for each records its use."""

        def body(name: str) -> str:
            done = "true"
            lines = []
            for bit, (item, required) in enumerate(items):
                lines.append(f"{item} {name}::set_bit({bit}) %if bit_clear({bit})")
                if required:
                    done = f"and(bit_set({bit}), {done})"
            return "\n  | ".join([*lines, f"{EMPTY} %if {done}"])

        return self._define("r", "::_", tuple(items), body) + "::0x0" if items else EMPTY

    def in_order(self, items: list[tuple[str, bool]], separator: str) -> str:
        """Each (item, required) in turn."""
        first = later = EMPTY
        for item, required in reversed(items):
            first = self.rule(f"{item} {later}" + ("" if required else f" | {first}"))
            later = self.rule(f"({literal(separator)} {item}){'' if required else '?'} {later}")
        return first

    def text(self, start: str) -> str:
        return "\n".join([f"start: {start}", *self._lines])

    def _define(self, kind: str, options: str, key: Hashable, body: Callable[[str], str]) -> str:
        key = (kind, options, key)
        if key not in self._names:
            name = self._names[key] = f"{kind}{len(self._names)}"
            self._lines.append(f"{name}{options}: {body(name)}")
        return self._names[key]
