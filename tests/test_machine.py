import os
from collections import defaultdict
from unittest.mock import Mock

import pytest

from ingle import machine

V2 = {
    "membership": "0::/pod/app",
    "pod/cpu.max": "350000 100000",
    "pod/memory.max": "5000",
    "pod/memory.stat": "anon 1000\nfile 3000\nshmem 200",
    "pod/app/cpu.max": "max 100000",
    "pod/app/memory.max": "max",
}
V1 = {
    "membership": "4:memory:/hidden\n3:cpu,cpuacct:/hidden",
    "cpu,cpuacct/cpu.cfs_quota_us": "300000",
    "cpu,cpuacct/cpu.cfs_period_us": "100000",
    "memory/memory.limit_in_bytes": "5000",
    "memory/memory.stat": "cache 3000\ntotal_rss 1200",
}


@pytest.fixture(autouse=True)
def large_machine(monkeypatch):
    monkeypatch.setattr(machine.psutil, "cpu_count", lambda logical: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(12), raising=False)


@pytest.mark.parametrize("files", [V1, V2])
def test_a_containers_limits_count(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert machine.usable_cores(tmp_path, tmp_path / "membership") == 3
    assert machine.free_memory(tmp_path, tmp_path / "membership") == 3800
    assert machine.memory_limit(tmp_path, tmp_path / "membership") == 5000


def test_without_control_groups_affinity_counts(tmp_path):
    assert machine.usable_cores(tmp_path, tmp_path / "none") == 12
    assert machine.memory_limit(tmp_path, tmp_path / "none") is None


def test_apple_silicon_is_asked_for_metals_working_set(monkeypatch):
    """The libraries are stand-ins: this shows the calls, and not that macOS answers them."""
    libraries = defaultdict(Mock)
    metal = libraries["/System/Library/Frameworks/Metal.framework/Metal"]
    objc = libraries["/usr/lib/libobjc.dylib"]
    objc.sel_registerName.side_effect = lambda name: name
    answers = {(metal.MTLCreateSystemDefaultDevice(), b"recommendedMaxWorkingSetSize"): 2**40}
    objc.objc_msgSend.side_effect = lambda *message: answers[message]
    monkeypatch.setattr(machine, "metal_working_set", machine.metal_working_set.__wrapped__)
    monkeypatch.setattr(machine.ctypes, "CDLL", libraries.__getitem__)
    monkeypatch.setattr(machine, "free_memory", lambda: 5)
    monkeypatch.setattr(machine.platform, "system", lambda: "Darwin")
    for processor, memory in (("x86_64", 7), ("arm64", 2**40)):
        monkeypatch.setattr(machine.platform, "machine", lambda processor=processor: processor)
        assert machine.memory_for_models(in_use=2) == memory
