"""Opens a build's shared libraries.

Neither package is imported: that would load a second binding, which Ingle has no use for.
"""

import ctypes
import os
import sys
from pathlib import Path

from ingle import builds
from ingle.errors import LoadError

_REMEDIES = {
    "libgomp": "llama.cpp needs the OpenMP runtime, libgomp. "
    "Run: apt install libgomp1 (or: dnf install libgomp)",
    "libvulkan": "This build of llama.cpp needs Vulkan. "
    "Run: apt install libvulkan1 mesa-vulkan-drivers (or: dnf install mesa-vulkan-drivers)",
    "libcuda.so": "This build of llama.cpp needs NVIDIA's driver. Install it, or start the "
    "container with `--gpus all`. To use the CPU, run: ingle doctor --fix --build cpu",
}


def open_build(build: builds.Build) -> list[ctypes.CDLL]:
    _extend_dll_search(build.folder)
    open_cuda_runtime(build)
    return [_open(file) for file in files(build)]


def files(build: builds.Build) -> list[Path]:
    if build.package == builds.PORTABLE:
        return sorted(build.folder.glob("xllamacpp*.so"))
    if sys.platform == "win32":
        names = "llama", "ggml", "ggml-base", "ggml-cpu", "mtmd"
        return [build.folder / f"{name}.dll" for name in names]
    # ggml resolves through these handles. The libggml beside them is a second, unused copy.
    ending = "dylib" if sys.platform == "darwin" else "so"
    return [build.folder / f"lib{name}.{ending}" for name in ("llama", "mtmd")]


def open_cuda_runtime(build: builds.Build) -> None:
    """The system does not search where `--fix` puts it, but uses a library that is already open."""
    if build.root != builds.ADDED:
        return
    for name in ("cudart", "cublasLt", "cublas"):  # the last needs the one before it
        pattern = f"{name}64_*.dll" if sys.platform == "win32" else f"lib{name}.so.*"
        for file in (build.root / "nvidia").rglob(pattern):
            _open(file)


def _extend_dll_search(folder: Path) -> None:
    """On Windows, by the folders that llama-cpp-python's own loader adds."""
    if sys.platform != "win32":
        return
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ.get('PATH', '')}"
    toolkits = filter(None, map(os.environ.get, ("CUDA_PATH", "HIP_PATH")))
    for each in (folder, *(Path(root, part) for root in toolkits for part in ("bin", "lib"))):
        if each.is_dir():
            os.add_dll_directory(str(each))


def _open(file: Path) -> ctypes.CDLL:
    try:
        # Lazily, because the portable build is a Python extension that is never imported here.
        # With that winmode, Windows also looks for dependencies on the PATH.
        return ctypes.CDLL(str(file), mode=getattr(os, "RTLD_LAZY", 0), winmode=0)
    except OSError as error:
        remedy = next((text for name, text in _REMEDIES.items() if name in str(error)), None)
        raise LoadError(remedy or f"Cannot load llama.cpp: {error}. {builds.FIX}") from error
