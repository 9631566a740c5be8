"""Many clients in all dialects on two models. A fifth leave early, and workers are killed."""

import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from functools import partial

from benchmarks.stress.dialects import DIALECTS
from benchmarks.stress.gauges import anonymous_mib, processes_of
from tests.support.server.process import user, wait_until
from tests.support.worker.scripted_worker import script

WAVES = 10
KILLING_WAVES = range(2, 8)
WARM_WAVE = {"server": 3, "workers": 8}
"""After which each is compared with its end. A worker warms up anew after the last kill."""
SLACK = {"MiB": 8, "threads": 2, "descriptors": 0}
"""Allocators keep some memory, and pools start their threads only when they need them."""
MODELS = ("default_model", "second")
_CODE = re.compile(r"Z\d{7}Z")


def run(bench):
    options, outcomes, samples = bench.options, Counter(), {}
    flags = ("--temp", 0, "--context", 4096, "--prompt-cache-size", 64)
    with bench.chosen(*flags) as server:
        _settle(server)
        # Not consecutive: a real model may count on from its own code.
        drawn = random.Random(options.seed).sample(range(10**7), options.requests)
        codes = [f"Z{digits:07}Z" for digits in drawn]
        ask, began = partial(_ask, server, options, codes), time.monotonic()
        for wave in range(1, WAVES + 1):
            numbers = range(
                options.requests * (wave - 1) // WAVES, options.requests * wave // WAVES
            )
            found = _wave(server, ask, numbers, options.clients, wave)
            if wave not in KILLING_WAVES and found["told of the kill"]:
                found["told of a kill that never was"] = found.pop("told of the kill")
            outcomes += found
            if wave == KILLING_WAVES[-1]:
                _take_widest_steps(server)
            _settle(server)
            own, *workers = processes_of(server)
            # The RAM cache is meant to grow, up to a limit of its own.
            cached = server.metric("ingle_cache_bytes")
            samples[wave] = {"server": _usage([own]), "workers": _usage(workers, cached)}
            bench.note(f"wave {wave}: {samples[wave]}")
        bench.note(f"{time.monotonic() - began:.0f} s, {len(KILLING_WAVES)} workers killed")
    for outcome, count in outcomes.most_common():
        is_right = outcome in ("answered", "answered with no code", "left", "told of the kill")
        bench.check(is_right, f"{count} {outcome}")
    for who, wave in WARM_WAVE.items():
        for unit, slack in SLACK.items():
            warm, last = samples[wave][who][unit], samples[WAVES][who][unit]
            bench.check(last <= warm + slack, f"{who}: {warm} {unit} when warm, {last} at the end")


def _wave(server, ask, numbers, clients, wave):
    outcomes, threads = Counter(), ThreadPoolExecutor(clients)
    try:
        asked = [threads.submit(ask, number) for number in numbers]
        for done, future in enumerate(as_completed(asked)):
            outcomes[future.result()] += 1
            if wave in KILLING_WAVES and done == len(asked) // 3:
                # The older one, so that they take turns.
                min(server.workers, key=lambda worker: worker.create_time()).kill()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return outcomes


def _ask(server, options, codes, number):
    """Says how the request ended."""
    chance = random.Random(f"{options.seed} {number}")
    dialect, model, streamed = map(chance.choice, (DIALECTS, MODELS, (True, False)))
    code = codes[number]
    expected = None if options.model else f"{code} is é🦦 {chance.getrandbits(32):x}"
    rules = f"You are clerk {chance.randrange(8)}. " + "Copy codes exactly. " * 6
    question = script(say=expected) if expected else f"Repeat this code: {code}"
    messages = [{"role": "system", "content": rules}, *user(question)]
    body = dialect.body(messages, 64 if expected else 16) | {"model": model, "stream": streamed}
    try:
        with closing(server.begin(dialect.path, **body)) as connection:
            connection.sock.settimeout(300)
            if number % 5 == 0:
                return _leave(connection, chance, streamed)
            response = connection.getresponse()
            text, error = dialect.read(response.status, response.read(), streamed)
    except Exception as trouble:
        return f"broke on {dialect.path}: {trouble!r}"
    if error:
        return "told of the kill" if "was ended by SIGKILL" in error else f"failed: {error}"
    if expected:
        return "answered" if text == expected else f"got {text!r} for {expected!r}"
    said = set(_CODE.findall(text)).intersection(codes)
    if said - {code}:
        return f"got {text!r} for {code}"
    return "answered" if said else "answered with no code"


def _leave(connection, chance, streamed):
    """At once, after a moment, or in the midst of the reply."""
    if streamed and chance.random() < 0.5:
        with connection.getresponse() as response:
            response.read(chance.randrange(1, 600))
    else:
        time.sleep(chance.choice((0, chance.random())))
    return "left"


def _settle(server):
    """Until both models are loaded and nothing runs."""
    for model in MODELS:
        server.reply(model=model, messages=user("Hi"), max_tokens=1)
    gauges = ("ingle_running", "ingle_waiting", "ingle_open_requests")
    wait_until(lambda: [server.metric(gauge) for gauge in gauges] == [0, 0, 1])


def _take_widest_steps(server):
    """A step's buffers become resident when first used, which else happens in any later wave."""
    for model in MODELS:
        complete = partial(server.reply, "/v1/completions", model=model, max_tokens=1, cache=False)
        # The most rows of logits, and then the most tokens.
        complete(prompt="a " * 200, echo=True, logprobs=1)
        complete(prompt="b " * 600)


def _usage(processes, cache_bytes=0):
    return {
        "MiB": round(anonymous_mib(processes) - cache_bytes / 2**20, 1),
        "threads": sum(process.num_threads() for process in processes),
        "descriptors": sum(process.num_fds() for process in processes),
    }
