"""What the tests of models and of the pool share: a hub on loopback, and pools that are closed."""

import psutil
import pytest

from ingle.pool.pool import Pool
from ingle.settings import Settings
from tests.support.models.hub import running_hub
from tests.support.worker.scripted_worker import COMMAND, scripted_model


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "hub-cache"


@pytest.fixture(autouse=True)
def hub(cache, monkeypatch):
    with running_hub(cache, monkeypatch) as hub:
        yield hub


@pytest.fixture(autouse=True)
def no_child_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


@pytest.fixture
def model(tmp_path):
    return str(scripted_model(tmp_path / "main.gguf"))


@pytest.fixture
async def make_pool(model):
    pools = []

    def make(command=COMMAND, **settings):
        pools.append(Pool(Settings(**{"model": model} | settings), command))
        return pools[-1]

    yield make
    for pool in pools:
        await pool.close()
