import sys
from pathlib import Path

import pytest

from ingle.bench import peers
from ingle.bench.figures import FigureRow, Metric
from ingle.bench.servers import Setup
from ingle.errors import SettingsError


def test_any_program_gets_llama_servers_flags_after_its_own(tmp_path):
    (peer,) = peers.chosen([f"fork='{sys.executable}' -rtr --alias 'a b=c'"]).items()
    server = peers.server_for(*peer, Setup(Path("my model.gguf"), 3, 4096), tmp_path, ())
    own, shared = ["-rtr", "--alias", "a b=c"], ["-m", "my model.gguf", "-t", "3", "-c", "4096"]
    address = ["--host", "127.0.0.1", "--port", "81"]
    assert (server.name, server.command(81)) == ("fork", [sys.executable, *own, *shared, *address])


@pytest.mark.parametrize("command", [[], ["fork"]])
def test_a_peer_gets_the_slots_that_a_workload_needs(command, tmp_path):
    setup = Setup(Path("m"), 1, 4096, slots=32)
    server = peers.server_for("backend-sampling", command, setup, tmp_path, ())
    assert server.command(81)[-2:] == ["-np", "32"]
    assert ("--backend-sampling" in server.command(81)) == (not command)


def test_a_variant_is_ingle_with_one_more_flag(tmp_path):
    server = peers.server_for("no-drafts", [], Setup(Path("m"), 1, 4096), tmp_path, ["--cpu-moe"])
    assert server.command(81)[-2:] == ["--cpu-moe", "--num-draft-tokens=0"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("fork", "NAME=COMMAND"),
        ("fork=", "needs a program"),
        ("fork=/no/such/program -x", "/no/such/program"),
        ("fork='open", "cannot be read"),
        ("../up=ls", "cannot name a program"),
        ("ingle=ls", "cannot name a program"),
    ],
)
def test_a_mistaken_peer_is_explained(value, message):
    with pytest.raises(SettingsError, match=message):
        peers.chosen([value])


def test_another_program_has_a_ratio_of_its_own():
    row = FigureRow(Metric("time", "s"), {"ingle": [2], "llama-server": [6], "fork": [3]})
    assert (row.ratio, row.other_ratios) == (3, {"fork": 1.5})
