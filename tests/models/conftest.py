import psutil
import pytest

from tests.support.hub import running_hub


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "hub-cache"


@pytest.fixture(autouse=True)
def hub(cache):
    with running_hub(cache) as hub:
        yield hub


@pytest.fixture(autouse=True)
def no_child_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before
