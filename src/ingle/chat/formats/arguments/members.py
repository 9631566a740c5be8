"""The grammar of an object's members, in any notation."""

from collections.abc import Callable

from ingle.chat.formats.arguments.notation import Syntax, search, string_conditions
from ingle.chat.formats.lark import BITS, EMPTY, Lark, either, literal, one_of
from ingle.chat.schemas.enforce import rule_error
from ingle.chat.schemas.patterns import loosened
from ingle.chat.schemas.proofs import Schema, Unenforceable
from ingle.chat.schemas.shapes import Parameters, Shape, all_of


class Members:
    """Only a record whose properties are all required has an order, so its names can be forced.

    Wherever a model has a choice, an order would cost it the properties that it skipped.
    """

    def __init__(
        self, lark: Lark, parameters: Parameters, syntax: Syntax, value: Callable[[Schema], str]
    ) -> None:
        self._lark = lark
        self._parameters = parameters
        self._syntax = syntax
        self._value = value

    def of_any(self, shapes: list[Shape]) -> str:
        """The members of an object that has one of these shapes."""
        keeps_order = self._syntax.order is not None and self._begin_with_tag(shapes)
        return self._lark.rule(either(self._of(shape, keeps_order) for shape in shapes))

    def _begin_with_tag(self, shapes: list[Shape]) -> bool:
        """Otherwise the first name that a model writes would choose between the shapes."""
        if len(shapes) == 1:
            return True
        first = {min(shape.names, key=self._syntax.order or str, default=None) for shape in shapes}
        tag = first.pop()
        tags = [self._parameters.listed(shape.member(tag)) for shape in shapes]
        values = [repr(value) for values in tags for value in values or ()]
        return not first and all(tags) and len(set(values)) == len(values)

    def _of(self, shape: Shape, keeps_order: bool) -> str:
        lark, parameters, separator = self._lark, self._parameters, self._syntax.separator
        given = shape.all("propertyNames")
        allowed = all_of([{"type": ["string"]}, *given])
        enumerated = parameters.listed(allowed) if given else None
        names = self._writable(shape, enumerated)
        parameters.names.update(names)
        other = self._other(shape, allowed) if enumerated is None else None
        parameters.has_free_names |= other is not None
        parameters.is_whole &= not any(shape.all("patternProperties"))
        required = [name for name in names if name in shape.required]
        fewest, most = shape.limits("Properties")
        fewest = max(fewest - len(required), 0)
        most = None if most is None else most - len(required)

        if len(required) == len(names) and (keeps_order or not 1 < len(names) <= BITS):
            ordered = sorted(names, key=self._syntax.order or (lambda name: ""))
            rules = [self._member(shape, [name]) for name in ordered]
            return lark.in_order(rules, other, separator, fewest, most)
        if fewest or most is not None:
            parameters.is_whole &= other is None and len(names) <= BITS
        if len(names) <= BITS:
            items = [(self._member(shape, [name]), name in shape.required) for name in names]
            if other:
                return lark.any_order(items, other, separator)
            most = None if most is None else most + len(required)
            return lark.any_order(items, None, separator, fewest and fewest + len(required), most)

        # Too many for a bit each. `DistinctNames` keeps the optional ones from coming twice.
        parameters.has_free_names = parameters.has_wide_object = True
        parameters.is_whole = False
        alike: dict[str, list[str]] = {}
        for name in names:
            if name not in shape.required:
                kind = name if self._syntax.ending(lark, EMPTY) else repr(shape.member(name))
                alike.setdefault(kind, []).append(name)
        loose = [self._member(shape, group) for group in alike.values()]
        other = lark.rule(either(filter(None, [*loose, other])))
        rules = [self._member(shape, [name]) for name in required]
        if len(rules) > BITS:
            between = f"({literal(separator)} {other})*"
            rules = [f"({other} {literal(separator)})* {rule}" for rule in rules]
            return f"{lark.in_order(rules, None, separator)} {between}"
        return lark.any_order([(rule, True) for rule in rules], other, separator)

    def _writable(self, shape: Shape, enumerated: list[str] | None) -> list[str]:
        """`enumerated` are the only names that `propertyNames` allows, if it lists them."""
        names = []
        for name in shape.names if enumerated is None else dict.fromkeys(enumerated):
            if self._syntax.is_readable(name) and self._parameters.shapes(shape.member(name)):
                names.append(name)
        if missing := shape.required.keys() - names:
            raise Unenforceable("required", f"this model cannot write the name {min(missing)!r}")
        return names

    def _member(self, shape: Shape, names: list[str]) -> str:
        """Any one of `names`, whose values are alike."""
        syntax, spellings = self._syntax, one_of(map(self._syntax.spell, names))
        return self._rule(spellings, shape.member(names[0]), syntax.ending(self._lark, spellings))

    def _rule(self, name: str, node: Schema, ending: str) -> str:
        syntax = self._syntax
        key = self._lark.terminal(f"{literal(syntax.before)} ({name}) {literal(syntax.after)}")
        return self._lark.rule(f"{key} {self._value(node)} {ending}")

    def _other(self, shape: Shape, allowed: Schema) -> str | None:
        """A member that the schema does not list, if there may be one."""
        parameters, syntax = self._parameters, self._syntax
        name = syntax.any_name
        if shape.names:
            name += f" & ~{one_of(map(syntax.spell, shape.names))}"
        kinds = parameters.shapes(allowed)
        if all(kind.parts for kind in kinds):
            parameters.is_whole = False  # a model may use up all the names that fit
            name += f" & {either(string_conditions(parameters, kind) for kind in kinds)}"
        options = [(name, shape.member(None))]
        patterned = [part for part in shape.parts if part.get("patternProperties")]
        if len(patterned) == 1:
            [part] = patterned
            rest = Shape("object", tuple(one for one in shape.parts if one is not part))
            also = {} if rest.is_record else rest.member(None)
            options, unmatched = [], name
            for pattern, node in part["patternProperties"].items():
                matching = next((search(one) for one in loosened(pattern)), None)
                if not matching or rule_error(f"T\nT: {matching}"):
                    matching = syntax.any_name
                elif loosened(pattern) == [pattern]:
                    unmatched += f" & ~{matching}"
                options.append((f"{name} & {matching}", all_of([node, also])))
            options.append((unmatched, all_of([part.get("additionalProperties", {}), also])))
        ending = syntax.ending(self._lark, syntax.any_name)
        rules = [self._rule(key, node, ending) for key, node in options if parameters.shapes(node)]
        return self._lark.rule(either(rules)) if rules else None
