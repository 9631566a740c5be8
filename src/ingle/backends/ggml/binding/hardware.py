"""What this machine has that decides which build of llama.cpp suits it."""

import ctypes.util
import platform
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from ingle.builds import FIX
from ingle.errors import LoadError

_PORTABLE_X86_FEATURES = ("avx", "avx2", "bmi2", "f16c", "fma")
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_PCI_VENDORS = {"0x10de": "NVIDIA", "0x1002": "AMD", "0x8086": "Intel"}
_PCI_DISPLAY_CLASS = "0x03"
# Most Intel CPUs have one there, and it is seldom quicker than their cores.
_INTEGRATED = "Intel", "0000:00:02.0"


def require_supported_cpu(cpuinfo: Path = Path("/proc/cpuinfo")) -> None:
    """Refuse in words what would otherwise end in an illegal instruction."""
    if platform.machine() != "x86_64" or not cpuinfo.exists():
        return
    present = set(cpuinfo.read_text().split())
    if missing := [feature for feature in _PORTABLE_X86_FEATURES if feature not in present]:
        raise LoadError(
            f"This CPU lacks {', '.join(missing)}, which the prebuilt llama.cpp needs. "
            "Install Ingle's `native` extra, which compiles llama.cpp for this CPU."
        )


def gpu_vendor() -> str | None:
    """Of several, the one whose GPU is likely to be the quickest."""
    found = set()
    for device in _PCI_DEVICES.glob("*"):
        with suppress(OSError):
            kind, number = ((device / name).read_text().strip() for name in ("class", "vendor"))
            vendor = _PCI_VENDORS.get(number)
            if kind.startswith(_PCI_DISPLAY_CLASS) and (vendor, device.name) != _INTEGRATED:
                found.add(vendor)
    # Windows, WSL and some containers list no card, but have its driver's files.
    if shutil.which("nvidia-smi"):
        found.add("NVIDIA")
    if sys.platform == "win32" and ctypes.util.find_library("atiadlxx"):
        found.add("AMD")
    return next((vendor for vendor in _PCI_VENDORS.values() if vendor in found), None)


def unused_gpu_advice() -> str | None:
    """What to tell someone whose build found no GPU, if the machine has one."""
    vendor = gpu_vendor()
    return vendor and f"An {vendor} GPU is present, but llama.cpp cannot use it. {FIX}"
