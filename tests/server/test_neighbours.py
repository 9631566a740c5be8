"""One client's awkward request, and another's short chat. The stress script times them."""

from contextlib import ExitStack, closing

import PIL.Image
import pytest

from tests.support.backends.models import CHATML
from tests.support.images import plain, showing
from tests.support.server.process import COMPLETIONS, error_of, serving, text_of, user, wait_until
from tests.support.worker.scripted_worker import script, scripted_model

LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
FLAGS = ("--max-memory", "400M", "--max-queue", 6, "--decode-concurrency", 4, "--context", 8192)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("neighbours")
    template = "{% if loops %}" + LOOP + "{% endif %}" + CHATML
    model = scripted_model(folder / "model.gguf", template=template, vision=True)
    with serving(folder, "--model", model, *FLAGS, scripted=True) as running:
        yield running


def is_answered(server):
    return text_of(server.reply(messages=user(script(say="Hello")))) == "Hello"


def test_templates_that_loop_hold_up_nobody_and_stop_with_their_clients(server):
    [worker] = server.workers
    assert is_answered(server)
    threads = worker.num_threads()
    with ExitStack() as held:
        for _ in range(8):
            body = {"messages": user("Hi"), "chat_template_kwargs": {"loops": True}}
            held.enter_context(closing(server.begin(**body)))
        wait_until(lambda: worker.num_threads() >= threads + 7)
        assert is_answered(server)
    wait_until(lambda: worker.num_threads() <= threads + 1, seconds=15)


def test_a_call_with_many_prompts_takes_neither_the_queue_nor_all_slots(server):
    prompts = [script(step_seconds=0.01) + str(number) for number in range(40)]
    with closing(server.begin(COMPLETIONS, prompt=prompts, n=4, max_tokens=2000)):
        wait_until(lambda: server.metric("ingle_running") == 4)
        assert is_answered(server)
        assert server.metric("ingle_waiting") >= 156


def test_endless_forced_text_ends_at_max_tokens(server):
    reply = server.reply(messages=user("Hi"), guided_regex="a{999999999}", n=16, max_tokens=3)
    assert {text_of(reply, index) for index in range(16)} == {"aaa"}


def test_an_image_must_fit_the_spare_memory_which_it_then_gives_back(server):
    error = error_of(server.post(messages=[showing("Hi", PIL.Image.new("1", (9999, 9999)))]))
    assert "--max-memory" in error["message"] and error["param"].startswith("messages[0]")
    for colour in ("red", "green", "blue", "white"):  # together they would not fit
        server.reply(messages=[showing("Hi", plain(colour, (3500, 3500)))], max_tokens=1)


def test_a_long_echo_comes_in_parts_and_is_whole(server):
    body = {"prompt": "word " * 80, "echo": True, "logprobs": 2, "max_tokens": 2, "n": 3}
    for choice in server.reply(COMPLETIONS, **body)["choices"]:
        assert choice["text"].startswith(body["prompt"])
        assert "".join(choice["logprobs"]["tokens"]).endswith(choice["text"])
    huge = body | {"prompt": "word " * 400, "logprobs": 20, "n": 128}
    assert error_of(server.post(COMPLETIONS, **huge))["param"] == "logprobs"


def test_large_requests_are_all_answered_though_they_go_one_at_a_time(server):
    body = {"messages": user("word " * 4 * 2**20)}
    with ExitStack() as held:
        first, left, last = (held.enter_context(closing(server.begin(**body))) for _ in range(3))
        left.close()
        assert is_answered(server)
        assert [each.getresponse().status for each in (first, last)] == [400, 400]
