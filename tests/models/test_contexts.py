import pytest

from ingle.models import forecasts, listing
from ingle.models.pool import WORKER_COMMAND
from tests.support.models import tiny_folder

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
