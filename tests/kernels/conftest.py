import platform
import sys
from contextlib import closing

import pytest

from hatch_build import FLAGS, TARGETS
from tests.support.backends.kernel_driver import Driver, built

_HERE = TARGETS.get((sys.platform, platform.machine()))
_X86, _ARM = TARGETS["linux", "x86_64"], TARGETS["linux", "aarch64"]
_SANITIZED = ["gcc", "-march=x86-64-v3", *FLAGS, "-O1", "-fsanitize=address", "-g1"]
_QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
_ON_X86 = pytest.mark.skipif(_HERE != _X86, reason="needs Linux on x86")


def _driver(build):
    if build == "sanitized":
        return Driver([built(_SANITIZED, _X86)])
    if build == "emulated arm":
        return Driver([*_QEMU, built(_ARM.compiler, _ARM)])
    if _HERE is None:
        pytest.skip("there are no kernels for this platform")
    return Driver([built(_HERE.compiler, _HERE)])


def _slow(build):
    return pytest.param(build, marks=[pytest.mark.slow, _ON_X86])


@pytest.fixture(scope="module", params=["shipped", _slow("sanitized"), _slow("emulated arm")])
def portable(request):
    """Each build of the kernels that all platforms have."""
    with closing(_driver(request.param)) as driver:
        yield driver


@pytest.fixture(scope="module", params=[pytest.param("shipped", marks=_ON_X86), _slow("sanitized")])
def avx2(request):
    with closing(_driver(request.param)) as driver:
        yield driver
