"""What can be proved of a reduced schema without writing its grammar."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, TypeAlias

from ingle import quota

Schema: TypeAlias = dict[str, Any]

REFERENCE = "#/$defs/"
NOTHING: Schema = {"enum": []}
_MOST_OPTIONS = 256


class Unenforceable(Exception):
    def __init__(self, keyword: str, reason: str) -> None:
        super().__init__(f"cannot enforce `{keyword}`: {reason}")


def definition_name(node: Schema) -> str:
    return str(node["$ref"]).removeprefix(REFERENCE)


def are_disjoint(options: Sequence[Schema], definitions: Mapping[str, Schema]) -> bool:
    """True if types or a discriminating property keep any value from fitting two options."""

    def resolved(node: Schema) -> Schema:
        return definitions[definition_name(node)] if "$ref" in node else node

    def differ(one: Schema, other: Schema) -> bool:
        quota.check()
        one, other = resolved(one), resolved(other)
        if "enum" in one and "enum" in other:
            return not any(value in other["enum"] for value in one["enum"])
        types = (node.get("type", ()) for node in (one, other))
        kinds = [{name.replace("integer", "number") for name in names} for names in types]
        return all(kinds) and kinds[0].isdisjoint(kinds[1])

    def discriminated(one: Schema, other: Schema) -> bool:
        one, other = resolved(one), resolved(other)
        return one.get("type") == other.get("type") == ["object"] and any(
            differ(one["properties"][name], other["properties"][name])
            for name in one.get("required", ())
            if name in other.get("required", ())
            and name in one.get("properties", ())
            and name in other.get("properties", ())
        )

    return len(options) <= _MOST_OPTIONS and all(
        differ(*pair) or discriminated(*pair) for pair in combinations(options, 2)
    )


def can_end(root: Schema, definitions: Mapping[str, Schema]) -> bool:
    """False if every value would have to hold another like itself."""
    ending: set[str] = set()

    def ends(node: Schema) -> bool:
        quota.check()
        needed = list(node.get("allOf", ()))
        if node.get("type") == ["object"]:
            needed += [node.get("properties", {}).get(n, {}) for n in node.get("required", ())]
        if node.get("type") == ["array"] and node.get("minItems"):
            needed += node.get("prefixItems", [node.get("items", {})])[:1]
        return (
            ("$ref" not in node or definition_name(node) in ending)
            and all(map(ends, needed))
            and ("anyOf" not in node or any(map(ends, node["anyOf"])))
        )

    while found := {n for n, node in definitions.items() if n not in ending and ends(node)}:
        ending |= found
    return ends(root)
