import pytest

from tests.support.chat.constrained import corpus
from tests.support.chat.conversations import build, builder, user
from tests.support.chat.templates import llama_cpp_template

ASKED = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def only(*levels, name="reasoning_effort"):
    return (
        f"{{% set level = {name} | default({levels[-1]!r}) %}}"
        f"{{{{ level if level in {levels!r} else raise_exception('No such level.') }}}}"
    )


def prompts_by_effort(source):
    prompts = builder(source)
    return [build(prompts, user("Hi."), reasoning_effort=effort) for effort in ASKED]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (only("low", "medium", "xhigh"), "low low low medium xhigh xhigh xhigh"),
        (only("no_think", "low", "high"), "no_think low low high high high high"),
        (only("low", "high", "max", name="thinking_effort"), "low low low high high max max"),
        (only(*ASKED), " ".join(ASKED)),
        ("{{ reasoning_strength }}", "low low low medium high high high"),
        ("{{ 'most' if reasoning_effort == 'max' else '-' }}", "- - - - - most most"),
        ("{{ 'off' if thinking_mode == 'disabled' else thinking_mode }}", "off" + " enabled" * 6),
        ("{{ thinking_mode | default('chat') }}", " ".join(["chat"] * 7)),
    ],
)
def test_a_template_gets_the_nearest_level_that_it_knows(source, expected):
    assert " ".join(prompt.text for prompt in prompts_by_effort(source)) == expected


def test_a_word_that_is_no_level_goes_to_the_template_as_it_is():
    assert build(builder(only("low", "deep")), user("a"), reasoning_effort="deep").text == "deep"


def test_gpt_oss_gets_only_the_levels_that_it_was_trained_on():
    source = (corpus("chat-templates") / "openai-gpt-oss-120b.jinja").read_text(encoding="utf-8")
    prompts = prompts_by_effort(source)
    levels = [prompt.text.partition("Reasoning: ")[2].split()[0] for prompt in prompts]
    assert levels == ["low", "low", "low", "medium", "high", "high", "high"]
    assert prompts[0].structure.thinking_budget == 0


@pytest.mark.parametrize("part", ["Seed-OSS", "MiniMax-M3", "Hy3"])
def test_templates_with_switches_of_their_own_are_switched(part):
    none, *others = (
        p.structure.reasoning_state for p in prompts_by_effort(llama_cpp_template(part))
    )
    assert none == "closed"
    assert "closed" not in others
