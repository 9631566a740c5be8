import json

import pytest

from ingle.chat.constraints.builder import WRAP_UP
from ingle.types import Constraint, Tool
from tests.support.chat.constrained import SPELLINGS, model, parse, parse_at_every_split, validate

TIDE = Constraint("json_schema", {"enum": ["ebb", "flood"]}, "response_format")
WAIT = Tool("wait")
GPT_OSS_THOUGHT = "<|channel|>analysis<|message|>Hm, a < b.<|end|><|start|>assistant"

# The formats of calls and of thoughts, the prompt's end, the thought, and the answer around `@`.
REPLIES = [
    ("Hermes", "think tags", "", "<think>\nHm, a < b.\n</think>", "\n\n@"),
    ("GLM 4.7", "think tags", "", "\n<think>Hm, a < b.</think>", "\n\n@"),
    ("Qwen XML", "think tags", "assistant\n<think>\n", "Hm, a < b.\n</think>", "\n\n@"),
    ("Kimi K3", "Kimi K3", "<|open|>think<|sep|>",
     "Hm, a < b.<|close|>think<|sep|><|open|>response<|sep|>", "@"),
    ("Muse", "Muse", "<|start|>assistant", " to=self<|message|>Hm, a < b.<|eom|><|start|>assistant",
     " to=user<|message|>@"),
    ("Mistral", "Mistral", "[/INST]", "[THINK]Hm, a < b.[/THINK]", "@"),
    ("Gemma 4", "Gemma 4", "model\n", "<|channel>thought\nHm, a < b.\n<channel|>", "@"),
    ("gpt-oss", "gpt-oss", "<|end|><|start|>assistant", GPT_OSS_THOUGHT,
     "<|channel|>final<|message|>@"),
    ("Command R7B", "Command R7B", "", "<|START_THINKING|>Hm, a < b.<|END_THINKING|>",
     "<|START_RESPONSE|>@"),
]  # fmt: skip
replies = pytest.mark.parametrize(
    ("calls", "reasoning_format", "prompt", "thought", "answer"),
    REPLIES,
    ids=[row[0] for row in REPLIES],
)


@replies
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_thought_is_split_from_what_follows(
    calls, reasoning_format, prompt, thought, answer, spelling
):
    speaker = model(calls, reasoning_format, spelling)
    call = speaker.calls.write([("wait", {})])
    for structure, rest, expected in [
        (speaker.structure(prompt=prompt), answer.replace("@", " So.\n"), (" So.\n", [])),
        (speaker.structure(WAIT, prompt=prompt), answer.replace("@", "So."), ("So.", [])),
        (speaker.structure(WAIT, prompt=prompt), call, ("", [("wait", {})])),
        (
            speaker.structure(WAIT, prompt=prompt, tool_choice="required"),
            call,
            ("", [("wait", {})]),
        ),
        (
            speaker.structure(prompt=prompt, constraint=TIDE),
            answer.replace("@", '"ebb"'),
            ('"ebb"', []),
        ),
    ]:
        assert parse_at_every_split(structure, thought + rest) == ("Hm, a < b.", *expected)
        assert not structure.needs_grammar or speaker.accepts(structure, thought + rest)


@replies
def test_a_thought_that_is_cut_off_is_no_answer(calls, reasoning_format, prompt, thought, answer):
    structure = model(calls, reasoning_format).structure(prompt=prompt)
    for end in range(4, len(thought)):
        said, answered, _ = parse(structure, thought[:end], cut=True)
        assert answered == ""
        assert "Hm, a < b.".startswith(said.rstrip("\n<["))


@replies
def test_random_replies_keep_to_schema_and_budget(calls, reasoning_format, prompt, thought, answer):
    speaker = model(calls, reasoning_format)
    structure = speaker.structure(WAIT, prompt=prompt, constraint=TIDE, thinking_budget=3)
    longest_token = max(len(speaker.vocabulary.piece(t)) for t in range(speaker.vocabulary.size))
    for seed in range(20):
        said, answered, called = parse(structure, *speaker.ramble(structure, seed))
        assert len(said.removesuffix(WRAP_UP.rstrip())) <= 4 * longest_token
        if called:
            assert (answered, called[0]) == ("", ("wait", "{}"))
        else:
            validate(TIDE.value, json.loads(answered))


def test_after_a_closed_thought_everything_is_the_answer():
    speaker = model("Hermes", "think tags")
    prompt = "assistant\n<think>\n\n</think>\n\n"
    text = "<think> and </think> are tags."
    assert parse(speaker.structure(prompt=prompt), *text) == ("", text, [])
    assert speaker.constraint(speaker.structure(prompt=prompt, thinking_budget=5)) is None
    assert speaker.constraint(speaker.structure(prompt=prompt, constraint=TIDE)).forced() == [
        ord('"')
    ]


def test_a_model_that_may_think_need_not():
    speaker = model("Hermes", "think tags")
    assert speaker.constraint(speaker.structure()) is None
    assert parse_at_every_split(speaker.structure(), "\n<thin> ice") == ("", "\n<thin> ice", [])
    assert speaker.accepts(speaker.structure(constraint=TIDE), '"ebb"')


def test_no_effort_closes_a_thought_that_the_template_opens():
    speaker = model("Hermes", "think tags")
    constraint = speaker.constraint(speaker.structure(prompt="<think>\n", reasoning_effort="none"))
    assert constraint.forced() == [speaker.vocabulary.token("</think>")]


def test_a_thought_that_runs_out_of_budget_ends_with_a_sentence():
    speaker = model("Hermes", "think tags")
    constraint = speaker.constraint(speaker.structure(prompt="<think>\n", thinking_budget=2))
    for token in b"Hm":
        assert not constraint.forced()
        constraint.advance(token)
    assert speaker.vocabulary.decode(constraint.forced()) == f"{WRAP_UP}</think>"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_closing_tag_alone_is_an_empty_thought(spelling):
    speaker = model("MiniMax M3", "think tags", spelling)
    structure, call = speaker.structure(WAIT), speaker.calls.write([("wait", {})])
    for rest, expected in [("So.", ("So.", [])), (f"So.{call}", ("So.", [("wait", {})]))]:
        assert speaker.accepts(structure, f"</think>{rest}")
        assert parse_at_every_split(structure, f"</think>{rest}") == ("", *expected)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_calls_may_follow_a_message_to_the_user(spelling):
    speaker = model("Muse", "Muse", spelling)
    structure = speaker.structure(Tool("search"), Tool("use"))  # they begin as `self` and `user` do
    calls = speaker.calls.write([("search", {}), ("use", {})])
    said = [" to=self<|message|>Hm.", " to=user<|message|>So.", calls]
    text = "<|eom|><|start|>assistant".join(said)
    assert speaker.accepts(structure, text)
    assert speaker.accepts(structure, calls)
    assert parse_at_every_split(structure, text) == ("Hm.", "So.", [("search", {}), ("use", {})])


def test_a_remark_before_a_call_is_reasoning_and_a_closing_tag_is_no_answer():
    speaker = model("gpt-oss", "gpt-oss")
    remark = "<|channel|>commentary<|message|>Wait.<|end|><|start|>assistant"
    text = GPT_OSS_THOUGHT + remark + speaker.calls.write([("wait", {})])
    assert speaker.accepts(speaker.structure(WAIT), text)
    assert parse(speaker.structure(WAIT), *text) == ("Hm, a < b.\n\nWait.", "", [("wait", "{}")])

    speaker = model("Command R7B", "Command R7B")
    text = "<|START_RESPONSE|>So.<|END_RESPONSE|>"
    assert speaker.accepts(speaker.structure(WAIT), text)
    assert parse_at_every_split(speaker.structure(WAIT), text) == ("", "So.", [])
