"""Codex CLI, with the settings that `ingle connect codex` prints."""

import json

import pytest

from tests.support.server.responses import calling
from tests.support.worker.scripted_worker import script

pytestmark = pytest.mark.clients

# Its sandbox cannot start in every container, and the script decides each command.
QUIET_AND_FREE = """\
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
"""


@pytest.fixture
def codex(machine, agent_server):
    """Runs one turn, and gives its events."""
    folder = machine.home / ".codex"
    folder.mkdir()
    (folder / "config.toml").write_text(QUIET_AND_FREE)
    (folder / "ingle.config.toml").write_text(machine.settings("codex", agent_server))

    def run(*arguments):
        flags = ("--profile", "ingle", "exec", "--json", "--skip-git-repo-check")
        done = machine.run("codex", *flags, *arguments, check=False)
        assert done.stdout, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def answers(events):
    done = (event["item"] for event in events if event["type"] == "item.completed")
    return [item["text"] for item in done if item["type"] == "agent_message"]


def recorded(machine, kind):
    """From Codex's own record of the session."""
    [record] = machine.home.glob(".codex/sessions/**/*.jsonl")
    payloads = (json.loads(line)["payload"] for line in record.read_text().splitlines())
    return [payload for payload in payloads if payload.get("type") == kind]


def calling_and_then_answering(machine, *calls):
    """A prompt. Its answer is in a file, so the model can give it only after a round trip."""
    (machine.project / "notes.txt").write_text(script(say="The lamp is on."))
    return script(say="\n".join([*calls, calling("exec_command", cmd="cat notes.txt")]))


def test_a_tool_round_trip_and_a_further_turn_reuse_the_prompt(codex, machine):
    assert answers(codex(calling_and_then_answering(machine))) == ["The lamp is on."]
    assert answers(codex("resume", "--last", script(say="Goodbye."))) == ["Goodbye."]
    counts = recorded(machine, "token_count")
    first, second, third = (count["info"]["last_token_usage"] for count in counts)
    assert second["cached_input_tokens"] >= 0.95 * first["input_tokens"] > 10_000
    assert third["cached_input_tokens"] >= 0.95 * second["input_tokens"]


def test_a_call_in_a_namespace_finds_its_tool(codex, machine):
    events = codex(calling_and_then_answering(machine, calling("goals__get_goal")))
    assert answers(events) == ["The lamp is on."]
    [result, _] = recorded(machine, "function_call_output")
    assert "goal" in json.loads(result["output"])


def test_a_custom_tool_and_a_tool_search(codex, machine):
    """Codex offers these only to models that it knows, so the default model plays one."""
    patch = '*** Begin Patch\n*** Add File: tide.txt\n+ebb "é"\n*** End Patch\n'
    calls = calling("apply_patch", input=patch), calling("tool_search", query="goal")
    events = codex("--model", "gpt-5.5", calling_and_then_answering(machine, *calls))
    assert answers(events) == ["The lamp is on."]
    assert (machine.project / "tide.txt").read_text() == 'ebb "é"\n'
    assert recorded(machine, "tool_search_output")[0]["tools"]


def test_a_long_conversation_is_summarised(codex, machine):
    codex(script(say="Hello."))
    limit = ("--config", "model_auto_compact_token_limit=30000")
    assert answers(codex(*limit, "resume", "--last", script(say="Goodbye."))) == ["Goodbye."]
    assert any(one.get("message", "").endswith("\nHello.") for one in recorded(machine, None))


def test_an_overflow_is_known_as_one(codex, machine):
    (machine.project / "AGENTS.md").write_text("pebble " * 40_000)
    events = codex("--config", "project_doc_max_bytes=300000", "Hi")
    assert "context window" in events[-1]["error"]["message"]
