"""What a server says of itself: to its clients, and to the other members of its cluster."""

import platform
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field

from ingle import builds, machine
from ingle.pool.reports import Running
from ingle.types import Memory


@dataclass(frozen=True, slots=True)
class ModelKey:
    """Two nodes hold the same model if it has the same name and content on both."""

    name: str
    digest: str


@dataclass(frozen=True, slots=True)
class Member:
    id: str
    name: str
    build: str
    can_rpc: bool
    spare: Memory = field(default_factory=Memory)
    """Free within its budget, with idle models counted as free."""
    free: Memory = field(default_factory=Memory)
    """The same, if no model goes."""
    memory: int = 0
    """All that models may use."""
    system: str = ""
    chip: str = ""
    default_model: str | None = None
    models: tuple[Running, ...] = ()
    leads: tuple[ModelKey, ...] = ()
    """The same models, as a cluster knows them."""
    peers: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    """By id, the host and port at which it reaches each other member."""
    troubles: Mapping[str, str] = field(default_factory=dict)
    """By address, why a node there is no member."""
    leaving: bool = False
    """It is stopping, and takes no new work."""


def this_machine(max_memory: int | None) -> Member:
    name = socket.gethostname()
    return Member(
        name,
        name,
        builds.build(),
        builds.has_rpc(),
        memory=max_memory or machine.total_memory(),
        system=f"{platform.system()} {platform.machine()}",
        chip=machine.cpu_name() or platform.machine(),
    )
