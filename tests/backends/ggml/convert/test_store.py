"""A conversion happens once, and leaves a whole file or none."""

import errno
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ingle.backends.ggml import convert
from ingle.backends.ggml.convert import converted, converted_projector, outlined
from tests.support.backends.conversion import edit_json, refusal, stored_files
from tests.support.backends.models import tiny_folder, tiny_vision_folder

CONVERT = """
import logging, pathlib, sys
from ingle.backends.ggml.convert import converted
logging.basicConfig(level="INFO")
print(converted(pathlib.Path(sys.argv[1]), "8bit"))
"""
# Stops with the file written but not yet renamed, until a line arrives.
PAUSE = "import os; os.fsync = lambda file: input('paused\\n')\n"


@pytest.fixture
def folder(tmp_path):
    return tiny_folder(tmp_path / "model")


@pytest.fixture
def start(folder):
    processes = []

    def start(script):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-c", script, folder]
        processes.append(subprocess.Popen(command, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_reuse_leaves_the_file_alone_and_imports_little(folder, start):
    path = converted(folder, "Q8_0")
    before = path.stat()
    heavy = "print(*{'numpy', 'gguf', 'pydantic', 'rich'} & set(sys.modules))"
    output, log = start(CONVERT + heavy).communicate()
    assert (output.split(), log) == ([str(path)], "")
    after = path.stat()
    assert (after.st_mtime_ns, after.st_ctime_ns) == (before.st_mtime_ns, before.st_ctime_ns)


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: os.utime(folder / "model.safetensors", (1, 1)),
        lambda folder: edit_json(folder / "config.json", {"rope_theta": 50}),
        lambda folder: edit_json(folder / "generation_config.json", {"top_k": 5}),
        lambda folder: (folder / "chat_template.jinja").write_text("{{ messages }}"),
    ],
)
def test_a_changed_source_replaces_its_file(folder, change):
    old = converted(folder, "8bit")
    change(folder)
    new = converted(folder, "8bit")
    assert new != old
    assert stored_files() == [new]


def test_a_new_format_version_replaces_the_file(folder, monkeypatch):
    old = converted(folder, "8bit")
    monkeypatch.setattr(convert, "FORMAT_VERSION", convert.FORMAT_VERSION + 1)
    assert [converted(folder, "8bit")] == stored_files() != [old]


def test_quantisations_and_namesakes_are_kept_apart(folder, tmp_path):
    namesake = tiny_folder(tmp_path / "other" / folder.name, seed=1)
    paths = [converted(folder, "8bit"), converted(folder, "4bit"), converted(namesake, "8bit")]
    assert stored_files() == sorted(paths)
    assert len({path.read_bytes() for path in paths}) == 3


def test_a_hub_snapshot_is_named_after_its_repo(tmp_path):
    folder = tiny_folder(tmp_path / "models--org--Tiny-1.5B" / "snapshots" / "0123abc")
    assert converted(folder, "8bit").name.startswith("Tiny-1.5B-q8_0-")


def test_a_second_process_waits_and_takes_the_first_ones_file(start):
    first = start(PAUSE + CONVERT)
    assert first.stdout.readline() == "paused\n"
    second = start(CONVERT)
    assert "Waiting for another conversion" in second.stderr.readline()
    path, _ = first.communicate("\n")
    assert second.communicate() == (path, "")
    assert stored_files() == [Path(path.strip())]


def test_a_killed_conversion_is_never_used_and_is_cleared_away(folder, start, tmp_path):
    process = start(PAUSE + CONVERT)
    assert process.stdout.readline() == "paused\n"
    process.kill()
    process.wait()
    assert [file.name for file in stored_files()] == ["partial"]
    assert [converted(tiny_folder(tmp_path / "other"), "4bit")] == stored_files()


def test_free_space_is_checked_first(folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2_000_000))
    assert "where 2 MB are free. Free some space" in refusal(folder)


def test_a_disk_that_fills_meanwhile(folder, monkeypatch):
    def full(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "ran out of space" in refusal(folder)


def test_progress_is_a_log_line_or_a_bar(folder, caplog, capsys, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    converted(folder, "8bit")
    assert "Converting model to q8_0" in caplog.text
    assert capsys.readouterr() == ("", "")

    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    converted(folder, "4bit")
    output, bar = capsys.readouterr()
    assert output == "" and "Converting model to q4_0" in bar


def test_an_outline_is_the_converted_file_without_its_weights(tmp_path):
    folder = tiny_vision_folder(tmp_path / "model")
    outlines = outlined(folder, "8bit", tmp_path)
    assert stored_files() == []
    wholes = converted(folder, "8bit"), converted_projector(folder, "8bit")
    for outline, whole in zip(outlines, wholes, strict=True):
        header = outline.read_bytes().rstrip(b"\0")
        assert whole.read_bytes().startswith(header)
        assert 2 * len(header) < outline.stat().st_size == whole.stat().st_size
    assert outlined(folder, "8bit", tmp_path) == wholes
