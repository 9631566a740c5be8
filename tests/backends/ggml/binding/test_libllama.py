import ctypes
import importlib.metadata
import os
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ingle.backends.ggml.binding import libllama
from ingle.errors import LoadError
from tests.support.backends.gguf_calls import open_gguf


def in_use():
    return libllama.library().build.split()[0]


def test_the_build_in_use_is_the_one_that_this_run_is_meant_to_test():
    native = importlib.util.find_spec("llama_cpp") is not None
    assert in_use() == (libllama.NATIVE if native else libllama.PORTABLE)


def test_the_pins_are_those_that_get_installed():
    project = tomllib.loads((Path(__file__).parents[4] / "pyproject.toml").read_text())["project"]
    needs = [*project["dependencies"], *project["optional-dependencies"]["native"]]
    pinned = {need.split(";")[0] for need in needs if "llama" in need}
    assert pinned == {f"{package}=={version}" for package, version in libllama.PINS.items()}


def test_a_build_whose_fields_have_moved_is_refused():
    params = libllama.library().llama_context_default_params()
    moved = type(params).from_buffer_copy(bytes(8) + bytes(params))
    with pytest.raises(LoadError, match=r"not the build that Ingle knows.*pip install"):
        libllama.check_defaults(in_use(), moved, libllama.CONTEXT_DEFAULTS)


def test_another_version_is_refused_before_it_is_loaded(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda package: "9.9")
    with pytest.raises(LoadError, match=r"its version is 9\.9.*xllamacpp==2026"):
        libllama.library.__wrapped__()


def test_each_thread_hears_only_of_its_own_calls(tmp_path):
    lib = libllama.library()

    def fail(name):
        assert not open_gguf(tmp_path / name)

    lib.take_error()
    with ThreadPoolExecutor(1) as other, lib.listening() as lines:
        other.submit(fail, "theirs.gguf").result()
        fail("ours.gguf")
        assert "ours.gguf" in lib.take_error()
        assert "theirs.gguf" in other.submit(lib.take_error).result()
    assert ["ours.gguf" in line for line in lines] == [True]


def test_a_missing_libgomp_names_its_package(monkeypatch):
    def fail(*_, **__):
        raise OSError(f"libgomp.so.1: cannot open shared object file: {os.strerror(2)}")

    package = in_use()
    monkeypatch.setattr(ctypes, "CDLL", fail)
    with pytest.raises(LoadError, match="apt install libgomp1"):
        libllama.LlamaLibrary(package, [Path("llama.so")])


def test_a_cpu_that_lacks_the_builds_instructions_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(libllama.platform, "machine", lambda: "x86_64")
    cpuinfo = tmp_path / "cpuinfo"
    cpuinfo.write_text("flags : sse2 avx f16c\n")
    with pytest.raises(LoadError, match=r"lacks avx2, bmi2, fma.*native"):
        libllama.require_supported_cpu(cpuinfo)


@pytest.mark.parametrize(
    ("kind", "vendor", "wheel"),
    [
        ("0x030200", "0x10de", "cu128"),
        ("0x030000", "0x1002", "vulkan"),
        ("0x040300", "0x10de", None),
        ("0x030000", "0x1af4", None),
    ],
)
def test_the_advice_for_a_gpu_has_the_install_command(tmp_path, kind, vendor, wheel):
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "class").write_text(f"{kind}\n")
    (tmp_path / "card" / "vendor").write_text(f"{vendor}\n")
    advice = libllama.unused_gpu_advice("engine==1", tmp_path)
    assert ("pip install" in advice and advice.endswith(wheel)) if wheel else advice is None
