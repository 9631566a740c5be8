"""exo's route for the machines of a cluster. A lone server is a cluster of one."""

from collections.abc import Iterator
from typing import Any

from ingle.pool.nodes import Member
from ingle.server.http.call import Call, Route
from ingle.server.http.errors import exo_error

_MIB = 2**20
# exo looks these up in a table of chips, and gives zeros for a chip that it lacks.
_UNKNOWN_FLOPS = {"fp32": 0, "fp16": 0, "int8": 0}


async def _topology(call: Call) -> None:
    """The machines, their memory, their connections, and the layers that each one runs."""
    nodes = call.pool.nodes()
    own, layers = nodes[0], list(_layers(nodes))
    described = {
        node.id: _described(node) | {"layers": [part for at, part in layers if at == node.id]}
        for node in nodes
    }
    await call.send_json(
        {
            "nodes": described,
            "peer_graph": {node.id: _edges(node, nodes) for node in nodes},
            "active_node_id": own.id,
            "not_joined": [{"address": at, "reason": why} for at, why in own.troubles.items()],
        }
    )


def _described(node: Member) -> dict[str, Any]:
    return {
        "model": node.system,
        "chip": node.chip,
        "memory": node.memory // _MIB,
        "flops": _UNKNOWN_FLOPS,
        "name": node.name,
        "free_memory": node.free.host // _MIB,
        "build": node.build,
        "can_rpc": node.can_rpc,
    }


def _edges(node: Member, nodes: list[Member]) -> list[dict[str, str]]:
    return [
        {"from_id": node.id, "to_id": to, "description": f"TLS to {host} port {port}"}
        for to, (host, port) in node.peers.items()
        if any(to == other.id for other in nodes)
    ]


def _layers(nodes: list[Member]) -> Iterator[tuple[str, dict[str, Any]]]:
    for leader in nodes:
        for running in leader.models:
            placement = running.info.placement
            # ggml counts the output as one more layer, and a leader may have only that.
            count = placement.layers - (placement.backend == "ggml")
            shares = [(s.node, s.start, s.end) for s in placement.shares if s.end > s.start]
            for node, start, end in shares or [(leader.id, 0, count)]:
                part = {
                    "model_id": running.name,
                    "start_layer": start,
                    "end_layer": max(start, end - 1),
                    "n_layers": count,
                    "leader": leader.id,
                }
                yield node, part


ROUTES = [Route("GET", ("/v1/topology", "/topology"), _topology, exo_error)]
