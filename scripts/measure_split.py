"""Compares a model on one node with the same model split over two, all on this machine's cores.

python scripts/measure_split.py MODEL.gguf [--max-memory 1500M] [--threads N]

`--max-memory` must be too little for one node and enough for two. A third pair of nodes talks
through a relay on loopback, which counts round trips and delays them.
It needs Linux and `make native`.
"""

import argparse
import asyncio
import socket
import statistics
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path

from ingle.bench.client import BenchError, Reply
from ingle.bench.servers import Ingle, Setup
from ingle.cluster.secret import VARIABLE, new_secret
from ingle.machine import usable_cores

_CONTEXT = 1024
_DELAY_SECONDS = 0.05  # long, to stand out from the noise of a step
_LENDER_HOST = "127.0.0.2"


class Node(Ingle):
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


class Relay:
    """Has the lender's port at the address from which the lender dials, so all links cross it."""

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
    parser.add_argument("model", type=Path)
    parser.add_argument("--max-memory", default="1500M")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--tokens", type=int, default=48)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    setup = Setup(given.model.resolve(), given.threads, _CONTEXT)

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
        _measure(alone, split, relayed, relay, given.tokens, given.rounds)


def _measure(
    alone: Node, split: Node, relayed: Node, relay: Relay, tokens: int, rounds: int
) -> None:
    ways = {"one node": alone, "two nodes": split, "relayed": relayed, "delayed": relayed}
    replies: dict[str, list[Reply]] = {name: [] for name in ways}
    trips: list[int] = []
    for number in range(rounds):
        story = [{"role": "user", "content": f"Tell a long story about {number + 2} foxes."}]
        for name, node in ways.items():
            counts: list[int] = []
            delay = _DELAY_SECONDS if name == "delayed" else 0

            def note(chunks: int, counts: list[int] = counts, delay: float = delay) -> None:
                # Only decoding is delayed, and not the saving of the state that follows it.
                relay.delay = delay if chunks <= tokens else 0
                counts.append(relay.round_trips)

            replies[name].append(node.client.chat(story, tokens, note))
            if name == "delayed":
                trips += [after - before for before, after in pairwise(counts)]
    times = {
        name: 1000 * statistics.median(reply.seconds_per_token for reply in each)
        for name, each in replies.items()
    }
    for name, each in replies.items():
        rows = ", ".join(f"{1000 * reply.seconds_per_token:.1f}" for reply in each)
        print(f"{name:10} {times[name]:7.1f} ms a token ({rows})")
    same = [reply.text for reply in replies["one node"]] == [r.text for r in replies["two nodes"]]
    print(f"Two nodes decode at {times['one node'] / times['two nodes']:.3f} of one node's speed.")
    print(f"Their text is {'the same' if same else 'not the same'}.")
    cost = (times["delayed"] - times["relayed"]) / (1000 * _DELAY_SECONDS)
    print(f"Round trips a token: {statistics.median(trips):g}.")
    print(f"Each millisecond of round-trip time costs {cost:.2f} ms a token.")


if __name__ == "__main__":
    main()
