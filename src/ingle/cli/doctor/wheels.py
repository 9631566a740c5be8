"""The prebuilt wheels of llama.cpp, and the one that suits this machine's GPU.

The tables follow the README of xllamacpp and the release workflows of llama-cpp-python.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ingle.backends.ggml.binding.hardware import gpu_vendor
from ingle.builds import NATIVE, PORTABLE
from ingle.errors import LoadError

CPU, VULKAN = "cpu", "vulkan"
_KFD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
_SMI_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Cuda:
    """Cards are given by compute capability, as 86 for 8.6."""

    toolkit: tuple[int, int]
    oldest_card: int
    compiled_for: tuple[int, ...]

    def runs(self, driver: tuple[int, int], card: int) -> bool:
        if card in self.compiled_for:
            return driver[0] >= self.toolkit[0]
        # The driver compiles the code for other cards, and must be as new as the toolkit for that.
        return driver >= self.toolkit and card >= self.oldest_card

    @property
    def runtime(self) -> list[str]:
        """NVIDIA's packages of the libraries that the wheels need and a driver does not bring."""
        major, minor = self.toolkit
        if major == 12:
            return [f"nvidia-{name}-cu12==12.{minor}.*" for name in ("cuda-runtime", "cublas")]
        # From 13 on, cuBLAS has version numbers of its own.
        return [f"cuda-toolkit[cublas,cudart]=={major}.{minor}.*"]


@dataclass(frozen=True, slots=True)
class Wheels:
    """Each build has a package index of its own, under its name. The first that suits is taken."""

    package: str
    address: str
    cuda: dict[str, Cuda]
    rocm: dict[str, tuple[int, tuple[int, ...]]]
    """The major version of ROCm, and the cards as the kernel numbers them: gfx1151 is 110501."""

    @property
    def names(self) -> list[str]:
        return [*self.cuda, *self.rocm, VULKAN, CPU]


_RDNA_2_AND_3 = 100300, 100301, 100302, 110000, 110001, 110002
UNIX = Wheels(
    PORTABLE,
    "https://xorbitsai.github.io/xllamacpp/whl",
    cuda={
        "cu132": Cuda((13, 2), 75, (75, 86, 89, 120, 121)),
        "cu128": Cuda((12, 8), 50, (86, 89, 120)),
    },
    rocm={
        "rocm-7.2.4": (7, (*_RDNA_2_AND_3, 110500, 110501, 120000, 120001, 90500)),
        "rocm-6.4.1": (6, _RDNA_2_AND_3),
    },
)
WINDOWS = Wheels(
    NATIVE,
    "https://abetlen.github.io/llama-cpp-python/whl",
    cuda={
        "cu130": Cuda((13, 0), 75, (75, 80, 86, 89, 90)),
        "cu124": Cuda((12, 4), 60, (60, 61, 70, 75, 80, 86, 89, 90)),
    },
    rocm={},
)
HERE = WINDOWS if sys.platform == "win32" else UNIX


def choose(wheels: Wheels) -> tuple[str, str]:
    """The name of a build, and what was found that speaks for it."""
    vendor = gpu_vendor()
    if vendor == "NVIDIA":
        return _for_nvidia(wheels)
    if vendor == "AMD":
        return _for_amd(wheels)
    return (VULKAN, f"an {vendor} GPU") if vendor else (CPU, "no GPU")


def _for_nvidia(wheels: Wheels) -> tuple[str, str]:
    version = re.search(r"CUDA (?:UMD )?Version: *(\d+)\.(\d+)", _nvidia_smi())
    listing = _nvidia_smi("--query-gpu=name,compute_cap", "--format=csv,noheader")
    rows = re.findall(r"^(.+), (\d+)\.(\d)\s*$", listing, re.MULTILINE)
    if not (version and rows):
        raise _no_driver("it gives no CUDA version or no compute capability")
    driver, cards = (int(version[1]), int(version[2])), [int(a + b) for _, a, b in rows]
    names = ", ".join(dict.fromkeys(name for name, _, _ in rows))
    found = f"{names}, with a driver for CUDA {version[1]}.{version[2]}"
    for name, cuda in wheels.cuda.items():
        if all(cuda.runs(driver, card) for card in cards):
            return name, found
    return VULKAN, f"{found}. The CUDA builds need a newer driver or card."


def _nvidia_smi(*arguments: str) -> str:
    command = "nvidia-smi", *arguments
    try:
        done = subprocess.run(command, capture_output=True, timeout=_SMI_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _no_driver(str(error)) from error
    output = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        raise _no_driver(output.strip().partition("\n")[0])
    return output


def _no_driver(cause: str) -> LoadError:
    return LoadError(
        f"nvidia-smi cannot describe the NVIDIA GPU ({cause}). "
        "Install or update NVIDIA's driver, or add `--build vulkan` or `--build cpu`."
    )


def _for_amd(wheels: Wheels) -> tuple[str, str]:
    version = Path(os.environ.get("ROCM_PATH", "/opt/rocm"), ".info", "version")
    try:
        rocm = version.read_text().strip()
        nodes = "".join(file.read_text() for file in _KFD_NODES.glob("*/properties"))
    except OSError:
        return VULKAN, "an AMD GPU, without ROCm"
    cards = set(map(int, re.findall(r"gfx_target_version (\d+)", nodes))) - {0}  # 0 is a CPU
    for name, (major, compiled_for) in wheels.rocm.items():
        # ggml uses every card that ROCm shows, and aborts on one that it has no code for.
        if rocm.startswith(f"{major}.") and cards and cards <= set(compiled_for):
            return name, f"an AMD GPU, with ROCm {rocm}"
    return VULKAN, f"an AMD GPU that no build for ROCm {rocm} covers"
