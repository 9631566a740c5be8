"""`kill -9` while a cache file or a stored response is half written, and what a restart finds."""

import random
import threading
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil

from benchmarks.stress.gauges import have_ended, processes_of
from tests.support.server.process import wait_until

ROUNDS = ("a cache file", "a stored response") * 2
_OPEN_WHILE_WRITING = {"a cache file": ".partial", "a stored response": ".sqlite-journal"}
_FLAGS = ("--deterministic", "--context", 2048)
_RESPONSES = "/v1/responses"


def run(bench):
    chance, asked, told = random.Random(bench.options.seed), [], []
    for writing in ROUNDS:
        with bench.chosen(*_FLAGS) as server:
            own, worker = processes = processes_of(server)
            talking = threading.Thread(
                target=_talk, args=(server, chance, asked, told), daemon=True
            )
            enough = len(told) + 3
            talking.start()
            wait_until(lambda: len(told) >= enough, 300)  # noqa: B023 (it is called at once)
            writer = worker if writing == "a cache file" else own
            _freeze_while_open(writer, _OPEN_WHILE_WRITING[writing])
            writer.kill()
            own.kill()
            talking.join()
            wait_until(lambda: have_ended(processes))  # noqa: B023
            bench.note(f"killed while it wrote {writing}, and no process is left")
    with bench.chosen(*_FLAGS) as server:
        kept = [one for one in told if server.http.get(f"{_RESPONSES}/{one['id']}").json() == one]
        bench.check(kept == told, f"{len(kept)} of {len(told)} responses are as they were sent")
        server.reply(_RESPONSES, previous_response_id=told[-1]["id"], input="Go on.")
        # They include each prompt whose writing was cut off.
        cached = [_answer(server, prompt) for prompt in asked]
        fresh = [_answer(server, prompt, cache_salt="fresh", cache=False) for prompt in asked]
    same = sum(_text(one) == _text(other) for one, other in zip(cached, fresh, strict=True))
    bench.check(same == len(asked), f"{same} of {len(asked)} prompts give a fresh run's text")
    from_disk = sum(one["timings"]["cache_disk_n"] for one in cached)
    bench.check(from_disk, f"{from_disk} of their tokens came from the disk cache")


def _talk(server, chance, asked, told):
    with suppress(httpx2.TransportError):
        while True:
            asked.append(" ".join(str(chance.randrange(999)) for _ in range(80)))
            response = server.post(_RESPONSES, input=asked[-1], max_output_tokens=8)
            if response.status_code == 200:
                told.append(response.json())


def _answer(server, prompt, **fields):
    return server.reply(_RESPONSES, input=prompt, max_output_tokens=8, store=False, **fields)


def _text(response):
    return response["output"][0]["content"][0]["text"]


def _freeze_while_open(process, suffix):
    """Leaves the process stopped at a moment when it has such a file open."""
    while True:
        if _has_open(process, suffix):
            process.suspend()
            wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
            if _has_open(process, suffix):
                return
            process.resume()


def _has_open(process, suffix):
    with suppress(FileNotFoundError):
        links = Path(f"/proc/{process.pid}/fd").iterdir()
        return any(link.readlink().name.endswith(suffix) for link in links)
    return False
