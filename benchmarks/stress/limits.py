"""One step past each stated limit, while no process may take much more memory."""

import json
from contextlib import ExitStack, closing

import PIL.Image
import psutil

from benchmarks.stress.gauges import cpu_seconds, forget_peak, peak_mib, processes_of, resident_mib
from tests.support.images import plain, showing
from tests.support.server.process import CHAT, COMPLETIONS, user, wait_until
from tests.support.worker.scripted_worker import script

HEADROOM = 512 * 2**20
MOST_CPU_SECONDS = 3
_IN_FLIGHT = 32 + 256
_HI = {"messages": user("Hi"), "max_tokens": 1}


def _cases():
    """(what, path, body, the words that the refusal must hold)"""
    yield "a body over 100 MiB", CHAT, b" " * (100 * 2**20 + 1), "100 MiB"
    yield "the same in chunks", CHAT, (b" " * 2**20 for _ in range(101)), "100 MiB"
    yield "30 million values", CHAT, b"[" + b"[]," * 30_000_000, "1,000,000"
    for depth in (129, 900_000):
        nested = b'{"a":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"
        yield f"depth {depth:,}", CHAT, nested, "128 levels"
    yield "a prompt of 95 MiB", CHAT, {"messages": user("word " * 19 * 2**20)}, "context holds"
    yield "65 images", CHAT, {"messages": [showing(*[plain("red")] * 65)]}, "64"
    vast = PIL.Image.new("1", (10_001, 10_000))
    yield "over 100 megapixels", CHAT, {"messages": [showing(vast)]}, "100 megapixels"
    yield "n of 129", CHAT, _HI | {"n": 129}, "128"
    yield "129 prompts", COMPLETIONS, {"prompt": ["a"] * 129}, "128"
    yield "1,025 choices", COMPLETIONS, {"prompt": ["a"] * 41, "n": 25}, "1024"
    yield "a stop string of 1,025 characters", CHAT, _HI | {"stop": "a" * 1025}, "1024"
    yield "257 stop strings", CHAT, _HI | {"stop": ["a"] * 257}, "256"
    tools = [
        {"name": f"t{n}", "input_schema": {}, "function": {"name": f"t{n}"}} for n in range(1025)
    ]
    for path in (CHAT, "/v1/responses", "/v1/messages", "/api/chat"):
        yield f"10,001 messages to {path}", path, _HI | {"messages": user("a") * 10_001}, "10000"
        yield f"1,025 tools to {path}", path, _HI | {"tools": tools}, "1024"
    for path in ("/v1/embeddings", "/api/embed"):
        yield f"2,049 inputs to {path}", path, {"input": ["a"] * 2049}, "2048"


def run(bench):
    with bench.scripted(vision=True) as server:
        server.reply(messages=[showing("Hi", plain("red"))])
        processes = processes_of(server)
        for process in processes:
            cap = process.memory_info().data + HEADROOM
            process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        for what, path, body, words in _cases():
            _refusal(bench, server, what, path, body, words)
        with ExitStack() as held:
            slow = user(script(step_seconds=1))
            for _ in range(_IN_FLIGHT):
                held.enter_context(closing(server.begin(messages=slow)))
            gauges = ("ingle_running", "ingle_waiting")
            wait_until(lambda: sum(map(server.metric, gauges)) == _IN_FLIGHT)
            refused = _refusal(bench, server, "a full queue", CHAT, _HI, "--max-queue")
            bench.check("retry-after" in refused.headers, "with Retry-After")
        wait_until(lambda: server.post(**_HI).status_code == 200)
        bench.check(processes_of(server) == processes, "the same processes then answer a request")


def _refusal(bench, server, what, path, body, words):
    content = json.dumps(body) if isinstance(body, dict) else body
    processes = processes_of(server)
    forget_peak(processes)
    began, before = cpu_seconds(processes), resident_mib(processes)
    response = server.http.post(path, content=content)
    seconds, rise = cpu_seconds(processes) - began, max(0, peak_mib(processes) - before)
    is_refused = response.is_client_error and words in response.text
    bench.check(
        is_refused and seconds < MOST_CPU_SECONDS,
        f"{what}: {response.status_code} in {seconds:.3f} CPU s and {rise:.0f} MiB"
        + ("" if is_refused else f": {response.text[:200]}"),
    )
    return response
