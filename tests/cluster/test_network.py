"""Three machines on a switch, which are told nothing but the secret."""

import json
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from ingle.cluster.secret import new_secret
from tests.support.cluster.members import SECRET, joined, node, placed, topology
from tests.support.cluster.network import network
from tests.support.server.process import CHAT, text_of, user, wait_until
from tests.support.worker.scripted_worker import script, scripted_model

pytestmark = pytest.mark.cluster

MODEL = "quillwort"
PROMISED_SECONDS = 15


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """`front` has no room for the model, and starts first."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "models").mkdir()
    scripted_model(folder / "models" / f"{MODEL}.gguf", memory=2**29)
    with network(4) as machines, ExitStack() as stack:

        def start(machine, *flags, **options):
            place = tmp_path_factory.mktemp("node")
            flags += ("--models-dir", folder / "models")
            started = node(place, *flags, machine=machine, scripted=True, **options)
            server = stack.enter_context(started)
            server.machine = machine
            return server

        with machines[0].captured(folder / "joining.pcap"):
            front = start(machines[0], "--model", MODEL, "--max-memory", "256M", ready=False)
            others = [start(machine, ready=False) for machine in machines[1:3]]
            joined(front, *others)
            wait_until(lambda: front.http.get("/health").is_success)
        yield SimpleNamespace(
            front=front, others=others, start=start, spare=machines[3], folder=folder
        )


def leader(site):
    [node_id] = wait_until(lambda: len(at := placed(site.front).get(MODEL, [])) == 1 and at)
    return next(server for server in site.others if server.id == node_id)


def says(server, words):
    return text_of(server.reply(messages=user(script(say=words)), max_tokens=64)) == words


@contextmanager
def mid_reply(server):
    """Yields what reads the rest of an endless reply, and gives its last event."""
    fields = {"messages": user(script(step_seconds=0.1)), "stream": True}
    with server.http.stream("POST", CHAT, json=fields) as response:
        lines = (line for line in response.iter_lines() if line.startswith("data: {"))
        assert [next(lines) for _ in range(3)]
        yield lambda: json.loads(list(lines)[-1].removeprefix("data: "))


def ends_in_time(rest, lost):
    began = time.monotonic()
    error = rest()["error"]
    assert time.monotonic() - began < PROMISED_SECONDS
    assert error["code"] == "node_lost"
    assert lost.id in error["message"]


def test_the_wire_shows_no_plain_text(site):
    front, capture = site.front, site.folder / "reply.pcap"
    with front.machine.captured(capture):
        reply = front.reply(messages=user("marmalade " * 100 + script(say="gooseberry")))
        assert text_of(reply) == "gooseberry"
        wait_until(lambda: capture.stat().st_size > 5000)
    joining = (site.folder / "joining.pcap").read_bytes()
    assert b"_ingle" in joining
    own = topology(front)["nodes"][front.id]
    words = ("marmalade", "gooseberry", MODEL, SECRET, front.id, own["build"], "Heartbeat")
    # As a label of mDNS. Alone, a short name would turn up in random bytes.
    host = f"{chr(len(own['name']))}{own['name']}\x05local"
    for word in (*words, host):
        assert word.encode() not in joining + capture.read_bytes()


def test_a_wrong_secret_gets_nothing_and_is_told_so(site):
    stranger = site.start(site.spare, secret=new_secret())
    wait_until(lambda: "has another secret" in stranger.log)
    view = topology(stranger)
    assert list(view["nodes"]) == [stranger.id]
    assert "another secret" in view["not_joined"][0]["reason"]
    assert stranger.post(messages=user("Hi")).status_code == 404
    joined(site.front, *site.others)
    stranger.process.terminate()


def test_a_partition_ends_the_reply_and_heals(site):
    front, lost = site.front, leader(site)
    [other] = [server for server in site.others if server is not lost]
    with ExitStack() as cut:
        with mid_reply(front) as rest:
            cut.enter_context(lost.machine.cut_off())
            ends_in_time(rest, lost)
        assert says(front, "elsewhere")
        assert leader(site) is other
        wait_until(lambda: lost.metric("ingle_running") == 0)
    joined(front, *site.others)
    leader(site)
    assert all(says(server, "together") for server in (front, *site.others))


def test_a_killed_leader_is_replaced_and_rejoins(site):
    front, lost = site.front, leader(site)
    with mid_reply(front) as rest:
        lost.process.kill()
        ends_in_time(rest, lost)
    site.others.remove(lost)
    # Nobody asks for the model.
    assert leader(site) is site.others[0]
    site.others.append(site.start(lost.machine, ready=False))
    joined(front, *site.others)
    assert says(site.others[-1], "back")
