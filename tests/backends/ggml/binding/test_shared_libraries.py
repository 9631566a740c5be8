import ctypes
import os
import sys

import pytest

from ingle import builds
from ingle.backends.ggml.binding import shared_libraries
from ingle.errors import LoadError


@pytest.mark.parametrize(
    ("missing", "remedy"),
    [
        ("libgomp.so.1", "apt install libgomp1"),
        ("libvulkan.so.1", "apt install libvulkan1"),
        ("libcuda.so.1", "NVIDIA's driver"),
        ("libcudart.so.12", "libcudart.so.12.*ingle doctor --fix"),
    ],
)
def test_a_missing_library_names_its_package(monkeypatch, missing, remedy):
    def fail(*_, **__):
        raise OSError(f"{missing}: cannot open shared object file: {os.strerror(2)}")

    monkeypatch.setattr(ctypes, "CDLL", fail)
    with pytest.raises(LoadError, match=remedy):
        shared_libraries.open_build(builds.chosen())


def test_on_windows_cuda_is_found_as_llama_cpp_python_finds_it(tmp_path, monkeypatch):
    build = builds.Build(builds.NATIVE, "1", tmp_path / "added")
    runtime = build.root / "nvidia/cu13/bin/x86_64"
    for folder in (build.folder, runtime, tmp_path / "toolkit/bin"):
        folder.mkdir(parents=True)
    for name in ("cublas", "cublasLt", "cudart"):
        (runtime / f"{name}64_13.dll").touch()
    searched, opened = [], []
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "before")
        patch.setenv("CUDA_PATH", str(tmp_path / "toolkit"))
        patch.setattr(builds, "ADDED", build.root)
        patch.setattr(os, "add_dll_directory", searched.append, raising=False)
        patch.setattr(ctypes, "CDLL", lambda file, mode, winmode: opened.append((file, winmode)))
        patch.setattr(sys, "platform", "win32")
        shared_libraries.open_build(build)
        assert os.environ["PATH"].split(os.pathsep) == [str(build.folder), "before"]
    assert searched == [str(build.folder), str(tmp_path / "toolkit/bin")]
    first = [runtime / f"{name}64_13.dll" for name in ("cudart", "cublasLt", "cublas")]
    assert opened[:4] == [(str(file), 0) for file in (*first, build.folder / "llama.dll")]
