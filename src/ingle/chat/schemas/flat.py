"""A schema for a runtime that gives it to a copy of llguidance, and takes no grammar."""

import json

from ingle.chat.schemas.proofs import NOTHING, REFERENCE, Schema
from ingle.chat.schemas.shapes import Parameters, Shape


def flattened(parameters: Parameters) -> Schema:
    """With all parts merged, records closed, and no keyword that llguidance may refuse."""
    names: dict[str, str] = {}
    nodes: list[Schema] = []

    def reference(node: Schema) -> Schema:
        if not parameters.shapes(node):
            return NOTHING
        if (key := json.dumps(node)) not in names:
            names[key] = f"d{len(names)}"
            nodes.append(node)
        return {"$ref": REFERENCE + names[key]}

    def merged(shape: Shape) -> Schema:
        if shape.type == "array":
            fewest, most = shape.limits("Items")
            listed = max(map(len, shape.all("prefixItems")), default=0)
            *first, rest = (reference(shape.item(index)) for index in range(listed + 1))
            own: Schema = {
                "prefixItems": first or None,
                "items": rest,
                "minItems": fewest,
                "maxItems": most,
            }
        elif shape.type == "object":
            given = shape.all("propertyNames")
            allowed = parameters.listed(given[0]) if given else None
            own = {
                "properties": {n: reference(shape.member(n)) for n in allowed or shape.names},
                "required": list(shape.required),
                "additionalProperties": NOTHING if allowed else reference(shape.member(None)),
            }
        else:
            return shape.schema
        return {"type": shape.type} | {k: value for k, value in own.items() if value is not None}

    root = reference(parameters.root)
    # The list grows while it is read.
    definitions = [{"anyOf": list(map(merged, parameters.shapes(node)))} for node in nodes]
    return root | {"$defs": dict(zip(names.values(), definitions, strict=True))}
