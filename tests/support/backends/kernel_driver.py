"""Builds tests/kernels/driver.c with the kernels, and hands it operations on numpy arrays."""

import hashlib
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import platformdirs
from filelock import FileLock
from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type

import hatch_build

_SOURCE = hatch_build.SOURCES.parent / "tests/kernels/driver.c"
STRICT = ("-Wall", "-Wextra", "-Wshadow", "-Werror")


@dataclass(frozen=True)
class Tensor:
    """`stored` holds a row's bytes along its last axis. It may be a view with any strides."""

    type: Type
    stored: np.ndarray

    @classmethod
    def of(cls, values, kind=Type.F32):
        dtype = {Type.F32: np.float32, Type.F16: np.float16, Type.I32: np.int32}[kind]
        return cls(kind, np.ascontiguousarray(values, dtype).view(np.uint8))

    def transposed(self, *axes):
        return Tensor(self.type, self.stored.transpose(*axes, len(axes)))

    def encoded(self):
        stored = self.stored[(None,) * (4 - self.stored.ndim)]
        values, size = GGML_QUANT_SIZES[self.type]
        extent = 1 + sum(
            (n - 1) * step for n, step in zip(stored.shape, stored.strides, strict=True)
        )
        data = np.lib.stride_tricks.as_strided(stored, [extent], [1]).tobytes()
        shape = stored.shape[3] // size * values, *stored.shape[2::-1]
        return struct.pack("10q", extent, self.type, *shape, size, *stored.strides[2::-1]) + data


class Driver:
    def __init__(self, command):
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self):
        self._process.communicate()
        assert self._process.returncode == 0

    def run(self, name, shape, sources, threads=1, params=b""):
        """The result, or None if the kernel declines."""
        result = Tensor.of(np.full(shape, np.nan))
        tensors = result, *sources, *[None] * (6 - len(sources))
        request = [tensor.encoded() if tensor else bytes(8) for tensor in tensors]
        self._process.stdin.write(struct.pack("32sq64s", name.encode(), threads, params))
        self._process.stdin.write(b"".join(request))
        self._process.stdin.flush()
        answer = self._process.stdout.read(1 + result.stored.size)
        assert len(answer) == 1 + result.stored.size, "the kernel crashed"
        return np.frombuffer(answer[1:], np.float32).reshape(shape) if answer[0] else None


def built(compiler, target):
    """The program, compiled with warnings as errors. It is kept until a source changes."""
    files = [*sorted(hatch_build.SOURCES.rglob("*.[ch]")), _SOURCE]
    digest = hashlib.sha256(repr([compiler, STRICT, *(f.read_bytes() for f in files)]).encode())
    folder = platformdirs.user_cache_path("ingle-tests") / f"kernels-{digest.hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    sources = [*(file for file in target.sources if file.name != "hook.c"), _SOURCE]
    objects = {source: folder / f"{source.stem}.o" for source in sources}

    def run(*arguments):
        subprocess.run([*compiler, *STRICT, f"-I{hatch_build.SOURCES}", *arguments], check=True)

    with FileLock(folder / "lock"), ThreadPoolExecutor(2) as pool:
        if not (folder / "driver").exists():
            list(pool.map(lambda source: run("-c", source, "-o", objects[source]), sources))
            run(*objects.values(), "-lpthread", "-lm", "-o", folder / "driver")
    return folder / "driver"
