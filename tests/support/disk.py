"""A small disk that really fills up: a tmpfs in a mount namespace of its own."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Disk:
    path: Path
    """Where it lies for a command that runs behind `prefix`."""
    prefix: tuple[str, ...]
    view: Path
    """Where it lies for this process."""

    def fill(self, leave=0):
        with (self.view / "filler").open("ab") as filler:
            filler.write(bytes(shutil.disk_usage(self.view).free - leave))

    def free(self):
        (self.view / "filler").unlink()


@contextmanager
def small_disk(path, size):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs unshare and nsenter")
    path.mkdir()
    script = f'mount -t tmpfs -o size={size} small "$0" && echo mounted && read _'
    holding = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, path]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not make namespaces")
        prefix = (
            "nsenter",
            f"--target={holder.pid}",
            "--user",
            "--mount",
            "--preserve-credentials",
        )
        yield Disk(path, prefix, Path(f"/proc/{holder.pid}/root{path}"))
