"""What processes use. CPU time, unlike the clock, hardly changes with the machine's other work."""

import re
import time
from pathlib import Path

import psutil


def processes_of(server):
    return [psutil.Process(server.process.pid), *server.workers]


def cpu_seconds(processes):
    # The id that clock_getcpuclockid(3) gives. psutil counts only hundredths of a second.
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


def resident_mib(processes):
    return sum(process.memory_info().rss for process in processes) / 2**20


def anonymous_mib(processes):
    """Without the pages of files, which the system drops at will, and so could hide a leak."""
    memories = (process.memory_info() for process in processes)
    return sum(memory.rss - memory.shared for memory in memories) / 2**20


def peak_mib(processes):
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 1024


def forget_peak(processes):
    for process in processes:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))
