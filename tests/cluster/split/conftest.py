import pytest

from ingle import builds


def pytest_runtest_setup(item):
    if item.get_closest_marker("cluster") and not builds.has_rpc():
        pytest.skip("needs the build with RPC: run `make native`")
