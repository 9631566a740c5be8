"""Two agents' conversations, through every published template and at every level of effort."""

import itertools
import re
from dataclasses import replace
from functools import cache

import pytest

from ingle.chat.template.abilities import probe
from ingle.chat.template.chat_template import ChatTemplate
from ingle.chat.template.trial import TOOL, Trial, exchange
from tests.support.chat.conversations import assistant, system, user
from tests.support.chat.templates import END_MARKERS, prompts_of, published_templates
from tests.support.server import agents

pytestmark = pytest.mark.slow

EFFORTS = (None, "none", "low", "medium", "high", "xhigh", "max")
CONVERSATIONS = {
    **{f"Claude Code, {effort}": agents.claude_code(effort) for effort in EFFORTS},
    **{f"Codex, {effort}": agents.codex(effort) for effort in (*EFFORTS, "minimal")},
}
WORD = re.compile(r"word_[a-z]+")
NOT_FOR_CHAT = re.compile("-tts|ASR|translategemma")
NEEDS_VARIABLES = "firefunction"


@pytest.fixture(params=published_templates())
def source(request):
    if NOT_FOR_CHAT.search(request.param.name):
        pytest.skip("the model is for speech or translation")
    source = request.param.read_text(encoding="utf-8")
    if NEEDS_VARIABLES in request.param.name:
        return "{% set functions, datetime = '[]', 'today' %}" + source
    return source


@cache
def replayed(source):
    prompts = prompts_of(source)
    return {name: list(map(prompts.build, steps)) for name, steps in CONVERSATIONS.items()}


def every_step(source):
    for name, prompts in replayed(source).items():
        for step, (request, prompt) in enumerate(zip(CONVERSATIONS[name], prompts, strict=True)):
            yield f"{name}, step {step}", request, prompt


def test_no_text_is_lost_or_out_of_order(source):
    for where, request, prompt in every_step(source):
        found = WORD.findall(prompt.text)
        assert sorted(found) == sorted(WORD.findall(repr(request.prompt.messages))), where
        for chain in (
            "task remarka calla resulta callc resultc notice remarkb calld resultd answer next",
            "calla callb resultb callc",
        ):
            words = [f"word_{word}" for word in chain.split() if f"word_{word}" in found]
            assert sorted(words, key=found.index) == words, where
        listed = replayed(source)["Codex, None"][0].text.count(agents.DESCRIPTIONS[0])
        assert {prompt.text.count(text) for text in agents.DESCRIPTIONS} == {listed} != {0}, where


def test_each_prompt_ends_in_an_open_turn_of_the_model(source):
    for where, request, prompt in every_step(source):
        trial, steps = plainest(source, request.prompt.reasoning_effort)
        endings = []
        for messages in steps[:2]:
            text = trial.render(*messages)
            # Some templates open no turn: the model goes on after a question, or after a result.
            endings.append(text.removeprefix(trial.history(*messages)) or text)
        last = (re.split(f"{WORD.pattern}|call00001", text)[-1] for text in endings)
        assert prompt.text.endswith(tuple(last)), where


def test_each_prompt_begins_with_the_one_before_where_the_template_allows(source):
    for name, prompts in replayed(source).items():
        trial, steps = plainest(source, CONVERSATIONS[name][0].prompt.reasoning_effort)
        *allowed, allowed_at_next_task = kept(trial.render(*messages) for messages in steps)
        *within, at_next_task = kept(prompt.text for prompt in prompts)
        assert min(within) >= min(allowed), name
        assert at_next_task >= allowed_at_next_task, name


def kept(texts):
    """Of each text in the next: 2 for all, 1 for all up to its last message's end, and else 0."""
    for before, after in itertools.pairwise(texts):
        *_, last = WORD.finditer(before)
        yield after.startswith(before) + after.startswith(before[: last.end()])


@cache
def abilities(source):
    trial = Trial(ChatTemplate(source, {"bos_token": "", "eos_token": "</s>"}), (TOOL,))
    return trial, probe(trial, END_MARKERS)


def plainest(source, effort):
    """The bare template, and steps that need no adapting: a question, two calls, a question."""
    trial, can = abilities(source)
    variables = can.efforts.variables(effort) if effort else {}
    trial = Trial(trial.template, trial.tools if can.call_format else (), variables, can.shapes)
    answer = assistant("Yes.", reasoning=None if effort == "none" else "Hm.")
    call, result = exchange("call00001")
    loop = [replace(call, reasoning=answer.reasoning), replace(result, content="word_b")]
    if not (can.calls and can.call_format):
        loop = [answer, loop[1] if can.results and can.call_format else user("word_b")]
    elif not can.keeps_text_with_call:  # its turns hold text or calls, never both
        loop.insert(0, assistant("Wait."))
    start = [system("Rules.")] * can.system + [user("word_a")]
    return trial, [
        start,
        start + loop,
        start + loop * 2,
        [*start, *loop * 2, answer, user("word_c")],
    ]
