"""The cores and memory that this process may really use, also inside a container."""

import ctypes
import functools
import math
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MEMBERSHIP = Path("/proc/self/cgroup")
_FRAMEWORK = "/System/Library/Frameworks/{0}.framework/{0}"


def usable_cores(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    # Hyperthreads share the units that matrix products use, so they would only add waiting.
    return min(psutil.cpu_count(logical=False) or sys.maxsize, usable_cpus(root, membership))


def usable_cpus(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """How many threads can run at once."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    for group in _groups(root, membership, "cpu"):
        quota = words_in(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdecimal():
            limits.append(math.floor(int(quota[0]) / int(quota[1])))
    return max(1, min(limits))


def free_memory(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """Bytes that can be had without swapping. Cached files count as free."""
    amounts = [int(psutil.virtual_memory().available)]
    for group, limit in _memory_limits(root, membership):
        words = words_in(group / "memory.stat")
        counters = dict(zip(words[::2], words[1::2], strict=False))
        held = sum(int(counters.get(name, 0)) for name in ("anon", "total_rss", "shmem"))
        amounts.append(limit - held)
    return max(0, min(amounts))


def memory_for_models(in_use: int = 0) -> int:
    """For all of them together, of which those that are loaded have `in_use`.

    macOS keeps little free, and compresses other programs' memory when a model needs it.
    """
    return max(free_memory() + in_use, metal_working_set() or 0)


@functools.cache
def metal_working_set() -> int | None:
    """What Apple silicon's GPU may use of the memory, in all processes together."""
    if (platform.system(), platform.machine()) != ("Darwin", "arm64"):
        return None
    # Without CoreGraphics, a program that has no window gets no default device.
    ctypes.CDLL(_FRAMEWORK.format("CoreGraphics"))
    metal, objc = ctypes.CDLL(_FRAMEWORK.format("Metal")), ctypes.CDLL("/usr/lib/libobjc.dylib")
    metal.MTLCreateSystemDefaultDevice.restype = objc.sel_registerName.restype = ctypes.c_void_p
    objc.objc_msgSend.argtypes = ctypes.c_void_p, ctypes.c_void_p
    objc.objc_msgSend.restype = ctypes.c_uint64
    question = objc.sel_registerName(b"recommendedMaxWorkingSetSize")
    # Where there is no device, the message goes to nil and gives 0.
    return int(objc.objc_msgSend(metal.MTLCreateSystemDefaultDevice(), question)) or None


def memory_limit(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int | None:
    """The tightest control group's limit, if that is less than the machine has."""
    total = psutil.virtual_memory().total
    limits = (limit for _, limit in _memory_limits(root, membership) if limit < total)
    return min(limits, default=None)


def total_memory() -> int:
    return memory_limit() or int(psutil.virtual_memory().total)


def return_freed_memory() -> None:
    """glibc keeps what was freed amid its heap until it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def keep_little_freed_memory() -> None:
    """glibc would keep up to 64 MiB for each thread's heap, which no later trim gives back."""
    if sys.platform == "linux" and (option := getattr(ctypes.CDLL(None), "mallopt", None)):
        option(_M_TRIM_THRESHOLD, 2**23)
        option(_M_MMAP_THRESHOLD, 2**25)  # it no longer rises to this by itself


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def cpu_name() -> str | None:
    """Only Linux tells, and not of every CPU."""
    with suppress(OSError):
        if found := re.search(r"(?m)^model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1].strip()
    return None


def size_text(count: int) -> str:
    return f"{count / 2**30:.2f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"


def _memory_limits(root: Path, membership: Path) -> Iterator[tuple[Path, int]]:
    for group in _groups(root, membership, "memory"):
        limit = words_in(group / "memory.max", group / "memory.limit_in_bytes")
        if limit and limit[0].isdecimal():
            yield group, int(limit[0])


def _groups(root: Path, membership: Path, controller: str) -> Iterator[Path]:
    """This process's control group and those above it, under cgroup v2 or v1."""
    for line in words_in(membership):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            mount, own = root / controllers, Path(path.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))


def words_in(*files: Path) -> list[str]:
    """Those of the system's files that can be read."""
    words = []
    for file in files:
        with suppress(OSError):
            words += file.read_text(errors="replace").split()
    return words
