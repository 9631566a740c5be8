"""Finds llama.cpp, checks that it is a build that Ingle is tested with, and binds its functions."""

import ctypes
import functools
import importlib.metadata
import importlib.util
import logging
import os
import platform
import re
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ingle.backends.ggml.binding.signatures import RPC_SIGNATURES, signatures_for
from ingle.backends.ggml.binding.structs import (
    CONTEXT_DEFAULTS,
    MODEL_DEFAULTS,
    PROJECTOR_DEFAULTS,
    Batch,
    EvalCallback,
    InputPart,
    LogCallback,
)
from ingle.builds import NATIVE, PINS, PORTABLE
from ingle.errors import LoadError

__all__ = ["Batch", "EvalCallback", "InputPart", "LlamaLibrary", "library"]

log = logging.getLogger(__name__)


_LOG_LEVEL_ERROR = 4
_PORTABLE_X86_FEATURES = ("avx", "avx2", "bmi2", "f16c", "fma")
_GPU_WHEELS = "https://xorbitsai.github.io/xllamacpp/whl"
_GPU_MAKERS = {"0x10de": ("An NVIDIA", "cu128"), "0x1002": ("An AMD", "vulkan")}
_PCI_DISPLAY_CLASS = "0x03"


class _Overheard(threading.local):
    """llama.cpp logs on the thread that called it, and models load beside the step loop."""

    def __init__(self) -> None:
        self.errors: deque[str] = deque(maxlen=16)
        self.lines: list[str] | None = None


class LlamaLibrary:
    """A checked build of llama.cpp. The C functions are its attributes."""

    def __init__(self, package: str, files: list[Path]) -> None:
        self.build = f"{package} {PINS[package]}"
        self._heard = _Overheard()
        self._handles = [_open(file) for file in files]
        signatures = signatures_for(package)
        self.has_rpc = self.symbol("ggml_backend_rpc_init") is not None
        if self.has_rpc:
            signatures |= RPC_SIGNATURES
        for name, (result, *arguments) in signatures.items():
            function = self.symbol(name)
            if function is None:
                raise _unknown_build(package, f"it does not export {name}")
            function.restype, function.argtypes = result, arguments
            setattr(self, name, function)
        check_defaults(package, self.llama_model_default_params(), MODEL_DEFAULTS)
        check_defaults(package, self.llama_context_default_params(), CONTEXT_DEFAULTS)
        check_defaults(package, self.mtmd_context_params_default(), PROJECTOR_DEFAULTS)
        self._callback = LogCallback(self._record)
        self.llama_log_set(self._callback, None)
        self.mtmd_log_set(self._callback, None)
        self.llama_backend_init()
        self.features = re.findall(r"(\w+) = 1\b", self.llama_print_system_info().decode())
        """What it was compiled for, such as AVX2."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{name} is not declared in the binding")

    def symbol(self, name: str) -> Any:
        """An exported function, or None."""
        return next((getattr(each, name) for each in self._handles if hasattr(each, name)), None)

    def take_error(self) -> str:
        """Why this thread's last call failed. Only the log tells that, the cause first."""
        errors = self._heard.errors
        cause = errors[0] if errors else "llama.cpp gave no reason"
        errors.clear()
        return cause

    @contextmanager
    def listening(self) -> Iterator[list[str]]:
        """The lines that llama.cpp logs meanwhile for this thread."""
        self._heard.lines = []
        try:
            yield self._heard.lines
        finally:
            self._heard.lines = None

    def _record(self, level: int, text: bytes, _: object) -> None:
        line = " ".join(text.decode(errors="replace").split())
        log.debug("%s", line)
        if self._heard.lines is not None:
            self._heard.lines.append(line)
        if level == _LOG_LEVEL_ERROR and line:
            self._heard.errors.append(line)


def check_defaults(package: str, params: Any, expected: dict[str, Any] | dict[str, int]) -> None:
    for field, value in expected.items():
        if getattr(params, field) != value:
            raise _unknown_build(package, f"its default {field} is {getattr(params, field)}")


def _unknown_build(package: str, sign: str) -> LoadError:
    return LoadError(
        f"The installed {package} is not the build that Ingle knows ({sign}). "
        f"Run: pip install --force-reinstall {package}=={PINS[package]}"
    )


def _open(file: Path) -> ctypes.CDLL:
    try:
        # Lazily, because the portable build is a Python extension that is never imported here.
        return ctypes.CDLL(str(file), mode=getattr(os, "RTLD_LAZY", 0))
    except OSError as error:
        if "libgomp" in str(error):
            raise LoadError(
                "llama.cpp needs the OpenMP runtime, libgomp. "
                "Run: apt install libgomp1 (or: dnf install libgomp)"
            ) from error
        raise LoadError(f"Cannot load llama.cpp: {error}. Install Ingle again.") from error


def _files(package: str) -> list[Path]:
    # Importing either package would load a second binding that Ingle has no use for.
    spec = importlib.util.find_spec("llama_cpp" if package == NATIVE else package)
    if spec is None or spec.origin is None:
        return []
    folder = Path(spec.origin).parent
    if package == PORTABLE:
        return sorted(folder.glob("xllamacpp*.so"))
    if sys.platform == "win32":
        names = "llama", "ggml", "ggml-base", "ggml-cpu", "mtmd"
        return [folder / "lib" / f"{name}.dll" for name in names]
    # ggml resolves through these handles. The libggml beside them is a second, unused copy.
    ending = "dylib" if sys.platform == "darwin" else "so"
    return [folder / "lib" / f"lib{name}.{ending}" for name in ("llama", "mtmd")]


@functools.cache
def library() -> LlamaLibrary:
    installed = {}
    for package, pin in PINS.items():
        try:
            installed[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            continue
        if installed[package].partition("+")[0] == pin:
            if package == PORTABLE:
                require_supported_cpu()
            return LlamaLibrary(package, _files(package))
        log.warning("Not using %s %s: Ingle needs %s.", package, installed[package], pin)
    if installed:
        package, version = installed.popitem()
        raise _unknown_build(package, f"its version is {version}")
    raise LoadError(f"llama.cpp is not installed. Run: pip install {PORTABLE}=={PINS[PORTABLE]}")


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
