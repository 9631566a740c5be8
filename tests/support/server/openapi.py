"""OpenAI's description of its API, from the corpus."""

import json
import os
from pathlib import Path

import jsonschema
import pytest


def validator():
    """`validate(name, instance)`, by the description's schema of that name. Skips without it."""
    corpus = os.environ.get("INGLE_TEST_CORPUS")
    if not corpus:
        pytest.skip("INGLE_TEST_CORPUS is not set")
    text = Path(corpus, "openai-openapi.json").read_text(encoding="utf-8")
    components = json.loads(text, object_hook=_with_nulls)["components"]

    def validate(name, instance):
        schema = {"$ref": f"#/components/schemas/{name}", "components": components}
        jsonschema.Draft202012Validator(schema).validate(instance)

    return validate


def _with_nulls(schema):
    """The description is JSON Schema, but for OpenAPI 3.0's `nullable`."""
    return {"anyOf": [schema, {"type": "null"}]} if schema.get("nullable") is True else schema
