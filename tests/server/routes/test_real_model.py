"""Anthropic's and Ollama's SDKs on SmolLM2-135M."""

import json

from tests.support.server.dialects import LAMP_TOOL, says
from tests.support.server.process import text_of, user

LONG = user("Tell a long story about a lighthouse.")
GREEDY = {"temperature": 0, "num_predict": 12}


def message(server, messages, max_tokens=12, **fields):
    with server.anthropic.messages.stream(
        model="claude-any",
        max_tokens=max_tokens,
        messages=messages,
        extra_body={"temperature": 0},
        **fields,
    ) as stream:
        return stream.get_final_message()


def test_the_dialects_tell_one_story_and_stop_within_a_token(smol):
    story = text_of(smol.reply(messages=LONG, max_tokens=12))
    assert message(smol, LONG).content[0].text == story
    assert smol.ollama.chat("default_model", LONG, options=GREEDY).message.content == story

    stop = story[14:25]
    stopped = message(smol, LONG, stop_sequences=[stop])
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", stop)
    assert stopped.content[0].text == story[: story.index(stop)]


def test_a_prefill_goes_on_as_the_model_would_have(smol):
    story, opening = (message(smol, LONG, limit).content[0].text for limit in (12, 5))
    rest = message(smol, [*LONG, says("assistant", opening)], 7)
    assert opening + rest.content[0].text == story
    assert rest.usage.input_tokens == 1


def test_a_forced_tool_and_a_format(smol):
    tool = LAMP_TOOL | {"input_schema": LAMP_TOOL["input_schema"] | {"additionalProperties": False}}
    choice = {"type": "tool", "name": "set_lamp"}
    [call] = message(smol, user("Lamp on."), 64, tools=[tool], tool_choice=choice).content
    assert (call.name, call.input["state"] in ("on", "off")) == ("set_lamp", True)
    reply = smol.ollama.generate("default_model", "The tide?", format={"enum": ["ebb", "flood"]})
    assert json.loads(reply.response) in ("ebb", "flood")


def test_ollamas_clients_learn_what_the_model_is(smol):
    [running] = smol.ollama.ps().models
    [listed] = [model for model in smol.ollama.list().models if model.model == running.model]
    shown = smol.ollama.show(listed.model)
    assert shown.details == listed.details == running.details
    assert (shown.details.family, shown.details.parameter_size) == ("llama", "134.5M")
    assert shown.modelinfo["llama.context_length"] == running.context_length == 1024
    assert shown.capabilities == ["completion", "tools"]
    assert "<|im_start|>" in shown.template
    by_name = smol.http.post("/api/show", json={"name": f"{listed.model}:latest"})
    assert by_name.json()["model_info"] == shown.modelinfo
    assert smol.http.get("/api/version").json()["version"].count(".") == 2
    assert smol.http.head("/").status_code == 200
