"""Claude Code, with the settings that `ingle connect claude-code` prints."""

import json

import pytest

from tests.support.server.responses import calling
from tests.support.worker.scripted_worker import script

pytestmark = pytest.mark.clients

ANSWER = "The lamp is on."


@pytest.fixture
def claude(machine, agent_server):
    """Runs one turn. Gives its result, and the usage of each of its requests."""
    settings = machine.settings("claude-code", agent_server)
    (machine.project / "notes.txt").write_text(script(say=ANSWER))

    def run(prompt, *arguments):
        flags = ("--output-format", "stream-json", "--include-partial-messages", "--verbose")
        done = machine.run("claude", "-p", prompt, *flags, *arguments, after=settings, check=False)
        assert done.stdout, done.stderr
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        events = (line["event"] for line in lines if line["type"] == "stream_event")
        return lines[-1], [event["usage"] for event in events if event["type"] == "message_delta"]

    return run


def reading(machine):
    """The answer is in the file, so the model can give it only after a round trip."""
    return calling("Read", file_path=str(machine.project / "notes.txt"))


def size(usage):
    return usage["input_tokens"] + usage["cache_read_input_tokens"]


def test_a_tool_round_trip_and_a_further_turn_reuse_the_prompt(claude, machine):
    result, (first, second) = claude(script(say=f"<think>Look.</think>\n\n{reading(machine)}"))
    assert (result["result"], result["is_error"]) == (ANSWER, False)
    later, [third] = claude(script(say="Goodbye."), "--continue")
    assert later["result"] == "Goodbye."
    assert second["cache_read_input_tokens"] >= 0.95 * size(first) > 10_000
    assert third["cache_read_input_tokens"] >= 0.95 * size(second)


def test_a_deferred_tool_can_be_called_once_it_is_found(claude, machine):
    search = calling("ToolSearch", query="select:CronList", max_results=1)
    _, [first, second] = claude(script(say=search), "--max-turns", 2)
    assert size(second) > size(first)
    calls = f"{calling('CronList')}\n{reading(machine)}"
    result, _ = claude(script(say=calls), "--continue")
    assert result["result"] == ANSWER


def test_an_overflow_is_known_as_one(claude, machine):
    (machine.project / "rules.txt").write_text("pebble " * 40_000)
    result, _ = claude("Hi", "--append-system-prompt-file", "rules.txt")
    assert result["is_error"]
    assert result["result"].startswith("Prompt is too long")
