"""The cores and memory that this process may really use, also inside a container."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    # Hyperthreads share the units that matrix products use, so they would only add waiting.
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for group in _groups(root, membership, "cpu"):
        quota = _words(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdecimal():
            limits.append(math.floor(int(quota[0]) / int(quota[1])))
    return max(1, min(limits))


def free_memory(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """Bytes that can be had without swapping. Cached files count as free."""
    amounts = [int(psutil.virtual_memory().available)]
    for group in _groups(root, membership, "memory"):
        limit = _words(group / "memory.max", group / "memory.limit_in_bytes")
        if limit and limit[0].isdecimal():
            words = _words(group / "memory.stat")
            counters = dict(zip(words[::2], words[1::2], strict=False))
            held = sum(int(counters.get(name, 0)) for name in ("anon", "total_rss", "shmem"))
            amounts.append(int(limit[0]) - held)
    return max(0, min(amounts))


def _groups(root: Path, membership: Path, controller: str) -> Iterator[Path]:
    """This process's control group and those above it, under cgroup v2 or v1."""
    for line in _words(membership):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            mount, own = root / controllers, Path(path.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))


def _words(*files: Path) -> list[str]:
    words = []
    for file in files:
        try:
            words += file.read_text().split()
        except OSError:
            continue
    return words
