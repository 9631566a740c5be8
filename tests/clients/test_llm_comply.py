"""llm-comply's suites on the real model. Each case that does not pass has its reason here."""

import json
import re

import pytest

pytestmark = pytest.mark.clients

# The case, and what its first error must hold.
OPENAI = {
    "image-input": "HTTP 400",  # SmolLM2 cannot see
    "error-handling": "HTTP 200",  # a request that names no model gets the default one
}
EXPLAINED = {
    "open-responses": OPENAI,
    "openai-chat": {f"chat-{case}": error for case, error in OPENAI.items()},
    "anthropic": {"anth-image-input": OPENAI["image-input"]},
}


@pytest.mark.parametrize("dialect", EXPLAINED)
def test_all_passes_that_is_not_explained(machine, smol_server, dialect):
    # Both mean the default model. The suites skip cases by the name.
    model = "claude-sonnet-4-5" if dialect == "anthropic" else "gpt-5"
    target = ("--base-url", f"{smol_server.url}/v1", "--api-key", "none", "--model", model)
    flags = ("--format", dialect, "--json", "--timeout", 120)
    report = json.loads(machine.run("llm-comply", *target, *flags, check=False).stdout)
    failed = {one["id"]: one["errors"] for one in report["results"] if one["status"] != "passed"}
    assert len(report["results"]) > len(failed)
    assert failed.keys() <= EXPLAINED[dialect].keys(), failed
    for case, errors in failed.items():
        assert re.search(EXPLAINED[dialect][case], errors[0]), errors
