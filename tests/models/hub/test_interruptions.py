"""A full disk or `kill -9`, in real processes, loses nothing and leaves nothing wrong."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from ingle.backends.ggml.convert import converted
from tests.support.backends.models import tiny_folder
from tests.support.disk import small_disk
from tests.support.server.process import command, environment, wait_until

MIB = 2**20
WEIGHTS = random.Random(0).randbytes(MIB)
# Waits for a line in the middle of the tensors, when free space has long been checked.
CONVERT = """
import itertools, os, pathlib, sys
from ingle.backends.ggml.convert import converted, writer
from ingle.errors import LoadError
os.cpu_count = lambda: 1
slices, check = itertools.count(), writer._require_range
writer._require_range = lambda *args: input("half\\n") if next(slices) == 5 else check(*args)
try:
    print(converted(pathlib.Path(sys.argv[1]), "8bit"))
except LoadError as error:
    print(error.message)
"""


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 40 * MIB) as disk:
        yield disk


def start(arguments, variables):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(arguments, env=variables, text=True, **pipes)


def test_a_disk_that_fills_during_a_download(hub, disk, tmp_path):
    def ingle(*arguments):
        return start([*disk.prefix, *command(*arguments)], environment(disk.path, **hub.variables))

    def held():
        return {
            one["name"]: one["path"] for one in json.loads(ingle("ls", "--json").communicate()[0])
        }

    hub.publish("a/b", {"t-Q4_0.gguf": b"small", "t-Q8_0.gguf": WEIGHTS})
    hub.stalls.add("t-Q8_0.gguf")
    pulling = ingle("pull", "a/b:Q4_0", "a/b:Q8_0")
    try:
        assert hub.stalled.wait(120)
        [partial] = disk.view.rglob("*.incomplete")
        wait_until(lambda: partial.stat().st_size == MIB // 2)
        disk.fill(leave=MIB // 4)
    finally:
        hub.go_on.set()
        complaint = pulling.communicate()[1]
    assert pulling.returncode == 1 and "Traceback" not in complaint
    assert "is full. Free some space" in complaint.splitlines()[-1]
    assert list(held()) == ["a/b:Q4_0"]

    disk.free()
    path = Path(ingle("pull", "a/b:Q8_0").communicate()[0].split(" is at ")[1].strip())
    assert hub.starts["t-Q8_0.gguf"] == [0, MIB * 3 // 4]
    assert (disk.view / path.relative_to(disk.path)).read_bytes() == WEIGHTS

    disk.fill()
    assert ingle("rm", "a/b:Q8_0").communicate() == ("Deleted a/b:Q8_0, which freed 1.0 MB.\n", "")


@pytest.mark.parametrize("event", ["full disk", "kill -9"])
def test_a_conversion_that_is_cut_short(event, tmp_path, request):
    disk = request.getfixturevalue("disk") if event == "full disk" else None
    prefix, inside, outside = (disk.prefix, disk.path, disk.view) if disk else ((), *[tmp_path] * 2)
    folder = tiny_folder(tmp_path / "model")

    def converting():
        process = start([*prefix, sys.executable, "-c", CONVERT, folder], environment(inside))
        assert process.stdout.readline() == "half\n", process.communicate()
        return process

    def stored():
        return [file for file in (outside / "home" / "converted").iterdir() if file.name != "lock"]

    process = converting()
    if disk:
        disk.fill()
        assert "ran out of space" in process.communicate("\n")[0]
        assert stored() == []
        disk.free()
    else:
        process.kill()
        process.communicate()
        assert [file.name for file in stored()] == ["partial"]
    converting().communicate("\n")
    [file] = stored()
    assert file.read_bytes() == converted(folder, "8bit").read_bytes()
