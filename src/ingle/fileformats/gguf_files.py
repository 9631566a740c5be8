"""The files that make up a GGUF model."""

import hashlib
import os
import re
from pathlib import Path

from ingle.errors import LoadError

_FIRST_PART = re.compile(r"(.*)-00001-of-(\d{5})\.gguf")
_SAMPLE_BYTES = 2**20


def parts(path: Path) -> list[Path]:
    files = [path]
    if split := _FIRST_PART.fullmatch(path.name):
        stem, total = split.groups()
        files += [
            path.with_name(f"{stem}-{number:05}-of-{total}.gguf")
            for number in range(2, int(total) + 1)
        ]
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
