"""What ranks need of their launch and their link, which takes no MLX."""

import json
import queue
import socket

import pytest

from ingle.backends.mlx.ranks.launch import Launch, find_launch
from ingle.backends.mlx.ranks.link import Broken, Left, Link
from ingle.cli.ranks import serve_as_rank
from ingle.errors import SettingsError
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
    near, far = (Link(end, 60) for end in ends)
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
    link = Link(ends[0], 0.1)
    with pytest.raises(Broken, match=r"was silent for 0\.1 s"):
        link.read()
    link.patience = 60
    ends[1].close()
    with pytest.raises(Broken, match="ended"):
        link.read()
