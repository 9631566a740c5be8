import pytest

import ingle
from ingle.pool import pool
from tests.support.worker.scripted_worker import COMMAND, scripted_model


@pytest.fixture(scope="module")
def scripted_workers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "WORKER_COMMAND", COMMAND)
        yield


@pytest.fixture(scope="module")
def model(scripted_workers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGLE_HOME", str(folder / "home"))
        loaded = ingle.load(scripted_model(folder / "model.gguf"), decode_concurrency=4)
    with loaded:
        yield loaded
