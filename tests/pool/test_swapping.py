"""Real workers that take turns in too little memory."""

import asyncio
import math
import time
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from ingle.errors import InvalidRequest, LoadError
from ingle.pool.reports import Health
from ingle.types import Embed, Embedded, Sampling, Text
from tests.support.pool import scripted, text_of, until, workers
from tests.support.worker.scripted_worker import scripted_model

pytestmark = pytest.mark.anyio

MIB = 2**20


@pytest.fixture
def pool_of(make_pool, tmp_path):
    """Models by alias, with their MiB. The first is the default, and 600 MiB hold them."""

    def make(sizes, **settings):
        paths = {
            name: str(scripted_model(tmp_path / f"{name}.gguf", memory=size * MIB))
            for name, size in sizes.items()
        }
        aliases = tuple(f"{name}={path}" for name, path in paths.items())
        default = next(iter(paths.values()))
        return make_pool(model=default, alias=aliases, max_memory=600 * MIB, **settings)

    return make


def running(pool):
    return sorted(each.name.rpartition("/")[2].removesuffix(".gguf") for each in pool.running())


async def test_model_swap_under_load(pool_of):
    pool = pool_of({"a": 300, "b": 300, "c": 300})
    long = replace(scripted(step_seconds=0.01), max_tokens=100, sampling=Sampling(temperature=0))
    undisturbed = await text_of(pool, long, "a")
    most_loaded = 0

    async def ask(name):
        async with pool.generate(name, scripted(say=name)) as generation:
            return generation.model[-6:], (await anext(aiter_text(generation)))

    async def aiter_text(generation):
        async for event in generation:
            if isinstance(event, Text):
                yield event.text

    def have_finished(tasks):
        nonlocal most_loaded
        most_loaded = max(most_loaded, len(pool.running()))
        return all(task.done() for task in tasks)

    async with pool.generate("a", long) as generation:
        pieces = aiter_text(generation)
        text = await anext(pieces)
        others = [asyncio.create_task(ask(name)) for name in "bc"]
        await until(lambda: have_finished(others))
        assert text + "".join([piece async for piece in pieces]) == undisturbed
    assert [other.result() for other in others] == [("b.gguf", "b"), ("c.gguf", "c")]
    assert most_loaded == 1

    health = pool.health()
    assert (health.status, health.context_length) == ("ok", 4096)
    assert "a.gguf is not loaded" in health.detail


async def test_a_model_that_is_never_idle_starves_nobody(pool_of, caplog):
    caplog.set_level("INFO")
    pool = pool_of({"a": 300, "b": 300}, response_timeout=2)
    async with AsyncExitStack() as first:
        await first.enter_async_context(pool.generate("a", scripted(step_seconds=0.02)))
        waiting = asyncio.create_task(text_of(pool, model="b"))
        await until(lambda: "will make room" in caplog.text)
        late = asyncio.create_task(text_of(pool, model="a"))
        # Longer than the timeout: waiting for room is not silence.
        done, _ = await asyncio.wait([waiting, late], timeout=2.5)
        assert not done
    assert await waiting == "Hello"
    assert not late.done()
    assert await late == "Hello"
    assert running(pool) == ["a"]


async def test_nobody_makes_way_for_a_request_that_has_left(pool_of, caplog):
    caplog.set_level("INFO")
    pool = pool_of({"a": 300, "b": 300})
    async with pool.generate("a", scripted(step_seconds=0.02)):
        waiting = asyncio.create_task(text_of(pool, model="b"))
        await until(lambda: "will make room" in caplog.text)
        waiting.cancel()
        assert await text_of(pool, model="a") == "Hello"
    assert running(pool) == ["a"]
    assert len(workers()) == 1


async def test_what_cannot_fit_is_refused_and_everything_else_goes_on(pool_of):
    pool = pool_of({"a": 100, "huge": 2048})
    await pool.load_default()
    (worker,) = workers()
    with pytest.raises(LoadError, match=r"needs 2\.\d\d GiB .* --max-memory allows 600 MiB"):
        await text_of(pool, model="huge")
    with pytest.raises(InvalidRequest, match=r"cannot draft: .* a further 2\.00 GiB") as failure:
        await text_of(pool, replace(scripted(say="x"), draft_model="huge"))
    assert failure.value.param == "draft_model"
    with pytest.raises(InvalidRequest, match="lacks the capability `embedding`"):
        await pool.answer("a", Embed(("text",), "input"), Embedded)
    assert await text_of(pool) == "Hello"
    assert worker.is_running()
    assert pool.health().status == "ok"


async def test_draft_models_count_and_only_two_stay(pool_of):
    sizes = {"a": 0, "one": 10, "two": 20, "three": 40, "large": 480}
    pool = pool_of(sizes, prompt_cache_bytes=MIB)
    await pool.load_default()
    alone = pool.running()[0].reserved.host
    for name, mib in [("one", 10), ("two", 30), ("one", 30), ("three", 50), ("large", None)]:
        assert await text_of(pool, replace(scripted(say="Hi"), draft_model=name)) == "Hi"
        reserved = pool.running()[0].reserved.host
        assert reserved <= 600 * MIB
        assert mib is None or reserved - alone == mib * MIB


async def test_the_ram_cache_counts_too(pool_of, capfd):
    pool = pool_of({"a": 300}, prompt_cache_bytes=1024 * MIB)
    await pool.load_default()
    assert 350 * MIB < pool.running()[0].reserved.host < 600 * MIB
    assert "--prompt-cache-bytes is cut to" in capfd.readouterr().err


async def test_keep_alive_and_unloading_on_request(pool_of, tmp_path):
    sections = {str(tmp_path / "b.gguf"): {"keep_alive": 50, "context": 256}}
    pool = pool_of({"a": 10, "b": 10}, models=sections)
    await pool.load("a", keep_alive=0)
    assert (await pool.load("b")).info.context_length == 256
    default, other = pool.running()
    assert default.expires_at is None
    assert other.expires_at == pytest.approx(time.time() + 50, abs=20)
    assert other.resident_bytes > 10 * MIB
    await pool.load("b", keep_alive=math.inf)
    assert await text_of(pool, model="b") == "Hello"
    assert pool.running()[1].expires_at is None
    assert await text_of(pool, replace(scripted(say="Bye"), keep_alive=0), "b") == "Bye"
    await until(lambda: running(pool) == ["a"])

    async with pool.generate("a", scripted(step_seconds=0.02)):
        await pool.unload("a")
        assert [each.requests for each in pool.running()] == [1]
    await until(lambda: not workers())
    assert pool.health().status == "ok"
    await pool.load(None)
    assert pool.health() == Health("ok", default.name, 4096)
    assert pool.running()[0].expires_at is None


async def test_adapters_count_too(pool_of, tmp_path):
    adapter = tmp_path / "adapter.gguf"
    with adapter.open("wb") as file:
        file.truncate(400 * MIB)
    pool = pool_of({"a": 300}, adapter_path=str(adapter))
    with pytest.raises(LoadError, match=r"a further 400 MiB .* for its adapters"):
        await pool.load_default()
