import asyncio
import os
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from ingle import wire
from ingle.errors import (
    EngineError,
    InvalidRequest,
    LoadError,
    ModelInUse,
    ModelNotFound,
    Overloaded,
)
from ingle.models.library import Library
from ingle.pool.pool import WORKER_COMMAND
from ingle.pool.reports import Health
from ingle.pool.sender import Sender
from ingle.pool.worker_process import WorkerProcess
from ingle.types import Chat, Completion, Finished, Message, Progress, Request, Sampling, Text
from tests.support.models.hub import put_in_cache
from tests.support.models.stores import put_in_ollama
from tests.support.pool import encoded, is_worker, scripted, text_of, until, workers
from tests.support.worker.scripted_worker import script, scripted_model

pytestmark = pytest.mark.anyio

ENDLESS = scripted(step_seconds=0.05)


async def test_requests_share_one_worker_and_fail_alone(make_pool, model, monkeypatch):
    monkeypatch.setenv("INGLE_API_KEY", "secret")
    monkeypatch.setenv("HF_TOKEN", "secret")
    pool = make_pool(context=512)
    assert pool.health().status == "loading"
    texts = await asyncio.gather(
        pool.load_default(), *(text_of(pool, scripted(say=word), "gpt-4") for word in ("a", "bc"))
    )
    assert texts[1:] == ["a", "bc"]
    assert pool.health() == Health("ok", model, 512)

    with pytest.raises(InvalidRequest) as failure:
        await text_of(pool, replace(ENDLESS, sampling=Sampling(logit_bias={10**6: 1})))
    assert failure.value.param == "logit_bias"
    with pytest.raises(EngineError, match="script says to fail"):
        await text_of(pool, scripted(fail_after=2))
    async with pool.generate(None, replace(scripted(say="x"), choices=3)) as generation:
        ends = [event.choice async for event in generation if isinstance(event, Finished)]
    assert sorted(ends) == [0, 1, 2]
    assert generation.model == model
    long = "pebble " * 50
    assert long in (await encoded(pool, Request(Chat((Message("user", long),))))).text

    (worker,) = workers()
    assert "secret" not in worker.environ().values()
    assert worker.environ()["OPENBLAS_NUM_THREADS"] == "1"
    assert os.getpgid(worker.pid) == worker.pid


async def test_the_queue_is_bounded_and_leaving_cancels(make_pool, model):
    pool = make_pool(decode_concurrency=1, max_queue=1)
    requests = [asyncio.create_task(text_of(pool, ENDLESS)) for _ in range(3)]
    (refused,), admitted = await asyncio.wait(requests, return_when=asyncio.FIRST_COMPLETED)
    assert isinstance(refused.exception(), Overloaded)
    assert (pool.health().status, pool.stats()[model].waiting) == ("loading", 2)

    await until(lambda: pool.stats()[model].generated_tokens)
    with pytest.raises(Overloaded):
        await text_of(pool)
    for request in admitted:
        request.cancel()
    await until(lambda: not pool.stats()[model].running and not pool.stats()[model].waiting)
    assert await text_of(pool) == "Hello"


async def test_other_models_load_on_demand_and_go_when_idle(make_pool, model, cache):
    put_in_cache(cache, "acme/other", {"t-Q4_K_M.gguf": Path(model).read_text()})
    pool = make_pool(keep_alive=0)
    await pool.load_default()
    async with pool.generate("acme/other", ENDLESS):
        assert await text_of(pool, model="acme/other:Q4_K_M") == "Hello"
        assert [entry.loaded for entry in await pool.models()] == [True, True]
        assert len(workers()) == 2
    await until(lambda: len(workers()) == 1)
    assert not (await pool.model("acme/other")).loaded
    assert (await pool.model("default_model")).info.context_length == 4096
    assert await text_of(pool, model="acme/other") == "Hello"
    assert pool.health() == Health("ok", model, 4096)


async def test_deleting_refuses_a_busy_model_and_unloads_an_idle_one(make_pool, model, cache):
    put_in_cache(cache, "acme/main", {"t-Q4_K_M.gguf": Path(model).read_text()})
    pool = make_pool(model="acme/main", alias=(f"own={model}",))
    await pool.load("own")
    with pytest.raises(InvalidRequest, match="not in the hub's cache"):
        await pool.delete("own")
    async with pool.generate(None, ENDLESS):
        with pytest.raises(ModelInUse, match="answering requests"):
            await pool.delete("acme/main")
    with pytest.raises(ModelInUse):
        await make_pool().delete("acme/main")
    await pool.delete("acme/main")
    assert [running.name for running in pool.running()] == [model]
    assert not list(cache.rglob("*.gguf"))
    assert (pool.health().status, "was deleted" in pool.health().detail) == ("error", True)


async def test_neither_a_mixed_batch_nor_a_failed_step_kills_the_engine(make_pool):
    pool = make_pool(prefill_step_size=32)
    prompt = Completion(script(step_seconds=0.01) + "pebble " * 86)
    long = Request(prompt, Sampling(temperature=0), max_tokens=8, cache=False)
    short = Request(Completion("Hi"), Sampling(temperature=0, frequency_penalty=0.5), max_tokens=24)
    alone = [await text_of(pool, request) for request in (long, short)]
    async with pool.generate(None, long) as generation:
        assert isinstance(await anext(generation), Progress)
        joined = await text_of(pool, short)
        text = "".join([event.text async for event in generation if isinstance(event, Text)])
    assert [text, joined] == alone
    with pytest.raises(EngineError, match="script says to fail"):
        await text_of(pool, scripted(fail_after=1))
    assert await text_of(pool, short) == joined
    assert pool.health().status == "ok"


async def test_a_failed_load_fails_only_its_requests_and_is_tried_again(make_pool, tmp_path):
    other = scripted_model(tmp_path / "other.gguf", load_error="The file is cut off.")
    pool = make_pool(model=None, alias=(f"other={other}",))
    await pool.load_default()
    with pytest.raises(LoadError, match="cut off"):
        await text_of(pool, model="other")
    assert pool.health() == Health("ok", detail="The file is cut off.")
    scripted_model(other)
    assert await text_of(pool, model="other") == "Hello"
    assert pool.health() == Health("ok")


async def test_draft_models_are_named_like_models(make_pool, model, tmp_path):
    foreign = scripted_model(tmp_path / "foreign.gguf", markers=["<odd>"])
    pool = make_pool(alias=(f"twin={model}", f"foreign={foreign}"))
    hello = scripted(say="Hello")
    for name in ("twin", "default_model"):
        assert await text_of(pool, replace(hello, draft_model=name)) == "Hello"
    with pytest.raises(InvalidRequest, match="vocabulary differs"):
        await text_of(pool, replace(hello, draft_model="foreign"))
    with pytest.raises(ModelNotFound) as failure:
        await text_of(pool, replace(hello, draft_model=str(tmp_path / "unlisted.gguf")))
    assert failure.value.param == "draft_model"


async def test_requests_wait_for_the_download_and_closing_ends_both(make_pool, hub):
    hub.publish("acme/slow", ["t.gguf"])
    hub.stalls.add("t.gguf")
    pool = make_pool(model="acme/slow", decode_concurrency=1, max_queue=0)
    waiting = [asyncio.create_task(call) for call in (pool.load_default(), text_of(pool))]
    await until(hub.stalled.is_set)
    assert pool.health() == Health("loading", "acme/slow", detail="Downloading acme/slow.")
    assert [(entry.name, entry.loaded) for entry in await pool.models()] == [("acme/slow", False)]
    with pytest.raises(Overloaded):
        await text_of(pool)
    await pool.close()
    for call in waiting:
        with pytest.raises(EngineError, match="shutting down"):
            await call


async def test_a_start_up_mistake_shows_in_health(make_pool):
    pool = make_pool(model="./absent.gguf")
    with pytest.raises(LoadError, match="no file or folder") as failure:
        await pool.load_default()
    assert pool.health() == Health("error", "./absent.gguf", detail=failure.value.message)


@pytest.mark.parametrize("load_seconds", [0, 600])
async def test_closing_fails_what_runs_or_waits(make_pool, model, load_seconds):
    scripted_model(Path(model), load_seconds=load_seconds)
    pool = make_pool()
    request = asyncio.create_task(text_of(pool, ENDLESS))
    await until(lambda: workers() and (load_seconds or pool.stats()[model].generated_tokens))
    await pool.close()
    assert not workers()
    for call in (request, text_of(pool)):
        with pytest.raises(EngineError, match="shutting down"):
            await call


async def test_the_current_folder_is_not_importable(make_pool, tmp_path, monkeypatch):
    (tmp_path / "ingle.py").write_text("open('imported', 'w')")
    (tmp_path / "text.gguf").write_text("This is no model at all.")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LoadError, match="not a GGUF file"):
        await make_pool(WORKER_COMMAND, model="text.gguf").load_default()
    assert not (tmp_path / "imported").exists()


PARENT = """
import asyncio, sys
from ingle.pool.pool import Pool
from ingle.settings import Settings
from tests.support.pool import scripted
from tests.support.worker.scripted_worker import COMMAND

async def main():
    pool = Pool(Settings(model=sys.argv[1]), COMMAND)
    async with pool.generate(None, scripted(step_seconds=600)):
        print("busy", flush=True)
        await asyncio.sleep(600)

asyncio.run(main())
"""


async def test_a_busy_worker_dies_with_its_parent(model):
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", PARENT, model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root) as parent:
        try:
            assert parent.stdout.readline() == b"busy\n"
            (worker,) = psutil.Process(parent.pid).children()
            assert is_worker(worker)
        finally:
            parent.kill()
    await until(lambda: not is_worker(worker))


async def test_deleting_a_model_that_failed_to_load_clears_its_trouble(make_pool, cache, tmp_path):
    bad = scripted_model(tmp_path / "bad.gguf", load_error="The file is cut off.")
    put_in_cache(cache, "acme/bad", {"t-Q4_K_M.gguf": bad.read_text()})
    pool = make_pool(model=None)
    with pytest.raises(LoadError):
        await pool.load("acme/bad")
    await until(lambda: not workers())
    await pool.delete("acme/bad")
    assert pool.health() == Health("ok")


async def test_each_load_takes_the_files_as_they_are_then(make_pool, model, tmp_path, monkeypatch):
    loads = []

    def recorded(load, owner):
        loads.append((load.options.system_prompt, load.model.projector is not None))
        return WorkerProcess(load, owner)

    monkeypatch.setattr("ingle.pool.supervisor.WorkerProcess", recorded)
    pool, weights = make_pool(model=None), Path(model).read_text()
    for layers in ({"system": "Be brief."}, {"system": "Rhyme.", "projector": "eyes"}):
        put_in_ollama(tmp_path / "ollama", "tiny/latest", model=weights, **layers)
        await pool.load("tiny")
        await pool.unload("tiny")
    assert loads == [("Be brief.", False), ("Rhyme.", True)]


async def test_a_load_reads_the_options_once_and_beside_the_loop(make_pool, monkeypatch):
    readers, read = [], Library.options

    def recorded(library, source):
        readers.append(threading.current_thread())
        return read(library, source)

    monkeypatch.setattr(Library, "options", recorded)
    assert await text_of(make_pool()) == "Hello"
    assert len(readers) == 1
    assert readers[0] is not threading.current_thread()


async def test_requests_get_the_adapter_of_the_modelfile_as_it_was_loaded(
    make_pool, model, tmp_path, monkeypatch
):
    sent, send, send_request = [], WorkerProcess._send, Sender.send

    def without_adapters(command):
        """The scripted backend has none."""
        if isinstance(command, wire.Load):
            sent.append([adapter.path for adapter in command.adapters])
            command = replace(command, adapters=())
        elif isinstance(command, wire.Run):
            sent.append([command.adapter.path] if command.adapter else [])
            command = replace(command, adapter=None)
        return command

    monkeypatch.setattr(WorkerProcess, "_send", lambda to, what: send(to, without_adapters(what)))
    monkeypatch.setattr(
        Sender, "send", lambda to, number, what: send_request(to, number, without_adapters(what))
    )
    pool, weights = make_pool(model=None), Path(model).read_text()
    put_in_ollama(tmp_path / "ollama", "tiny/latest", model=weights)
    with pytest.raises(InvalidRequest, match="no adapter 'absent'"):
        await text_of(pool, replace(ENDLESS, adapter="absent"), "tiny")
    assert not workers()
    for layers in ({"adapter": "old"}, {"adapter": "new"}, {}):
        blobs = put_in_ollama(tmp_path / "ollama", "tiny/latest", model=weights, **layers)
        assert await text_of(pool, model="tiny") == "Hello"
        assert sent[-2:] == [[blobs["adapter"]] if layers else []] * 2
        await pool.unload("tiny")
