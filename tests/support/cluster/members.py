"""Members of a cluster: as `ingle serve` processes, or as meshes in the test's own event loop.

    with node(tmp_path / "a", "--model", model, scripted=True) as a:
        with node(tmp_path / "b", "--peer", a.peer, scripted=True) as b:
            joined(a, b)

Without `machine` a node listens on loopback, where it sends no mDNS. For a `machine`, see
tests/support/cluster/network.py.
"""

import re
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import replace

from ingle.cluster.link import Address
from ingle.cluster.mesh import Mesh
from ingle.cluster.secret import VARIABLE, new_secret
from ingle.pool.nodes import this_machine
from ingle.server.http.listener import bind
from tests.support.server.process import serving, wait_until

SECRET = new_secret()


@contextmanager
def node(folder, *flags, machine=None, secret=SECRET, variables=None, **options):
    """As `serving`. The server also has `id`, and `peer` for another's --peer."""
    if machine:
        place = ("--host", machine.address, "--no-auth")
        options |= {"prefix": machine.prefix}
    else:
        place = ("--cluster-host", "127.0.0.1", "--cluster-port", 0)
    variables = {VARIABLE: secret} | (variables or {})
    with serving(folder, "--cluster", *place, *flags, variables=variables, **options) as server:
        if machine:
            server.http = machine.client(server.url)
        told = wait_until(lambda: re.search(r"the node (\S+), listening on \S+:(\d+)", server.log))
        server.id = told[1]
        server.peer = f"{machine.address if machine else '127.0.0.1'}:{told[2]}"
        with server.http if machine else nullcontext():
            yield server


def topology(server):
    response = server.http.get("/v1/topology")
    assert response.status_code == 200, response.text
    return response.json()


def joined(*servers):
    """Waits until each of them has exactly these members."""
    ids = {server.id for server in servers}
    wait_until(lambda: all(set(topology(server)["nodes"]) == ids for server in servers))


def placed(server):
    """By model, the nodes that run some of it."""
    nodes = {}
    for node_id, described in topology(server)["nodes"].items():
        for part in described["layers"]:
            nodes.setdefault(part["model_id"], []).append(node_id)
    return nodes


def open_port(address=("127.0.0.1", 0)):
    return bind(*address)


@asynccontextmanager
async def mesh(*peers, secret=SECRET, port=None, **traits):
    """A started `Mesh` with an `address`. `traits` are fields of its `Member`."""
    member = replace(this_machine(None), **traits)
    with port or open_port() as listening:
        started = Mesh(listening, secret, [peer.address for peer in peers], lambda: member)
        started.address = Address(*listening.getsockname())
        try:
            await started.start()
            yield started
        finally:
            await started.close()
