import sys

import pytest

from ingle import builds
from ingle.builds import NATIVE, PINS, PORTABLE

CPU, CUDA, VULKAN = (f"\0ggml_backend_{name}_reg\0" for name in ("cpu", "cuda", "vk"))


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(place, package, content):
        build = builds.Build(package, PINS[package], tmp_path / place)
        record = build.root / f"{package.replace('-', '_')}-{build.version}.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {package}\nVersion: {build.version}\n")
        build.folder.mkdir(parents=True)
        library = "libggml.so" if package == NATIVE else "xllamacpp.abi3.so"
        (build.folder / library).write_text(content)
        return build

    monkeypatch.setattr(builds, "ADDED", tmp_path / "added")
    monkeypatch.setattr(sys, "path", [str(tmp_path / "own")])
    return install


@pytest.mark.parametrize(
    ("winner", "others"),
    [
        (("own", NATIVE, CPU), [("own", PORTABLE, CPU)]),
        (("own", NATIVE, CPU), [("own", PORTABLE, "")]),
        (("own", PORTABLE, CUDA), [("own", NATIVE, CPU)]),
        (("own", NATIVE, VULKAN), [("own", PORTABLE, CUDA)]),
        (("added", PORTABLE, VULKAN), [("own", NATIVE, CPU), ("own", PORTABLE, CPU)]),
        (("added", PORTABLE, CUDA), [("own", NATIVE, CUDA)]),
        (("added", PORTABLE, CPU), [("own", PORTABLE, CPU)]),
        (("own", NATIVE, CPU), [("added", NATIVE, CPU)]),
    ],
)
def test_a_build_with_a_gpu_wins_and_then_the_native_one(install, winner, others):
    for other in others:
        install(*other)
    assert install(*winner) == builds.chosen()


def test_the_cluster_is_told_of_the_build_that_is_in_use(install):
    assert builds.build.__wrapped__().endswith("no llama.cpp")
    (install("own", NATIVE, CPU).folder / "libggml-rpc.so").touch()
    assert builds.has_rpc.__wrapped__()
    install("added", PORTABLE, CUDA)
    assert builds.build.__wrapped__().endswith(f"{PORTABLE} {PINS[PORTABLE]}")
    assert not builds.has_rpc.__wrapped__()


@pytest.mark.skipif(sys.platform != "linux", reason="a Mac's build has Metal")
def test_the_default_build_has_no_gpu():
    assert not builds.installed()[-1].has_gpu()
