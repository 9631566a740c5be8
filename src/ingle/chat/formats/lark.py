"""Builds grammars in llguidance's dialect of Lark.

Its lexer is greedy and never goes back. So wherever one alternative may begin like another, or
like what follows it, each must be a single terminal.
"""

import json
from collections import deque
from collections.abc import Callable, Hashable, Iterable

from llguidance import regex_to_lark

ANY = "/(?s:.*)/"
EMPTY = '""'
BITS = 64
"""Of the parameter that a rule may have."""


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
        self._unwritten: deque[tuple[str, Callable[[], str]]] = deque()

    def terminal(self, body: str) -> str:
        return self._define("T", "", body, lambda _: body)

    def rule(self, body: str) -> str:
        return self._define("r", "", body, lambda _: body)

    def lazy(self, body: str) -> str:
        """A terminal that wins over all others as soon as it matches."""
        return self._define("r", "[lazy]", body, lambda _: body)

    def recursive(self, key: Hashable, body: Callable[[], str]) -> str:
        """A rule whose `body` may ask for the same `key` again, or for a long chain of others."""
        if (key := ("recursive", key)) not in self._names:
            self._names[key] = f"r{len(self._names)}"
            self._unwritten.append((self._names[key], body))
            is_outermost = len(self._unwritten) == 1
            while is_outermost and self._unwritten:
                name, write = self._unwritten[0]
                self._lines.append(f"{name}: {write()}")
                self._unwritten.popleft()
        return self._names[key]

    def any_order(
        self,
        items: list[tuple[str, bool]],
        other: str | None,
        separator: str,
        fewest: int = 0,
        most: int | None = None,
    ) -> str:
        """Each of up to `BITS` (item, required) at most once, and `other` as often as wanted.

        A bit for each item records its use. `fewest` and `most` count the items alone.
        """
        if not items or most == 0:
            return self.in_order([], other, separator)
        items = sorted(items, key=lambda item: not item[1])
        most = len(items) if most is None else min(most, len(items))
        mandatory = [bit for bit, (_, required) in enumerate(items) if required]
        done = f"bit_count_ge(_, {min(fewest, len(items))})"
        for bit in mandatory:
            done = f"and(bit_set({bit}), {done})"
        gap = literal(separator)

        def body(name: str) -> str:
            # The optional items have the upper bits, and must leave room for the required ones.
            spare = f"bit_count_lt([{len(mandatory)}:{len(items)}], {most - len(mandatory)})"
            picks = []
            for bit, (item, required) in enumerate(items):
                free = f"bit_clear({bit})"
                free = free if required or most == len(items) else f"and({free}, {spare})"
                picks.append(f"{item} {name}_on::set_bit({bit}) %if {free}")
            more = f"{gap} {name}_one::_ %if bit_count_lt(_, {most})"
            others = self.rule(f"({gap} {other})*") if other else ""
            self._lines += [
                f"{name}_one::_: " + "\n  | ".join(picks),
                f"{name}_on::_: {others} {name}_end::_",
                f"{name}_end::_: {more}\n  | {EMPTY} %if {done}",
            ]
            first = [f"{name}_one::_", *([f"{other} {name}_on::_"] if other else [])]
            return "\n  | ".join([*first, f"{EMPTY} %if {done}"])

        key = (tuple(items), other, separator, fewest, most)
        return self._define("r", "::_", key, body) + "::0x0"

    def in_order(
        self,
        items: list[str],
        other: str | None,
        separator: str,
        fewest: int = 0,
        most: int | None = None,
    ) -> str:
        """Each item in turn, and then `other`, from `fewest` to `most` times."""
        gap = literal(separator)
        if other is None or most == 0:
            return self.rule(f" {gap} ".join(items) or EMPTY)
        if items:
            more = f"({gap} {other}){{{fewest},{'' if most is None else most}}}"
            return self.rule(f"{f' {gap} '.join(items)} {more}")
        some = self.in_order([other], other, separator, max(fewest - 1, 0), most and most - 1)
        return some if fewest else self.rule(f"{some}?")

    def text(self, start: str) -> str:
        return "\n".join([f"start: {start}", *self._lines])

    def _define(self, kind: str, options: str, key: Hashable, body: Callable[[str], str]) -> str:
        key = (kind, options, key)
        if key not in self._names:
            name = self._names[key] = f"{kind}{len(self._names)}"
            self._lines.append(f"{name}{options}: {body(name)}")
        return self._names[key]
