import pytest

from ingle.cli.doctor import wheels
from ingle.errors import LoadError
from tests.support.package_index import nvidia_smi


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("driver", "cards", "on_linux", "on_windows"),
    [
        ("CUDA UMD Version: 13.3", ["9.0"], "cu132", "cu130"),
        ("CUDA Version: 13.0", ["9.0"], "cu128", "cu130"),
        ("CUDA Version: 13.0", ["8.9"], "cu132", "cu130"),
        ("CUDA Version: 13.0", ["12.1"], "cu132", "cu130"),
        ("CUDA Version: 13.0", ["8.9", "6.1"], "cu128", "cu124"),
        ("CUDA Version: 12.8", ["12.0"], "cu128", "cu124"),
        ("CUDA Version: 12.2", ["8.6"], "cu128", "cu124"),
        ("CUDA Version: 12.2", ["8.0"], "vulkan", "cu124"),
        ("CUDA Version: 12.9", ["5.2"], "cu128", "vulkan"),
        ("CUDA Version: 11.4", ["8.6"], "vulkan", "vulkan"),
    ],
)
def test_cuda_follows_the_driver_and_every_card(on_path, driver, cards, on_linux, on_windows):
    nvidia_smi(on_path, driver, cards)
    assert wheels.choose(wheels.UNIX)[0] == on_linux
    assert wheels.choose(wheels.WINDOWS)[0] == on_windows


def test_a_card_without_a_working_driver_gets_no_build(on_path, monkeypatch):
    monkeypatch.setattr(wheels, "gpu_vendor", lambda: "NVIDIA")
    with pytest.raises(LoadError, match=r"No such file.*NVIDIA's driver"):
        wheels.choose(wheels.UNIX)
    program = nvidia_smi(on_path, "CUDA Version: N/A", ["8.6"])
    with pytest.raises(LoadError, match="no CUDA version"):
        wheels.choose(wheels.UNIX)
    program.write_text("#!/bin/sh\necho Driver/library version mismatch; exit 18")
    with pytest.raises(LoadError, match="version mismatch"):
        wheels.choose(wheels.UNIX)


@pytest.mark.parametrize(
    ("rocm", "cards", "build"),
    [
        ("7.1.0", [120001], "rocm-7.2.4"),
        ("6.4.1-83", [110000], "rocm-6.4.1"),
        ("6.4.1-83", [120001], "vulkan"),
        ("7.1.0", [110000, 100306], "vulkan"),
        ("7.1.0", [], "vulkan"),
        (None, [110000], "vulkan"),
    ],
)
def test_rocm_is_taken_if_it_is_there_and_covers_every_card(
    tmp_path, monkeypatch, rocm, cards, build
):
    for node, card in enumerate([0, *cards]):
        (tmp_path / str(node)).mkdir()
        (tmp_path / str(node) / "properties").write_text(f"gfx_target_version {card}\nsimd 4\n")
    if rocm:
        (tmp_path / ".info").mkdir()
        (tmp_path / ".info" / "version").write_text(f"{rocm}\n")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.setattr(wheels, "_KFD_NODES", tmp_path)
    monkeypatch.setattr(wheels, "gpu_vendor", lambda: "AMD")
    assert wheels.choose(wheels.UNIX)[0] == build
