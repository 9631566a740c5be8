"""A runner's calls as plain data. Every rank carries out every order, rank 0 too."""

from typing import Any, TypeAlias

from ingle.engine.runner import Chunk, PoolFull, Runner, Snapshot

Order: TypeAlias = list[Any]
"""The name of a method, and its arguments but for a snapshot."""

FULL = "full"


def obey(runner: Runner, order: Order, snapshot: Snapshot) -> tuple[Any, Snapshot]:
    """The result, and any snapshot that it made."""
    try:
        match order:
            case ["forward", *chunks]:
                return runner.forward([Chunk(*chunk) for chunk in chunks]), b""
            case ["drop" | "trim" | "can_fork" | "fork" as name, *arguments]:
                return getattr(runner, name)(*arguments), b""
            case ["save" | "save_checkpoint" as name, *arguments]:
                return None, getattr(runner, name)(*arguments)
            case ["restore" | "restore_checkpoint" as name, slot, *arguments]:
                return getattr(runner, name)(slot, snapshot, *arguments), b""
    except PoolFull:
        return FULL, b""
    raise ValueError(f"{order[:1]} is no order")
