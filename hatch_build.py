"""Compiles kernels/ into the package with the C compiler from PyPI, so that users need none.

A failed build fails no install. It leaves its reason, which Ingle reports when it loads a model.
"""

import hashlib
import json
import os
import platform
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = Path(__file__).parent / "kernels"
_CACHE = Path(__file__).parent / "build" / "zig"
FOLDER = "src/ingle/kernels"
LIBRARY, MANIFEST = "libingle.so", "build.json"
# A product and a sum are fused only where the source says so, since results must repeat exactly.
FLAGS = ("-std=gnu2x", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing")
_AVX2_ONLY = ("matmul", "recurrent")


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    instructions: str
    wheel_platform: str

    @property
    def sources(self) -> list[Path]:
        files = sorted(SOURCES.rglob("*.c"))
        return [
            file
            for file in files
            if self.instructions == "AVX2" or file.parent.name not in _AVX2_ONLY
        ]

    @property
    def compiler(self) -> list[str]:
        zig = [sys.executable, "-m", "ziglang", "cc"]
        return [*zig, "-target", self.triple, f"-mcpu={self.cpu}", *FLAGS]


TARGETS = {
    ("linux", "x86_64"): Target(
        "x86_64-linux-gnu.2.17", "x86_64_v3", "AVX2", "manylinux_2_17_x86_64"
    ),
    ("linux", "aarch64"): Target(
        "aarch64-linux-gnu.2.17", "generic", "NEON", "manylinux_2_17_aarch64"
    ),
    ("darwin", "arm64"): Target("aarch64-macos.11.0", "apple_m1", "NEON", "macosx_11_0_arm64"),
}


def compile_library(target: Target, library: Path, *flags: str) -> None:
    # Zig's own choice of cache needs a home folder, and would leave files there.
    caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(_CACHE.absolute()))
    compiler = [*target.compiler, f"-I{SOURCES}", "-fPIC", "-fvisibility=hidden", *flags]

    def run(*arguments: str | Path) -> None:
        environment = os.environ | caches
        subprocess.run([*compiler, *arguments], check=True, capture_output=True, env=environment)

    # Beside the library and renamed, since a running server may have the old one mapped.
    with tempfile.TemporaryDirectory(dir=library.parent) as name, ThreadPoolExecutor() as pool:
        objects = {source: Path(name, f"{source.stem}.o") for source in target.sources}
        list(pool.map(lambda source: run("-c", source, "-o", objects[source]), objects))
        run("-shared", *objects.values(), "-o", Path(name, library.name))
        Path(name, library.name).replace(library)


def build(target: Target | None, folder: Path) -> dict[str, str]:
    """Returns what it wrote to the manifest."""
    try:
        if target is None:
            manifest = {"error": f"there are none for {platform.platform()}"}
        else:
            compile_library(target, folder / LIBRARY, "-g0")
            sources = b"".join(file.read_bytes() for file in sorted(SOURCES.rglob("*.[ch]")))
            version = hashlib.sha256(sources).hexdigest()[:8]
            manifest = {"version": version, "instructions": target.instructions}
    except subprocess.CalledProcessError as failure:
        lines = failure.stderr.decode(errors="replace").splitlines() or [
            f"exit status {failure.returncode}"
        ]
        cause = next((line for line in lines if "error" in line), lines[-1])
        manifest = {"error": f"they did not compile when Ingle was installed ({cause})"}
    if "error" in manifest:
        (folder / LIBRARY).unlink(missing_ok=True)
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return manifest


class KernelsHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        has_other_libc = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
        target = None if has_other_libc else TARGETS.get((sys.platform, platform.machine()))
        manifest = build(target, Path(self.root, FOLDER))
        build_data["artifacts"] += [f"/{FOLDER}/{name}" for name in (LIBRARY, MANIFEST)]
        if target and "error" not in manifest:
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{target.wheel_platform}"
        else:
            self.app.display_warning(f"Ingle will run without its kernels: {manifest['error']}.")
