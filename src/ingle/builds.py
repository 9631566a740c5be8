"""The builds of llama.cpp that Ingle is tested with, and which of them it uses. None is loaded."""

import importlib.metadata
import mmap
import re
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ingle import __version__

PORTABLE, NATIVE = "xllamacpp", "llama-cpp-python"
PINS = {NATIVE: "0.3.38", PORTABLE: "2026.10.11549"}
"""docs/development.md says how to move a pin."""
FIX = "Run: ingle doctor --fix"

# ggml registers the backends that it was compiled with by these functions. ROCm's is CUDA's.
_GPU_BACKEND = re.compile(rb"ggml_backend_(?:cuda|vk|metal|sycl)_reg")


def distribution() -> importlib.metadata.Distribution | None:
    """Ingle's own, unless it runs from a source folder that was never installed."""
    found = importlib.metadata.distributions(name="ingle")
    return next((each for each in found if each.read_text("INSTALLER")), None)


def _site_packages() -> Path:
    own = distribution()
    return Path(str(own.locate_file("")) if own else sysconfig.get_path("platlib"))


ADDED = _site_packages() / "ingle-engine"
"""Where `ingle doctor --fix` installs. No installer counts what is there among the environment's
packages, so none removes it or replaces it with the CPU build of the same version."""


@dataclass(frozen=True, slots=True)
class Build:
    package: str
    version: str
    root: Path
    """The folder that it was installed into."""

    @property
    def is_pinned(self) -> bool:
        return self.version.partition("+")[0] == PINS[self.package]

    @property
    def folder(self) -> Path:
        """The folder of its libraries."""
        return self.root / ("llama_cpp/lib" if self.package == NATIVE else PORTABLE)

    def has_gpu(self) -> bool:
        """Whether it was compiled for a GPU. Its name and its metadata do not say."""
        patterns = "xllamacpp*.so", "libggml.so", "libggml.dylib", "ggml.dll"
        for path in (path for pattern in patterns for path in self.folder.glob(pattern)):
            # Loading reports a file that is empty or cannot be read.
            with (
                suppress(OSError, ValueError),
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                return _GPU_BACKEND.search(content) is not None
        return False


def installed(added: Path | None = None) -> list[Build]:
    """At any version, and the added one first."""
    return [
        Build(package, found.version, Path(str(found.locate_file(""))))
        for path in ([str(added or ADDED)], sys.path)
        for package in PINS
        if (found := next(iter(importlib.metadata.distributions(name=package, path=path)), None))
    ]


def chosen(added: Path | None = None) -> Build | None:
    """The first with a GPU. If none has one, the `native` extra, which is tuned to this CPU."""
    usable = [build for build in installed(added) if build.is_pinned]
    if len(usable) > 1 and (with_gpu := next(filter(Build.has_gpu, usable), None)):
        return with_gpu
    native = [each for each in usable if each.package == NATIVE and each.root != (added or ADDED)]
    return next(iter(native or usable), None)


@cache
def build() -> str:
    """Machines work together only if this is the same on them."""
    used = chosen()
    engine = f"{used.package} {PINS[used.package]}" if used else "no llama.cpp"
    return f"Ingle {__version__} with {engine}"


@cache
def has_rpc() -> bool:
    used = chosen()
    return used is not None and any(used.folder.glob("*ggml-rpc.*"))
