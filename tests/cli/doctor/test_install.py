"""`ingle doctor --fix` with the real pip and uv, in environments that they made."""

import json
import os
import shlex
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import filelock
import pytest
import uv
from typer.testing import CliRunner

import ingle
from ingle import builds
from ingle.cli import app
from ingle.cli.doctor import install, wheels
from ingle.errors import LoadError, SettingsError
from tests.support.package_index import CARD, GPU_CODE, nvidia_smi, publish, serving, shared_library

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are ELF files")

ROOT = Path(__file__).parents[3]
PACKAGES = Path(sysconfig.get_path("platlib"))
PIN = builds.PINS[builds.PORTABLE]
NO_KERNELS = "int ggml_backend_graph_compute(void *backend, void *graph) { return -1; }"


def publish_ingle(folder, version):
    """This source, and the running environment's packages without its engines and installers."""
    if not (borrowed := folder / "borrowed").exists():
        borrowed.mkdir()
        for each in PACKAGES.iterdir():
            if (
                each.name.partition("-")[0] not in ("ingle", "pip", "uv")
                and "llama" not in each.name
            ):
                (borrowed / each.name).symlink_to(each)
    paths = {"ingle.pth": f"{Path(ingle.__file__).parents[1]}\n{borrowed}\n"}
    needs = f"Requires-Dist: xllamacpp=={PIN}\n"
    publish(folder / "simple", "ingle", version, paths, needs, "ingle = ingle.cli:main")


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    [real] = (PACKAGES / "xllamacpp").glob("xllamacpp*.so")
    cudart = shared_library(folder / "libcudart.so.12", "")
    for name, source, needed in (
        ("simple", "", [real]),
        ("cu128", GPU_CODE + CARD, [real, cudart]),
        ("vulkan", GPU_CODE, [real]),
        ("rocm-7.2.4", GPU_CODE + CARD + NO_KERNELS, [real]),
        ("mislabelled/cu128", "", [real]),
    ):
        library = shared_library(folder / name / "stand-in.so", source, *needed)
        files = {"xllamacpp/xllamacpp.abi3.so": library.read_bytes()}
        # As in the real indexes, installers would prefer the CPU build for its tag.
        tag = "cp310-abi3" if name == "simple" else "py3-none"
        publish(folder / name, "xllamacpp", PIN, files, tag=tag)
    files = {"nvidia/cuda_runtime/lib/libcudart.so.12": cudart.read_bytes()}
    publish(folder / "simple", "nvidia-cuda-runtime-cu12", "12.8.90", files)
    publish(folder / "simple", "nvidia-cublas-cu12", "12.8.4.1", {})
    publish_ingle(folder, "1")
    with serving(folder) as address:
        yield folder, address


@dataclass
class Environment:
    root: Path
    variables: dict[str, str]
    mirror: str

    def run(self, *command, answer="", status=0):
        how = {"env": self.variables, "cwd": self.root.parent, "capture_output": True}
        done = subprocess.run(command, input=answer, text=True, check=False, **how)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def fix(self, *flags, **how):
        command = self.root / "bin/ingle", "doctor", "--fix", "--mirror", self.mirror
        return self.run(*command, *flags, **how)

    def gpus(self):
        report = json.loads(self.run(self.root / "bin/ingle", "doctor", "--json"))
        return [gpu["name"] for gpu in report["gpus"]]

    @property
    def packages(self):
        return next(self.root.glob("lib/*/site-packages"))


def environment(root, tmp_path, address):
    """An H100 with a driver for CUDA 13.0. Neither installer knows any index off loopback."""
    (programs := tmp_path / "programs").mkdir()
    nvidia_smi(programs, "CUDA Version: 13.0", ["9.0"])
    (programs / "uv").symlink_to(uv.find_uv_bin())
    simple = f"{address}/simple"
    variables = {
        "PATH": str(programs),
        "HOME": str(tmp_path),
        "INGLE_KERNELS": "ggml",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_INDEX_URL": simple,
        "PIP_EXTRA_INDEX_URL": simple,
        "PIP_FIND_LINKS": f"{simple}/xllamacpp/",
        "UV_NO_CONFIG": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_DEFAULT_INDEX": simple,
        "UV_INDEX": f"{simple}/",
        "UV_TOOL_DIR": str(tmp_path),
    }
    return Environment(root, variables, address)


@pytest.fixture
def by_pip(index, tmp_path):
    made = environment(tmp_path / "venv", tmp_path, index[1])
    venv.create(made.root, symlinks=True)
    (made.packages / "pip").symlink_to(PACKAGES / "pip")  # seconds quicker than ensurepip
    made.run(made.root / "bin/python", "-m", "pip", "install", "ingle")
    return made


@pytest.fixture
def by_uv(index, tmp_path):
    made = environment(tmp_path / "ingle", tmp_path, index[1])
    made.run("uv", "tool", "install", "--python", sys.executable, "ingle")
    return made


def test_with_pip_it_shows_its_plan_asks_installs_and_can_be_undone(by_pip):
    plan = by_pip.fix(status=1)
    assert "Test card, with a driver for CUDA 13.0" in plan
    assert f"xllamacpp=={PIN} --index-url {by_pip.mirror}/cu128" in plan
    assert "Nothing was changed" in plan
    assert by_pip.gpus() == []
    assert f"Ingle now uses xllamacpp {PIN} on Test card." in by_pip.fix(answer="y\n")
    assert "Nothing to fix" in by_pip.fix()
    assert "on the CPU" in by_pip.fix("--build", "cpu", "--yes")
    assert list((by_pip.packages / "ingle-engine").iterdir()) == []


def test_in_a_uv_tool_the_build_outlasts_an_upgrade(by_uv, index):
    assert "uv pip install" in by_uv.fix("--yes")
    publish_ingle(index[0], "2")
    assert "ingle==2" in by_uv.run("uv", "tool", "upgrade", "--reinstall", "ingle")
    assert by_uv.gpus() == ["Test card"]
    (Path(by_uv.variables["PATH"]) / "uv").unlink()
    assert "has no pip, and uv is not on the PATH" in by_uv.fix("--build", "vulkan", status=1)


def test_a_failed_fix_says_why_and_leaves_the_engine_as_it_was(by_uv):
    dockerfile = (ROOT / "deploy/Dockerfile.cuda").read_text().replace("$BUILD", "cu128")
    by_uv.fix(*shlex.split(dockerfile.partition("ingle doctor --fix")[2].partition("\n")[0]))
    for flags, cause in (
        (["cu132"], "The installer ended with status"),
        (["cu128", "--mirror", f"{by_uv.mirror}/mislabelled"], "fetched a CPU build"),
        (["vulkan"], "It finds no GPU"),
        (["rocm-7.2.4"], "does not multiply two matrices correctly on Test card"),
    ):
        assert cause in by_uv.fix("--yes", "--build", *flags, status=1)
    assert by_uv.gpus() == ["Test card"]
    assert not (by_uv.packages / "ingle-engine.new").exists()


def test_a_damaged_engine_is_replaced(by_uv):
    (by_uv.packages / "xllamacpp/xllamacpp.abi3.so").unlink()
    assert "ingle doctor --fix" in by_uv.run(by_uv.root / "bin/ingle", "doctor", status=1)
    assert "on the CPU" in by_uv.fix("--yes", "--build", "cpu")


def test_a_build_for_an_earlier_pin_is_deleted_where_none_is_needed(tmp_path, monkeypatch):
    (record := tmp_path / "added/xllamacpp-1.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: xllamacpp\nVersion: 1\n")
    monkeypatch.setattr(builds, "ADDED", record.parent)
    monkeypatch.setattr(wheels, "gpu_vendor", lambda: None)
    monkeypatch.setattr(install, "_commands", lambda *_: pytest.fail("nothing is to be fetched"))
    assert CliRunner().invoke(app, ["doctor", "--fix", "--yes"]).exit_code == 0
    assert not record.exists()


@pytest.mark.parametrize(("name", "runtime"), [("cpu", None), ("cu130", "==13.0.*")])
def test_windows_takes_prebuilt_wheels_only(monkeypatch, tmp_path, name, runtime):
    monkeypatch.setattr(wheels, "HERE", wheels.WINDOWS)
    engine, *others = map(shlex.join, install._commands(name, None, tmp_path))
    assert "--only-binary :all: --no-deps llama-cpp-python==" in engine
    assert engine.endswith(f"{wheels.WINDOWS.address}/{name}")
    assert [runtime in other for other in others] == [True] * bool(runtime)


def refusal(*flags):
    error = CliRunner().invoke(app, ["doctor", *flags]).exception
    assert isinstance(error, LoadError | SettingsError)
    return error.message


def test_a_folder_that_cannot_be_changed_is_refused_before_the_download(tmp_path, monkeypatch):
    monkeypatch.setattr(builds, "ADDED", tmp_path / "added")
    with filelock.FileLock(tmp_path / "added.lock"):
        assert "Another `ingle doctor --fix` is running" in refusal("--fix", "--build", "vulkan")
    (tmp_path / "added.new").touch()
    assert "the user who installed Ingle" in refusal("--fix", "--build", "vulkan")


def test_flags_that_make_no_sense_are_refused():
    assert "one of cu132, cu128" in refusal("--fix", "--build", "cuda")
    assert "need --fix" in refusal("--build", "vulkan")
    assert "no JSON" in refusal("--fix", "--json")
