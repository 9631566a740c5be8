"""Templates that are strict, or that print the start token, seen from a client."""

import pytest

from tests.support.server.process import COMPLETIONS, serving, user
from tests.support.worker.scripted_worker import scripted_model

TAKING_TURNS = """{{ bos_token }}{% for message in messages %}
{%- if (message.role == 'user') != (loop.index0 % 2 == 0) -%}
{{ raise_exception('Roles must take turns.') }}
{%- endif -%}
{{ message.role }}: {{ message.content }}</s>{% endfor %}assistant: """
START = 256


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strict")
    model = scripted_model(folder / "m", template=TAKING_TURNS, markers=("<s>", "</s>"), bos="<s>")
    with serving(folder, "--model", model, "--max-tokens", 5, scripted=True) as server:
        yield server


def test_a_prompt_has_one_start_token_on_every_route(strict):
    encoded = strict.encode(messages=user("Hi"))
    assert encoded["encoded_tokens"].count(START) == 1
    text = encoded["encoded_prompt"]
    replies = [
        strict.reply(messages=user("Hi")),
        strict.reply(COMPLETIONS, prompt=text),
        strict.reply(COMPLETIONS, prompt=text.removeprefix("<s>")),
        strict.reply(COMPLETIONS, prompt=encoded["encoded_tokens"]),
    ]
    assert {reply["usage"]["prompt_tokens"] for reply in replies} == {encoded["num_tokens"]}


def test_a_conversation_that_the_template_refuses_is_made_to_fit(strict):
    roles = ["system", "user", "user", "system", "user"]
    messages = [{"role": role, "content": f"Stone {at}."} for at, role in enumerate(roles)]
    prompt = strict.encode(messages=messages)["encoded_prompt"]
    assert all(message["content"] in prompt for message in messages)


def test_a_limit_of_minus_one_does_not_skip_the_operators(strict):
    assert strict.reply(messages=user("Hi"), max_tokens=-1)["usage"]["completion_tokens"] == 5
