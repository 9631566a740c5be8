"""The Jinja environment of chat templates, in which a template stays within its quota."""

import sys
from collections.abc import Sized
from typing import Any

from jinja2 import nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ingle import quota

_LARGE = 2**16  # items or characters; a smaller value is not worth counting
_COPIES = 3  # that building the next value from one takes
_MOST_BITS = 2**16  # arithmetic cannot be interrupted


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.filters |= {"_check": _check, "_assigned": _assigned, "_kept": _kept}

    def metered(self, source: str) -> nodes.Template:
        """The template, which now reports each round of a loop and what it builds."""
        tree = self.parse(source)
        for loop in list(tree.find_all(nodes.For)):
            loop.body.insert(0, nodes.ExprStmt(_through("_check", nodes.Const(None))))
        for assignment in list(tree.find_all(nodes.Assign)):
            assignment.node = _through("_assigned", assignment.node)
        for output in list(tree.find_all(nodes.Output)):
            output.nodes = [_through("_kept", node) for node in output.nodes]
        for literal in list(tree.find_all(nodes.List)):
            literal.items = [
                item if isinstance(item, nodes.Const) else _through("_kept", item)
                for item in literal.items
            ]
        tree.set_lineno(1).set_environment(self)
        return tree

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # Unlike transformers, because Kimi K2's template keeps its call ids in a queue.
        queueing = type(obj) is list and attr in ("append", "pop")
        return queueing or super().is_safe_attribute(obj, attr, value)

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        quota.check()
        count = _kept if getattr(function, "__name__", None) == "append" else _assigned
        for argument in arguments:
            count(None, argument)
        return super().call(context, function, *arguments, **named)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            if (bits * right if operator == "**" else bits + right.bit_length()) > _MOST_BITS:
                raise OverflowError("a number is too large")
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, Sized) and isinstance(times, int):
                quota.require(len(repeated) * times * (1 if isinstance(repeated, str) else 8))
        return super().call_binop(context, operator, left, right)


def _through(name: str, value: nodes.Node) -> nodes.Expr:
    return nodes.Filter(value, name, [], [], None, None)


# Jinja would run a plain filter of a constant once, when it compiles the template.
@pass_context
def _check(_: object, value: None) -> None:
    quota.check()


@pass_context
def _assigned(_: object, value: Any) -> Any:
    if isinstance(value, str | list) and len(value) > _LARGE:
        quota.require(_COPIES * sys.getsizeof(value))
    return value


@pass_context
def _kept(_: object, value: Any) -> Any:
    quota.allocate(sys.getsizeof(value))
    return value
