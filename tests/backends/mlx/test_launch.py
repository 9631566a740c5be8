"""What ranks need of their launch and their link, which takes no MLX."""

import json
import queue
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingle.backends.mlx.ranks import handshake
from ingle.backends.mlx.ranks.group import RankGroup
from ingle.backends.mlx.ranks.launch import Launch, find_launch
from ingle.backends.mlx.ranks.link import Broken, Left, RankLink
from ingle.cli.serve.ranks import link_key, serve_as_rank
from ingle.cluster.secret import VARIABLE, new_secret
from ingle.errors import LoadError, SettingsError
from ingle.settings import Settings


def test_each_transport_names_rank_0_in_its_own_way(tmp_path):
    def found(content, **variables):
        (tmp_path / "file").write_text(content + "\n")
        files = dict.fromkeys(("MLX_HOSTFILE", "MLX_IBV_DEVICES"), str(tmp_path / "file"))
        return find_launch({"MLX_RANK": "1"} | files | variables, Settings(pipeline=True))

    ring = json.dumps([["127.0.0.2:5", "127.0.0.3:6"], ["127.0.0.4:7"]])
    assert found(ring) == Launch(1, 2, "ring", "127.0.0.2", 8180, True)
    assert found("[[], [], []]", MLX_JACCL_COORDINATOR="::1:5") == Launch(
        1, 3, "jaccl", "::1", 8180, True
    )
    assert found("", NCCL_HOST_IP="127.0.0.2", MLX_WORLD_SIZE="4").size == 4
    assert found("", MLX_RANK="0") is None
    assert find_launch({}, Settings()) is None
    for content, variables in (("{", {}), ("[3]", {}), (ring, {"MLX_RANK": "2"})):
        with pytest.raises(SettingsError, match=r"not as mlx\.launch sets them"):
            found(content, **variables)
    with pytest.raises(SettingsError, match="under MPI"):
        find_launch({"OMPI_COMM_WORLD_SIZE": "2"}, Settings())


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"model": None}, "with --model"),
        ({"cluster": True}, "^--cluster does not work"),
        ({"backend": "ggml"}, "^--backend ggml does not work"),
        ({"models": {"org/m": {"adapter_path": "a"}}}, "^--adapter-path does not work"),
    ],
)
def test_what_cannot_work_is_refused_by_name(settings, complaint):
    launch = Launch(1, 2, "ring", "127.0.0.1", 1, False)
    with pytest.raises(SettingsError, match=complaint):
        serve_as_rank(Settings(**{"model": "org/m"} | settings), launch)


@pytest.fixture
def ends():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as near,
        listener.accept()[0] as far,
    ):
        yield near, far


def test_a_link_carries_values_and_bytes_between_its_pulses(ends):
    near, far = (RankLink(end, 60) for end in ends)
    endings = queue.SimpleQueue()
    near.watch(endings.put)
    far.watch(endings.put)
    content = bytes(range(256)) * 40_000
    near.send(["restore", 1], content)
    near.send(None)
    assert [far.receive(), far.receive()] == [(["restore", 1], content), (None, b"")]
    near.leave()
    assert type(endings.get()) is Left
    far.leave("no memory")
    assert str(endings.get()) == "failed: no memory"


def test_a_link_tells_silence_from_an_end(ends):
    link = RankLink(ends[0], 0.1)
    with pytest.raises(Broken, match=r"was silent for 0\.1 s"):
        link.read()
    link.patience = 60
    ends[1].close()
    with pytest.raises(Broken, match="ended"):
        link.read()


def test_ranks_on_one_machine_share_a_key_and_others_need_the_clusters_secret(
    tmp_path, monkeypatch
):
    local, far = (Launch(0, 2, "ring", host, 1, False) for host in ("127.0.0.1", "rank0.invalid"))
    with ThreadPoolExecutor(4) as ranks:
        [key] = set(ranks.map(link_key, [local] * 4))
    monkeypatch.setenv("INGLE_HOME", str(tmp_path / "another user"))
    assert link_key(local) != key
    with pytest.raises(SettingsError, match="need a common secret"):
        link_key(far)
    monkeypatch.setenv(VARIABLE, new_secret())
    assert link_key(far) == link_key(local) != key


@pytest.fixture
def launch():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return Launch(1, 2, "ring", *probe.getsockname(), pipeline=False)


def test_only_a_rank_with_the_key_gets_in(launch, monkeypatch):
    monkeypatch.setattr(handshake, "_PROOF_SECONDS", 0.5)
    group, greeting = RankGroup(launch, b"key", lambda error: None), {"rank": 1, "setup": {"a": 1}}
    with ThreadPoolExecutor(1) as thread:
        assembly = thread.submit(group.assemble, {"a": 1}, 30)
        with pytest.raises(LoadError, match="not a rank 0 with the secret of rank 1"):
            handshake.connect(launch, b"other", 30)
        address = launch.leader, launch.port
        with socket.create_connection(address) as keyless, socket.create_connection(address):
            RankLink(keyless, 30).send(greeting, bytes(64))
            with handshake.connect(launch, b"key", 30) as rank:
                link = RankLink(rank, 30)
                link.send(greeting)
                assembly.result()
                group.tell("load")
                assert link.read()[0] == "load"


def test_a_rank_follows_nobody_who_lacks_the_key(launch):
    with socket.create_server((launch.leader, launch.port)) as other, ThreadPoolExecutor(1) as rank:
        connecting = rank.submit(handshake.connect, launch, b"key", 30)
        with other.accept()[0] as connection:
            connection.sendall(bytes(32))
            connection.sendall(connection.recv(64, socket.MSG_WAITALL)[32:])
            with pytest.raises(LoadError, match="not a rank 0 with the secret"):
                connecting.result()


def test_a_rank_that_differs_or_stays_away_is_named(launch):
    with pytest.raises(LoadError, match="Rank 1 did not reach"):
        RankGroup(launch, b"key", lambda error: None).assemble({}, 0.05)
    with ThreadPoolExecutor(1) as thread:
        assembly = thread.submit(
            RankGroup(launch, b"key", lambda error: None).assemble, {"a": 1}, 30
        )
        with handshake.connect(launch, b"key", 30) as rank:
            RankLink(rank, 30).send({"rank": 1, "setup": {"a": 2}})
            with pytest.raises(LoadError, match="differ in a: 1 on rank 0, and 2 on rank 1"):
                assembly.result()
