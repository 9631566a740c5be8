"""The benchmark's ratios without the machine's drift: `python -m benchmarks.interleaved cold`.

The servers run a workload at the same time, but all save one are stopped, and they change places
ten times a second. Each is timed by a clock that runs only when it does. So a machine whose speed
changes from second to second is the same machine for all.
"""

import argparse
import statistics
import threading
import time
from bisect import bisect_right
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from ingle.bench.client import BenchClient
from ingle.bench.run import SETTLE_SECONDS, exact_counter, gguf_of
from ingle.bench.servers import LLAMA_SERVER, Ingle, LlamaServer, Setup
from ingle.bench.workloads import WORKLOADS, Attempt, warm_up
from ingle.bench.writer import Writer
from ingle.machine import usable_cores

SLICE_SECONDS = 0.1


class Clock:
    """How long some processes have been allowed to run."""

    def __init__(self, processes):
        self._processes = processes
        self._switches = [(0.0, 0.0, True)]
        """When, the reading then, and whether they ran from then on."""

    def reading(self, moment):
        place = bisect_right(self._switches, moment, key=lambda switch: switch[0])
        since, reading, running = self._switches[place - 1]
        return reading + running * (moment - since)

    def switch(self, *, running):
        now = time.perf_counter()
        self._switches.append((now, self.reading(now), running))
        for process in self._processes:
            process.resume() if running else process.suspend()


@dataclass(frozen=True)
class ClockedClient(BenchClient):
    clock: Clock | None = None

    def chat(self, *arguments, **fields):
        reply = super().chat(*arguments, **fields)
        arrivals = tuple(map(self.clock.reading, reply.arrivals))
        return replace(reply, sent=self.clock.reading(reply.sent), arrivals=arrivals)


@contextmanager
def taking_turns(clocks):
    over = threading.Event()

    def rotate():
        for clock in cycle(clocks):
            clock.switch(running=True)
            if over.wait(SLICE_SECONDS):
                return
            clock.switch(running=False)

    for clock in clocks:
        clock.switch(running=False)
    rotation = threading.Thread(target=rotate)
    rotation.start()
    try:
        yield
    finally:
        over.set()
        rotation.join()
        for clock in clocks:
            clock.switch(running=True)


def measure(servers, workload, seeds, length):
    """For each metric, each server's figures in the order of the rounds."""
    clocks = {server: Clock(server.processes()) for server in servers}
    samples = defaultdict(lambda: defaultdict(list))
    for index, seed in enumerate(seeds):
        order = servers[index % len(servers) :] + servers[: index % len(servers)]
        turns = [
            Attempt(
                ClockedClient(server.name, server.client.url, clock=clocks[server]),
                Writer(seed, length),
            )
            for server in order
        ]
        time.sleep(SETTLE_SECONDS)
        with ThreadPoolExecutor(len(turns)) as threads, taking_turns([clocks[s] for s in order]):
            results = list(threads.map(workload, turns))
        for server, figures in zip(order, results, strict=True):
            for metric, figure in figures.items():
                samples[metric][server].append(figure)
    return samples


def report(metric, figures, ingle):
    print(f"{metric.name}, {metric.unit}: {ingle.name} {statistics.median(figures[ingle]):.3f}")
    for peer, theirs in figures.items():
        if peer is not ingle:
            ratios = [their / our for their, our in zip(theirs, figures[ingle], strict=True)]
            if metric.better == "higher":
                ratios = [1 / ratio for ratio in ratios]
            print(
                f"  {peer.name} {statistics.median(theirs):.3f}: ratio "
                f"{statistics.median(ratios):.3f}, from {min(ratios):.3f} to {max(ratios):.3f}",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="+", choices=("decode", "cold", "fanout", "agents", "schema", "edit")
    )
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--peer", action="append", help="Twice the same shows the method's error.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--serve-args", default="")
    options = parser.parse_args()
    setup = Setup(gguf_of(options.model, "8bit"), usable_cores(), 8192)
    with ExitStack() as stack:

        def scratch():
            return Path(stack.enter_context(TemporaryDirectory()))

        ingle = Ingle(setup, scratch(), options.serve_args.split())
        peers = options.peer or [LLAMA_SERVER, "ngram-simple"]
        servers = [ingle, *(LlamaServer(name, setup, scratch()) for name in peers)]
        # It is never stopped, and takes the counting of prompts off the one that is timed.
        counter = Ingle(setup, scratch(), [])
        for server in (*servers, counter):
            stack.callback(server.kill)
            server.start()

        length = exact_counter(counter.encode)
        for server in servers:
            warm_up(Attempt(server.client, Writer("warm-up", length)))
        for name in options.workloads:
            seeds = [f"{name} {index}" for index in range(options.rounds)]
            for metric, figures in measure(servers, WORKLOADS[name], seeds, length).items():
                report(metric, figures, ingle)


if __name__ == "__main__":
    main()
