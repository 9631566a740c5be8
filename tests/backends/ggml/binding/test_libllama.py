import importlib.util
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ingle import builds
from ingle.backends.ggml.binding import libllama
from ingle.errors import LoadError
from tests.support.backends.gguf_calls import open_gguf


def in_use():
    return libllama.library().build.split()[0]


def test_the_build_in_use_is_the_one_that_this_run_is_meant_to_test():
    native = importlib.util.find_spec("llama_cpp") is not None
    assert in_use() == (builds.NATIVE if native else builds.PORTABLE)


def test_the_pins_are_those_that_get_installed():
    project = tomllib.loads((Path(__file__).parents[4] / "pyproject.toml").read_text())["project"]
    needs = [*project["dependencies"], *project["optional-dependencies"]["native"]]
    pinned = {need.split(";")[0] for need in needs if "llama" in need}
    assert pinned == {f"{package}=={version}" for package, version in builds.PINS.items()}


def test_a_build_whose_fields_have_moved_is_refused():
    params = libllama.library().llama_context_default_params()
    moved = type(params).from_buffer_copy(bytes(8) + bytes(params))
    with pytest.raises(LoadError, match=r"not the build that Ingle knows.*ingle doctor --fix"):
        libllama.check_defaults(in_use(), moved, libllama.CONTEXT_DEFAULTS)


def test_another_version_is_refused_before_it_is_loaded(monkeypatch):
    monkeypatch.setattr(builds, "installed", lambda *_: [builds.Build("xllamacpp", "9.9", Path())])
    with pytest.raises(LoadError, match=r"xllamacpp.*its version is 9\.9.*ingle doctor --fix"):
        libllama.library.__wrapped__()


def test_a_build_that_was_added_for_an_earlier_pin_is_passed_over(monkeypatch, caplog):
    expected = libllama.library().build
    found = [builds.Build("xllamacpp", "9.9", builds.ADDED), *builds.installed()]
    monkeypatch.setattr(builds, "installed", lambda *_: found)
    monkeypatch.setattr(libllama, "LlamaLibrary", lambda build: f"{build.package} {build.version}")
    assert libllama.library.__wrapped__() == expected
    assert "Not using xllamacpp 9.9" in caplog.text
    assert "ingle doctor --fix" in caplog.text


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
