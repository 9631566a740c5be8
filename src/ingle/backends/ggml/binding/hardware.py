"""Whether the installed build of llama.cpp suits this machine."""

import platform
from pathlib import Path

from ingle.errors import LoadError

_PORTABLE_X86_FEATURES = ("avx", "avx2", "bmi2", "f16c", "fma")
_GPU_WHEELS = "https://xorbitsai.github.io/xllamacpp/whl"
_GPU_MAKERS = {"0x10de": ("An NVIDIA", "cu128"), "0x1002": ("An AMD", "vulkan")}
_PCI_DISPLAY_CLASS = "0x03"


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


def unused_gpu_advice(requirement: str, pci: Path = Path("/sys/bus/pci/devices")) -> str | None:
    """What to tell someone whose build found no GPU, if the machine has one."""
    for device in sorted(pci.glob("*")):
        try:
            kind, vendor = ((device / name).read_text().strip() for name in ("class", "vendor"))
        except OSError:
            continue
        if kind.startswith(_PCI_DISPLAY_CLASS) and vendor in _GPU_MAKERS:
            maker, flavour = _GPU_MAKERS[vendor]
            return (
                f"{maker} GPU is present, but the installed llama.cpp cannot use it. Check its "
                f"driver, and run: pip install --force-reinstall {requirement} "
                f"--index-url {_GPU_WHEELS}/{flavour}"
            )
    return None
