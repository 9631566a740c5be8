"""Compares a model on one node with the same model split over two, all on this machine's cores.

python -m benchmarks.split_model [MODEL] [--max-memory 1500M] [--threads N]

MODEL is a GGUF file, or a name whose model is converted to Q8_0.
`--max-memory` must be too little for one node and enough for two. A second pair of nodes talks
through a relay on loopback, which counts round trips and delays them.
It needs Linux and `make native`.
"""

import argparse
import asyncio
import socket
import statistics
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path

from ingle.bench.client import BenchError, Messages, TimedReply
from ingle.bench.run import gguf_of
from ingle.bench.servers import Ingle, Setup
from ingle.builds import has_rpc
from ingle.cluster.secret import VARIABLE, new_secret
from ingle.errors import IngleError
from ingle.machine import usable_cores

_CONTEXT = 1024
_DELAY_SECONDS = 0.05  # long, to stand out from the noise of a step
_SETTLING_SECONDS = 0.5  # a reply's state is saved after its last token
_LENDER_HOST = "127.0.0.2"


class Node(Ingle):
    ready_path = "/healthcheck"

    def __init__(
        self, setup: Setup, folder: Path, secret: str, flags: Sequence[str], has_model: bool
    ) -> None:
        folder.mkdir()
        super().__init__(setup, folder, ["--num-draft-tokens=0", *flags])
        self._secret, self._has_model = secret, has_model

    def command(self, port: int) -> Sequence[str]:
        words = super().command(port)
        return [word for word in words if self._has_model or not word.startswith("--model=")]

    def variables(self, port: int) -> Mapping[str, str]:
        return {**super().variables(port), VARIABLE: self._secret}

    def start(self) -> None:
        """A node is alive before it is ready, and would wait for more nodes for ever."""
        super().start()
        while self._has_model and "Ready at" not in (log := (self.folder / "log").read_text()):
            if "Split in whole layers" in log:
                raise BenchError(f"The model does not fit. Raise --max-memory.\n{log}")
            self.memory()  # raises if the server has ended
            time.sleep(0.1)


class Relay:
    """The leader's --peer, so all links that the leader opens cross it."""

    def __init__(self, listening: socket.socket) -> None:
        self.delay = 0.0
        self.round_trips = 0
        self._listening = listening
        threading.Thread(target=asyncio.run, args=(self._serve(),), daemon=True).start()

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._join, sock=self._listening)
        await server.serve_forever()

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far = await asyncio.open_connection(_LENDER_HOST, self._listening.getsockname()[1])
        is_asking = False

        async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
            nonlocal is_asking
            target.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(OSError):
                while data := await source.read(2**20):
                    was_asking, is_asking = is_asking, source is reader
                    if was_asking and not is_asking:
                        self.round_trips += 1
                        await asyncio.sleep(self.delay)
                    target.write(data)
                    await target.drain()
            target.close()

        await asyncio.gather(copy(reader, far[1]), copy(far[0], writer))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--max-memory", default="1500M")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=7)
    given = parser.parse_args()
    if given.tokens < 2 or given.rounds < 1:
        parser.error("--tokens must be at least 2, and --rounds at least 1")
    if not has_rpc():
        parser.error("this needs the build with RPC: run `make native`")
    setup = Setup(gguf_of(given.model, "8bit").resolve(), given.threads, _CONTEXT)

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:

        def start(name: str, secret: str, *flags: str, has_model: bool = True) -> Node:
            node = Node(setup, Path(scratch, name), secret, flags, has_model)
            stack.callback(node.kill)
            node.start()
            return node

        def pair(name: str, port: int, reached_at: str) -> Node:
            secret, shared = new_secret(), ("--cluster", f"--max-memory={given.max_memory}")
            place = f"--cluster-host={_LENDER_HOST}", f"--cluster-port={port}"
            start(f"{name}-lender", secret, *shared, *place, has_model=False)
            place = "--cluster-host=127.0.0.1", "--cluster-port=0"
            leader = start(name, secret, *shared, *place, f"--peer={reached_at}:{port}")
            if "shares" not in leader.client.call("/v1/running")["models"][0]:
                raise BenchError("The model fits one node. Lower --max-memory.")
            return leader

        with socket.create_server((_LENDER_HOST, 0)) as probe:
            port = probe.getsockname()[1]
        alone, split = start("alone", new_secret()), pair("split", port, _LENDER_HOST)
        listening = socket.create_server(("127.0.0.1", 0))
        relay = Relay(listening)
        relayed = pair("relayed", listening.getsockname()[1], "127.0.0.1")
        _compare(alone, split, given.tokens, given.rounds)
        _delay(relayed, relay, given.tokens, given.rounds)


def _story(number: int) -> Messages:
    return [{"role": "user", "content": f"Tell a long story about {number + 2} foxes."}]


def _row(name: str, replies: list[TimedReply]) -> None:
    times = [1000 * reply.seconds_per_token for reply in replies]
    each = ", ".join(f"{one:.1f}" for one in times)
    print(f"{name:10} {statistics.median(times):7.1f} ms a token ({each})", flush=True)


def _compare(alone: Node, split: Node, tokens: int, rounds: int) -> None:
    """Each round gives a ratio, and the order alternates, as a machine's speed drifts."""
    replies: dict[Node, list[TimedReply]] = {alone: [], split: []}
    for number in range(rounds):
        for node in (split, alone) if number % 2 else (alone, split):
            replies[node].append(node.client.chat(_story(number), tokens))
    _row("one node", replies[alone])
    _row("two nodes", replies[split])
    pairs = list(zip(*replies.values(), strict=True))
    ratio = statistics.median(one.seconds_per_token / two.seconds_per_token for one, two in pairs)
    print(f"Two nodes decode at {ratio:.3f} of one node's speed.")
    print(
        f"Their text is the same in {sum(a.text == b.text for a, b in pairs)} of {rounds} rounds."
    )


def _delay(node: Node, relay: Relay, tokens: int, rounds: int) -> None:
    plain: list[TimedReply] = []
    delayed: list[TimedReply] = []
    counts: list[int] = []
    steps: list[int] = []
    others: list[int] = []

    def note(chunks: int) -> None:
        relay.delay = _DELAY_SECONDS if chunks <= tokens else 0
        counts.append(relay.round_trips)

    for number in range(-(-rounds // 2)):
        plain.append(node.client.chat(_story(2 * number), tokens))
        time.sleep(_SETTLING_SECONDS)
        counts.clear()
        before = relay.round_trips
        delayed.append(node.client.chat(_story(2 * number + 1), tokens, note))
        relay.delay = 0
        time.sleep(_SETTLING_SECONDS)
        steps += [late - early for early, late in pairwise(counts[:tokens])]
        others.append(relay.round_trips - before - delayed[-1].completion_tokens)
    if not any(steps):
        raise BenchError("The tunnel did not cross the relay.")
    _row("relayed", plain)
    _row("delayed", delayed)
    cost = statistics.median(
        (late.seconds_per_token - early.seconds_per_token) / _DELAY_SECONDS
        for early, late in zip(plain, delayed, strict=True)
    )
    step, other = statistics.median(steps), statistics.median(others)
    print(f"Round trips: {step:g} a token, and {other:g} more a request.")
    print(f"Each millisecond of round-trip time costs {cost:.2f} ms a token.")


if __name__ == "__main__":
    try:
        main()
    except IngleError as error:
        raise SystemExit(f"error: {error.message}") from None
