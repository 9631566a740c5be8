"""The pool of rank 0. The ranks themselves are tested with the mlx backend."""

import pytest

from ingle.errors import EngineError, InvalidRequest, ModelInUse
from ingle.pool.rank_pool import RankPool
from ingle.settings import Settings
from tests.support.pool import scripted, text_of, until, workers
from tests.support.worker.scripted_worker import COMMAND, scripted_model

pytestmark = pytest.mark.anyio


async def test_it_has_one_model_and_never_a_second_worker(model, tmp_path):
    other = scripted_model(tmp_path / "other.gguf")
    pool, losses = RankPool(Settings(model=model, alias=(f"other={other}",)), COMMAND), []
    pool.on_loss = lambda: losses.append(pool.loss)
    try:
        await pool.load_default()
        assert await text_of(pool) == "Hello"
        assert [entry.name for entry in await pool.models()] == [model]
        with pytest.raises(InvalidRequest, match="runs only"):
            await text_of(pool, model="other")
        with pytest.raises(ModelInUse, match="divided over MLX ranks"):
            await pool.unload(None)

        for request in (scripted(crash_after=1), scripted(say="Hello")):
            with pytest.raises(EngineError, match="SIGKILL") as failure:
                await text_of(pool, request)
            await until(lambda: not workers())
        assert losses == [failure.value]
        assert pool.health().status == "error"
    finally:
        await pool.close()
