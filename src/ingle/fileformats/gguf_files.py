"""The files that make up a GGUF model."""

import hashlib
import os
import re
from pathlib import Path

from ingle.errors import LoadError

_SHARD = re.compile(r"-\d{5}-of-(\d{5})(?=\.\w+$)")
_SAMPLE_BYTES = 2**20


def shard_names(name: str) -> tuple[str, ...]:
    """Every file of the set that this one belongs to, in order. Safetensors are numbered alike."""
    match = _SHARD.search(name)
    count = int(match[1]) if match else 0
    return tuple(_SHARD.sub(f"-{n:05}-of-{count:05}", name) for n in range(1, count + 1)) or (name,)


def parts(path: Path) -> list[Path]:
    """A later shard stands for itself alone."""
    files = [path.with_name(name) for name in shard_names(path.name)]
    files = files if files[0] == path and path.suffix == ".gguf" else [path]
    for file in files:
        if not file.is_file() or not os.access(file, os.R_OK):
            raise LoadError(f"{file} is missing or unreadable. Download or copy it again.")
    return files


def identity(path: Path) -> str:
    """Changes whenever the weights may have, without reading gigabytes to find out.

    No program can rewrite a file and keep its change time.
    """
    digest = hashlib.sha256()
    for part in parts(path):
        with part.open("rb") as file:
            status = os.fstat(file.fileno())
            digest.update(f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}".encode())
            for offset in (0, status.st_size // 2):
                file.seek(offset)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()
