from pathlib import Path

import psutil
import pytest

from ingle import wire
from ingle.errors import DoesNotFit
from ingle.pool import forecasts, listing
from ingle.pool.context_lengths import Contexts
from ingle.pool.memory_budget import PoolBudget
from ingle.pool.pool import WORKER_COMMAND
from ingle.settings import ModelOptions
from ingle.types import ModelSource
from tests.pool.test_memory_budget import MIB, Tenant
from tests.support.backends.models import tiny_folder

pytestmark = pytest.mark.anyio

TRAINED = 2**22


@pytest.fixture
def model(tmp_path):
    return str(tiny_folder(tmp_path / "tiny", max_position_embeddings=TRAINED))


async def test_a_model_is_listed_with_the_context_that_it_then_gets(model, make_pool, monkeypatch):
    async def foreseen():
        await pool.listing.foresee(model)
        return (await pool.model(model)).context_length

    monkeypatch.setattr(listing, "_LIST_SECONDS", 0)
    monkeypatch.setattr("ingle.machine.free_memory", lambda: 2**29)
    pool = make_pool(WORKER_COMMAND, max_memory=2**30)
    await pool.listing.foresee_all()
    assert [entry.context_length for entry in await pool.models()] == [None]
    scarce = await foreseen()

    monkeypatch.setattr("ingle.machine.free_memory", lambda: 2**31)
    ample = await foreseen()
    assert scarce < ample < TRAINED
    monkeypatch.setattr(forecasts, "COMMAND", ("false",))
    assert await foreseen() == ample
    assert not pool.running()

    # The two processes differ by a few megabytes, which are measured.
    assert (await pool.load(model)).context_length == pytest.approx(ample, rel=0.02)


async def test_without_a_forecast_it_is_listed_with_the_most(model, make_pool, monkeypatch):
    monkeypatch.setattr(forecasts, "COMMAND", ("false",))
    for context in (None, 64):
        pool = make_pool(context=context)
        await pool.listing.foresee(model)
        assert (await pool.model(model)).context_length == (context or TRAINED)


async def test_a_forecast_outlasts_noise_and_its_own_process(monkeypatch, tmp_path):
    async def ask(self, question):
        asked.append(question)
        return wire.Forecast(4096)

    async def enter(self):
        free[0] -= 600 * MIB
        return self

    async def leave(self, *_):
        free[0] += 600 * MIB

    free, asked, budget = [10_000 * MIB], [], PoolBudget(None)
    monkeypatch.setattr("ingle.machine.memory_for_models", lambda in_use: free[0])
    for name, method in {"ask": ask, "__aenter__": enter, "__aexit__": leave}.items():
        monkeypatch.setattr(forecasts.Forecaster, name, method)
    Tenant(budget).claim(9900)
    contexts, question = Contexts(budget), wire.Foresee(ModelSource("m", tmp_path), ModelOptions())
    for change, forecasts_made in [(0, 1), (100, 1), (-150, 1), (2000, 2), (0, 2)]:
        free[0] += change * MIB
        await contexts.refresh([question], 5)
        assert len(asked) == forecasts_made


async def test_a_refused_conversion_leaves_no_process_behind(model):
    question = wire.Foresee(ModelSource("tiny", Path(model)), ModelOptions())
    before = psutil.Process().children()
    async with forecasts.Forecaster(PoolBudget(MIB)) as forecaster:
        with pytest.raises(DoesNotFit):
            await forecaster.ask(question)
        assert psutil.Process().children() == before
