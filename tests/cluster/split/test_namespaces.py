"""Split models as users meet them: real servers, on machines made of network namespaces."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.backends.models import smol_gguf
from tests.support.cluster.members import joined, node, placed, topology
from tests.support.cluster.network import network
from tests.support.server.process import (
    COMPLETIONS,
    command,
    environment,
    serving,
    text_of,
    user,
    wait_until,
)

pytestmark = pytest.mark.cluster

MIB = 2**20
COUNT = {"prompt": "1, 2, 3, 4, 5, 6,", "temperature": 0}
NUMBERS = "".join(f" {number}," for number in range(7, 500))
# With so large a state, the small model needs two such nodes.
SMALL_NODE = ("--max-memory", 600 * MIB, "--context", 8192, "--kv-type", "f32", "--threads", 1)


@pytest.fixture(scope="module")
def machines():
    with network(3) as made:
        yield made


@pytest.fixture
def start(machines, tmp_path):
    """Starts a node on a machine. It is stopped when the test ends."""
    with ExitStack() as stack:

        def start(number, *flags):
            folder = tmp_path / f"{number}-{time.monotonic_ns()}"
            made = node(folder, *flags, machine=machines[number], ready=False)
            server = stack.enter_context(made)
            server.machine = machines[number]
            return server

        yield start


def is_ready(server):
    return server.http.get("/health").status_code == 200


def lender_among(leader, *others):
    [nodes] = placed(leader).values()
    [lender] = [other for other in others if other.id in nodes]
    assert nodes == [leader.id, lender.id]
    return lender


def counts(server, **fields):
    reply = text_of(server.reply(COMPLETIONS, **COUNT, **fields))
    return len(reply) > 10 and NUMBERS.startswith(reply)


@contextmanager
def in_mid_reply(server, max_tokens=1500):
    """Gives the chunks still to come. All must be right."""
    text = ""

    def chunks(lines):
        nonlocal text
        for line in lines:
            if line.startswith("data: {"):
                chunk = json.loads(line.removeprefix("data: "))
                text += text_of(chunk) if "choices" in chunk else ""
                yield chunk

    body = COUNT | {"max_tokens": max_tokens, "stream": True}
    with server.http.stream("POST", COMPLETIONS, json=body) as response:
        rest = chunks(response.iter_lines())
        while len(text) < 6:
            next(rest)
        yield rest
    assert NUMBERS.startswith(text)


def failure(rest):
    began = time.monotonic()
    error = list(rest)[-1]["error"]
    assert time.monotonic() - began < 15
    assert error["code"] == "node_lost"
    return error["message"]


def in_vain(server):
    yield server.post(COMPLETIONS, **COUNT).json()


def are_gone(processes):
    return not any(each.is_running() and each.status() != "zombie" for each in processes)


def peak_bytes(server):
    """Each process's own peak, so their sum is never too low."""
    pids = [server.process.pid, *(worker.pid for worker in server.workers)]
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
    return sum(int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024 for status in statuses)


def received_bytes(server):
    table = Path(f"/proc/{server.process.pid}/net/dev").read_text()
    return int(re.search(r"eth0:\s*(\d+)", table)[1])


@pytest.mark.timeout(1200)  # the first run downloads and converts the model
def test_a_model_that_fits_no_node_runs_on_three_within_their_caps(start, tmp_path):
    cap, model = 1000 * MIB, smol_gguf(size="1.7B")
    flags = "--context", 1024, "--threads", 1, "--num-draft-tokens", 0
    question = {"messages": user("Why is the sky blue?"), "max_tokens": 16}
    with serving(tmp_path / "alone", "--model", model, *flags) as alone:
        expected = text_of(alone.reply(**question))

    leader = start(0, "--model", model, "--max-memory", cap, *flags)
    wait_until(lambda: "No other node has joined" in leader.http.get("/health").text)
    lenders = [start(number, "--max-memory", cap, "--threads", 1) for number in (1, 2)]
    wait_until(lambda: is_ready(leader), 240)
    [name] = placed(leader)
    wait_until(lambda: len(placed(lenders[0]).get(name, ())) == 3)
    assert text_of(lenders[0].reply(model=name, **question)) == expected
    parts = [part for each in topology(leader)["nodes"].values() for part in each["layers"]]
    layers = [at for part in parts for at in range(part["start_layer"], part["end_layer"] + 1)]
    assert sorted(layers) == list(range(24))
    assert {part["n_layers"] for part in parts} == {24}
    for server in (leader, *lenders):
        print(f"{server.id}: {peak_bytes(server) / MIB:.0f} MiB at its peak")
        assert cap / 2 < peak_bytes(server) < cap

    first_load = sum(map(received_bytes, lenders))
    leader.workers[0].kill()
    wait_until(lambda: leader.log.count("Loaded ") == 2, 240)
    assert text_of(leader.reply(**question)) == expected
    second_load = sum(map(received_bytes, lenders)) - first_load
    print(f"sent {first_load / MIB:.0f} MiB, and then {second_load / MIB:.0f} MiB")
    assert second_load < first_load / 2
    assert all(peak_bytes(server) < cap for server in (leader, *lenders))


def test_features_and_nodes_that_join_and_leave(start, machines, tmp_path):
    with machines[1].captured(capture := tmp_path / "split.pcap"):
        leader, lender = start(0, "--model", smol_gguf(), *SMALL_NODE), start(1, *SMALL_NODE)
        wait_until(lambda: is_ready(leader))
        assert counts(leader)
    packets, weights = capture.read_bytes(), smol_gguf().read_bytes()
    assert len(packets) > 10 * MIB
    samples = [weights[at : at + 32] for at in range(10 * MIB, len(weights), 4 * MIB)]
    for plain in (b"attn_q.weight", b"cache_k_l", b"SmolLM2", b"1, 2, 3,", *samples):
        assert plain not in packets

    with in_mid_reply(leader) as first, in_mid_reply(leader) as second:
        assert counts(leader)
        assert all("choices" in next(rest) for _ in range(10) for rest in (first, second))
        assert leader.metric("ingle_running") >= 2
    talk = user("Name a colour, and say if it is warm. " * 6)
    replies = [leader.reply(messages=talk) for _ in range(2)]
    usage = replies[1]["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] == usage["prompt_tokens"] - 1

    fields = {"colour": {"enum": ["red", "blue"]}, "warm": {"type": "boolean"}}
    schema = {"properties": fields, "required": list(fields), "additionalProperties": False}
    schema["type"] = "object"
    shape = {"type": "json_schema", "json_schema": {"name": "colour", "schema": schema}}
    record = json.loads(text_of(leader.reply(messages=talk, response_format=shape, max_tokens=40)))
    assert record.keys() == fields.keys()
    tools = [{"type": "function", "function": {"name": "paint", "parameters": schema}}]
    asking = {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False}
    reply = leader.reply(messages=user("Paint it red."), max_tokens=60, **asking)
    [call] = reply["choices"][0]["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]).keys() == fields.keys()

    for server in (leader, lender):
        listing = subprocess.run(
            [*server.machine.prefix, *command("ps")],
            env=environment(server.folder, COLUMNS=300),
            capture_output=True,
            text=True,
        )
        assert re.search(
            rf"{leader.id} \(layers 0-\d+\), {lender.id} \(layers \d+-29\)", listing.stdout
        )
        sockets = Path(f"/proc/{server.process.pid}/net/tcp").read_text()
        assert not re.search(r": 0100007F:\w+ \S+ 0A ", sockets), "something listens on loopback"

    with in_mid_reply(leader) as rest:
        workers = leader.workers
        joined(leader, lender, newcomer := start(2, *SMALL_NODE))
        assert all("choices" in next(rest) for _ in range(10))
    assert leader.workers == workers

    with in_mid_reply(leader, max_tokens=24) as rest:
        lender.process.terminate()
        assert list(rest)[-1]["choices"][0]["finish_reason"] == "length"
    assert counts(leader)
    assert lender_among(leader, newcomer)


def test_nodes_that_die_part_and_return(start):
    leader = start(0, "--model", smol_gguf(), *SMALL_NODE)
    others = [start(number, *SMALL_NODE) for number in (1, 2)]
    wait_until(lambda: is_ready(leader))
    joined(leader, *others)

    lender = lender_among(leader, *others)
    with in_mid_reply(leader) as rest:
        lender.workers[0].kill()
        assert f"The node {lender.id} gave up. Its RPC process was ended by" in failure(rest)
    assert counts(leader)

    dead = lender_among(leader, *others)
    [last] = [other for other in others if other is not dead]
    with in_mid_reply(leader) as rest:
        orphans = dead.workers
        dead.process.kill()
        assert f"The node {dead.id} has stopped" in failure(rest)
    wait_until(lambda: are_gone(orphans))
    assert counts(leader)
    assert lender_among(leader, last)

    with in_mid_reply(leader, max_tokens=40) as rest:
        with last.machine.cut_off():
            time.sleep(1.5)
        assert list(rest)[-1]["choices"][0]["finish_reason"] == "length"

    with ExitStack() as partition:
        with in_mid_reply(leader) as rest:
            partition.enter_context(last.machine.cut_off())
            assert f"The node {last.id} has stopped, or the network" in failure(rest)
        wait_until(lambda: not last.workers)
        wait_until(lambda: topology(last)["nodes"][last.id]["free_memory"] == 600)
        refusal = leader.post(COMPLETIONS, **COUNT)
        assert refusal.json()["error"]["message"].count("No other node has joined") == 1
    wait_until(lambda: is_ready(leader) and placed(leader))
    assert counts(leader)
    assert "SIGABRT" not in leader.log

    leader.process.kill()
    wait_until(lambda: not last.workers)


def test_a_tunnel_that_a_firewall_forgets_is_made_anew(start):
    leader, lender = start(0, "--model", smol_gguf(), *SMALL_NODE), start(1, *SMALL_NODE)
    wait_until(lambda: is_ready(leader))
    with leader.machine.cut_off(leader.machine.busiest_port()):
        wait_until(lambda: leader.log.count("Loaded ") == 2)
        assert counts(leader)
    # With data under way, TCP by itself would try for a quarter of an hour.
    with leader.machine.cut_off(leader.machine.busiest_port()):
        assert lender.id in failure(in_vain(leader))
        assert counts(leader)
    assert "is lost" not in leader.log + lender.log


def test_two_splits_at_once_take_turns_and_idle_models_make_way(start, tmp_path):
    servers = []
    for number, name in enumerate(["first", "second"]):
        (folder := tmp_path / name).mkdir()
        (folder / f"{name}.gguf").symlink_to(smol_gguf())
        servers.append(start(number, "--models-dir", folder, *SMALL_NODE))
    joined(*servers)
    names = sorted(model["id"] for model in servers[0].http.get("/v1/models").json()["data"])
    with ThreadPoolExecutor() as threads:
        assert all(threads.map(lambda server, name: counts(server, model=name), servers, names))
    for name in names:
        assert counts(servers[0], model=name)
        wait_until(lambda name=name: list(placed(servers[0])) == [name])
