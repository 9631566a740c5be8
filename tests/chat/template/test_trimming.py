import itertools

import pytest

from ingle.chat.template.chat_template import ChatTemplate
from ingle.errors import ContextOverflow
from tests.support.chat.conversations import (
    CAPABLE,
    assistant,
    build,
    builder,
    call,
    result,
    system,
    user,
)

CONTEXT = 4000
PROMPTS = builder(CAPABLE, context=CONTEXT, context_overflow="trim")


def talk(turns):
    messages = [system("House rules.")]
    for turn in range(turns):
        messages += [
            user(f"Question {turn}? " + "q" * 60),
            assistant(f"Answer {turn}. " + "a" * 60),
        ]
    return [*messages, user(f"Question {turns}? " + "q" * 60)]


def test_a_conversation_that_fits_is_left_alone():
    assert build(PROMPTS, *talk(3)) == build(builder(CAPABLE), *talk(3))


def test_the_request_overrides_the_setting():
    with pytest.raises(ContextOverflow):
        build(PROMPTS, *talk(40), trim=False)
    assert build(builder(CAPABLE, context=CONTEXT), *talk(40), trim=True).dropped_messages


def test_the_oldest_turns_go_and_are_counted():
    messages = talk(40)
    prompt = build(PROMPTS, *messages)
    kept = [messages[0], *messages[1 + prompt.dropped_messages :]]
    assert kept[1].role == "user"
    assert prompt.tokens == build(builder(CAPABLE), *kept).tokens


def test_a_growing_conversation_keeps_its_prefix_for_many_turns():
    prompts = [build(PROMPTS, *talk(turns)) for turns in range(20, 100)]
    assert all(CONTEXT / 3 < len(prompt.tokens) <= CONTEXT * 3 / 4 for prompt in prompts)
    cuts = 0
    for earlier, later in itertools.pairwise(prompts):
        assert later.dropped_messages >= earlier.dropped_messages
        cuts += later.tokens[: len(earlier.tokens)] != earlier.tokens
    assert cuts <= len(prompts) / 7


def test_a_short_reply_needs_less_room():
    assert build(PROMPTS, *talk(19)).dropped_messages
    assert not build(PROMPTS, *talk(19), max_tokens=16).dropped_messages


def test_system_messages_stay_wherever_they_are():
    messages = talk(40)
    messages.insert(3, system("Early reminder."))
    text = build(PROMPTS, *messages).text
    assert "Question 1?" not in text
    assert text.index("House rules.") < text.index("Early reminder.") < text.index("Question 40?")


@pytest.mark.parametrize("turns", range(20, 28))
def test_calls_stay_with_their_results(turns):
    messages = []
    for turn in range(turns):
        messages += [user("Rain?"), assistant("a" * 99, call(f"c{turn}"))]
        messages += [user("Hurry."), result("Drizzle.", f"c{turn}"), assistant("Yes.")]
    text = build(PROMPTS, *messages, user("Thanks.")).text
    assert 0 < text.count("<tool_call>") == text.count("Drizzle.") < turns


def test_the_last_turn_stays_even_if_it_takes_the_room_for_the_reply():
    last_turn = user("Rain?"), assistant("", call()), result("r" * 3500)
    prompt = build(PROMPTS, *talk(5)[:-1], *last_turn)
    assert prompt.dropped_messages == 10
    assert "Rain?" in prompt.text
    with pytest.raises(ContextOverflow):
        build(PROMPTS, *talk(5), user("q" * CONTEXT))


def test_ten_thousand_messages_take_few_renderings(monkeypatch):
    rendered = []
    render = ChatTemplate.render

    def counting(self, messages, *rest):
        rendered.append(len(messages))
        return render(self, messages, *rest)

    monkeypatch.setattr(ChatTemplate, "render", counting)
    assert build(PROMPTS, *talk(4999)).dropped_messages > 9900
    assert sum(rendered) < 25_000
