"""The kernels get into each kind of install, and a failed build fails no install."""

import json
import platform
import shutil
import subprocess
import sys
import zipfile

import pytest

import hatch_build
from tests.support.backends.kernel_driver import STRICT
from tests.support.server.process import ROOT

HERE = hatch_build.TARGETS.get((sys.platform, platform.machine()))


@pytest.mark.skipif(HERE is None, reason="there is no compiler for this platform")
def test_a_failed_build_leaves_its_cause_and_no_stale_library(tmp_path, monkeypatch):
    (tmp_path / "hook.c").write_text("#error out of luck\n")
    (tmp_path / hatch_build.LIBRARY).touch()
    monkeypatch.setattr(hatch_build, "SOURCES", tmp_path)
    hatch_build.build(HERE, tmp_path)
    assert "out of luck" in json.loads((tmp_path / hatch_build.MANIFEST).read_text())["error"]
    assert not (tmp_path / hatch_build.LIBRARY).exists()


def test_a_platform_without_kernels_is_named(tmp_path):
    assert platform.machine() in hatch_build.build(None, tmp_path)["error"]


@pytest.mark.slow
@pytest.mark.parametrize("target", hatch_build.TARGETS.values(), ids=lambda target: target.triple)
def test_each_platform_compiles_without_a_warning(target, tmp_path):
    hatch_build.compile_library(target, tmp_path / "library", *STRICT)
    assert b"ingle_attach" in (tmp_path / "library").read_bytes()


@pytest.mark.slow
@pytest.mark.skipif(HERE is None, reason="there is no compiler for this platform")
def test_a_wheel_from_the_sdist_has_the_library(tmp_path):
    def build(kind, folder):
        command = [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", tmp_path / kind]
        subprocess.run(command, cwd=folder, check=True, env={})  # no PATH, so no other compiler
        return next((tmp_path / kind).iterdir())

    shutil.unpack_archive(build("sdist", ROOT), tmp_path / "source")
    wheel = build("wheel", next((tmp_path / "source").iterdir()))
    assert wheel.name.endswith(f"py3-none-{HERE.wheel_platform}.whl")
    with zipfile.ZipFile(wheel) as files:
        assert "ingle/kernels/libingle.so" in files.namelist()
        manifest = json.loads(files.read("ingle/kernels/build.json"))
    assert manifest["instructions"] == HERE.instructions
