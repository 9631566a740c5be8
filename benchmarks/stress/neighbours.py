"""A one-token chat beside awkward requests and beside ordinary ones, on real weights."""

import json
import select
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import count

import PIL.Image

from benchmarks.stress.gauges import cpu_seconds, forget_peak, peak_mib, processes_of
from tests.support.backends.embedders import minilm_folder
from tests.support.backends.models import CHATML, smol_gguf, smolvlm_gguf
from tests.support.images import data_url
from tests.support.server.process import CHAT, COMPLETIONS, serving, user, wait_until

MOST_DELAY = 1.0
MAX_MIB = 1024
CONTEXT = 4096
WATCHED_SECONDS = 6
_STOPPING_CPU_SECONDS = 3
_EMBEDDINGS = "/v1/embeddings"
_AWKWARD_TEMPLATE = (
    "{% for a in range(99999 if prints is defined else 0) %}{% for b in range(99999) %}"
    "{% if prints %}{{ prints * b }}{% endif %}{% endfor %}{% endfor %}" + CHATML
)
_numbers = count()


@dataclass
class Neighbours:
    name: str
    bodies: list
    path: str = CHAT


def _words(number):
    """Text that is in no cache, with about a token for each word."""
    return f"{next(_numbers)}" + " word" * number


def _story(words=8, max_tokens=2000, **fields):
    return {"messages": user(_words(words)), "max_tokens": max_tokens, "ignore_eos": True} | fields


def _chat(content="Hi", **fields):
    return {"messages": user(content), "max_tokens": 2000} | fields


def _beside_a_reply():
    yield Neighbours("an ordinary reply", [_story()])
    yield Neighbours("a{999999999} with n=16", [_chat(guided_regex="a{999999999}", n=16)])
    endless = f'start: "{"a b" * 3000}" start'
    yield Neighbours("a rule that repeats a long text", [_chat(guided_grammar=endless, n=16)])
    ambiguous = "start: x+ /[ ]{9999}/\nx: /./ | x x"
    yield Neighbours("a grammar with slow masks", [_chat(guided_grammar=ambiguous, n=16)])
    slow = [{"type": "integer", "multipleOf": 999_983 - 2 * n, "minimum": 10**6} for n in range(4)]
    yield Neighbours("four grammars that compile slowly", [_chat(guided_json=one) for one in slow])
    stops = [f"{'a' * 1000}{number}" for number in range(256)]
    yield Neighbours("256 long stop strings", [_chat(guided_regex="a{9999}", stop=stops, n=16)])
    yield Neighbours("four prompts of two million spaces", [_chat(" " * 1_999_999)] * 4)
    counted = "/v1/messages/count_tokens"
    yield Neighbours(
        "the same, to be counted", [_chat(" " * 1_999_999, model="default_model")] * 4, counted
    )
    yield Neighbours("four bodies of 95 MiB", [_chat("word " * 19 * 2**20)] * 4)
    yield Neighbours("four bodies of a million values", [_chat(other=[0.5] * 999_000)] * 4)
    for what, text in (("loop", ""), ("fill memory", "word")):
        body = _chat(chat_template_kwargs={"prints": text})
        yield Neighbours(f"four templates that {what}", [body] * 4)
    many = {"prompt": [_words(4), _words(4)], "n": 128, "max_tokens": 200, "temperature": 1}
    yield Neighbours("two prompts with n=128", [many], COMPLETIONS)
    echo = {"prompt": _words(60), "echo": True, "logprobs": 20, "n": 128, "max_tokens": 1}
    yield Neighbours("an echo with 160,000 logprobs", [echo], COMPLETIONS)


def _beside_a_prompt():
    yield Neighbours("an ordinary long prompt", [_story(3000, 200)])
    prompts = {"prompt": [_words(400) for _ in range(128)], "max_tokens": 1}
    yield Neighbours("128 long prompts", [prompts], COMPLETIONS)
    forced = 'start: (/[01]/ "' + " word" * 200 + '")+'
    yield Neighbours("long forced text with n=16", [_chat(guided_grammar=forced, n=16)])
    yield Neighbours("a full context", [_story(2200, 1000), _story(2200, 1000)])


def _beside_an_image():
    yield Neighbours("an ordinary image", [_showing([_png("RGB", 512)])])
    # The first kind is refused for want of memory, and the others are decoded.
    for mode, side in (("RGB", 10_000), ("L", 10_000), ("RGB", 5000)):
        body = _showing([_png(mode, side)] * 6) | {"cache": False}
        yield Neighbours(f"four times six {mode} PNGs of {side:,} pixels a side", [body] * 4)


def _beside_embeddings():
    yield Neighbours("ordinary texts", [{"input": [_words(200) for _ in range(512)]}], _EMBEDDINGS)
    blank = {"input": [" " * 40_000 + _words(1) for _ in range(400)]}
    yield Neighbours("four times 16 million spaces", [blank] * 4, _EMBEDDINGS)


def _png(mode, side):
    return data_url(PIL.Image.new(mode, (side, side)))


def _showing(urls):
    return _chat([{"type": "image_url", "image_url": {"url": url}} for url in urls], max_tokens=200)


def run(bench):
    flags = ("--max-memory", f"{MAX_MIB}M", "--context", CONTEXT, "--disk-cache-bytes", 0)
    [model, *_] = bench.options.model or [smol_gguf()]
    texts = ("--model", model.absolute(), "--chat-template", _AWKWARD_TEMPLATE)
    with serving(bench.folder / "text", *texts, *flags) as server:
        _compare(bench, server, _ask, _beside_a_reply())
        _compare(bench, server, _ask, _beside_a_prompt())
    (seeing := bench.folder / "seeing").mkdir()
    for name, file in zip(("model.gguf", "mmproj.gguf"), smolvlm_gguf(), strict=True):
        (seeing / name).symlink_to(file)
    with serving(bench.folder / "vision", "--model", seeing / "model.gguf", *flags) as server:
        _compare(bench, server, _ask, _beside_an_image())
    with serving(bench.folder / "embedding", "--model", minilm_folder(), *flags[:2]) as server:
        _compare(bench, server, _embed, _beside_embeddings())


def _ask(server):
    """The grammar makes it one token long. With no max_tokens it might be of any length."""
    body = {"messages": user(f"Hi {next(_numbers)}"), "guided_choice": ["A"]}
    return server.http.post(CHAT, json=body)


def _embed(server):
    return server.http.post(_EMBEDDINGS, json={"input": _words(4)})


def _compare(bench, server, ask, cases):
    """The first case is the ordinary one."""
    ask(server)
    processes, usual = processes_of(server), None
    for case in cases:
        forget_peak(processes)
        slowest, failures, statuses = _watch(server, ask, case)
        began = cpu_seconds(processes)
        _wait_for_rest(server, processes)
        stopping, peak = cpu_seconds(processes) - began, peak_mib(processes[1:])
        usual = slowest if usual is None else usual
        is_unharmed = not failures and processes_of(server) == processes
        bench.check(
            is_unharmed
            and slowest <= usual + MOST_DELAY
            and peak <= MAX_MIB
            and stopping <= _STOPPING_CPU_SECONDS * len(case.bodies),
            f"{case.name} ({statuses}): {slowest:.2f} s at worst; worker {peak:.0f} MiB, "
            f"server {peak_mib(processes[:1]):.0f} MiB; {stopping:.1f} CPU s after the hang-up"
            + "".join(f"\n{failure}" for failure in failures),
        )


def _watch(server, ask, case):
    """Asks again and again beside the neighbours. Those that still wait then hang up."""
    bodies, slowest, failures = [json.dumps(body).encode() for body in case.bodies], 0, []
    with ExitStack() as held, ThreadPoolExecutor(len(bodies)) as senders:
        address = server.url.removeprefix("http://")
        connections = [held.enter_context(closing(HTTPConnection(address))) for _ in bodies]
        sending = senders.map(
            lambda connection, body: connection.request("POST", case.path, body),
            connections,
            bodies,
        )
        end = time.monotonic() + WATCHED_SECONDS
        while time.monotonic() < end:
            time.sleep(0.1)
            began = time.monotonic()
            if (response := ask(server)).status_code != 200:
                failures.append(response.text)
            slowest = max(slowest, time.monotonic() - began)
        list(sending)
        return slowest, failures, ", ".join(sorted(set(map(_status, connections))))


def _status(connection):
    if not select.select([connection.sock], [], [], 0)[0]:
        return "hung up"
    return str(connection.getresponse().status)


def _wait_for_rest(server, processes):
    def rests():
        before = cpu_seconds(processes)
        time.sleep(0.3)
        return cpu_seconds(processes) - before < 0.02

    wait_until(lambda: rests() and not server.metric("ingle_running"))
