import pytest

from ingle.backends.ggml.binding import hardware
from ingle.errors import LoadError

NVIDIA, AMD, INTEL = "0x10de", "0x1002", "0x8086"


def test_a_cpu_that_lacks_the_builds_instructions_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware.platform, "machine", lambda: "x86_64")
    cpuinfo = tmp_path / "cpuinfo"
    cpuinfo.write_text("flags : sse2 avx f16c\n")
    with pytest.raises(LoadError, match=r"lacks avx2, bmi2, fma.*native"):
        hardware.require_supported_cpu(cpuinfo)


@pytest.mark.parametrize(
    ("cards", "vendor"),
    [
        ({"01:00": ("0x030200", NVIDIA)}, "NVIDIA"),
        ({"01:00": ("0x030000", AMD)}, "AMD"),
        ({"01:00": ("0x030000", AMD), "02:00": ("0x030000", NVIDIA)}, "NVIDIA"),
        ({"03:00": ("0x030000", INTEL)}, "Intel"),
        ({"00:02": ("0x030000", INTEL)}, None),
        ({"01:00": ("0x040300", NVIDIA)}, None),
        ({"01:00": ("0x030000", "0x1af4")}, None),
    ],
)
def test_the_advice_for_a_gpu_has_the_install_command(tmp_path, monkeypatch, cards, vendor):
    for address, (kind, number) in cards.items():
        (card := tmp_path / f"0000:{address}.0").mkdir()
        (card / "class").write_text(f"{kind}\n")
        (card / "vendor").write_text(f"{number}\n")
    monkeypatch.setattr(hardware, "_PCI_DEVICES", tmp_path)
    monkeypatch.setenv("PATH", "")
    advice = hardware.unused_gpu_advice()
    assert (vendor in advice and advice.endswith("ingle doctor --fix")) if vendor else not advice
