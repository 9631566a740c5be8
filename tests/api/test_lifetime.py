"""No process outlives its model, however the program ends."""

import asyncio
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

import ingle
from tests.support.pool import workers
from tests.support.server.process import environment, wait_until
from tests.support.worker.scripted_worker import script, scripted_model

pytestmark = pytest.mark.usefixtures("scripted_workers")

OPENING = """
import sys, ingle
from ingle.pool import pool
from tests.support.worker.scripted_worker import COMMAND, script
pool.WORKER_COMMAND = COMMAND
"""


@pytest.fixture
def file(tmp_path):
    return scripted_model(tmp_path / "model.gguf")


@contextmanager
def program(file, code):
    with subprocess.Popen(
        [sys.executable, "-c", OPENING + code, file],
        env=environment(file.parent),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_closing_ends_the_worker_and_what_runs(file):
    async def cell():
        return ingle.load(file)

    with ThreadPoolExecutor() as threads:
        with asyncio.run(cell()) as model:
            stream = model.stream(script(step_seconds=0.05))
            next(stream)
            waiting = threads.submit(stream.reply)
            assert len(workers()) == 1
        assert not workers()
        for call in (waiting.result, lambda: model.chat("a")):
            with pytest.raises(ingle.IngleError, match="is closed"):
                call()
    model.close()


def test_a_model_lives_as_long_as_anything_uses_it(file):
    texts = ingle.load(file).map("", [script(say="kept")])
    assert list(texts) == ["kept"]
    del texts
    wait_until(lambda: not workers())


def test_a_document_that_kills_the_worker_fails_alone(file):
    documents = [script(say=str(n) * 9) for n in range(6)]
    documents[2] = script(crash_after=2)
    with ingle.load(file) as model:
        results = list(model.map("", documents, errors="return"))
    assert results.pop(2).code == "engine_error"
    assert results == [str(n) * 9 for n in (0, 1, 3, 4, 5)]


def test_a_model_that_cannot_come_back_ends_the_map(file):
    with ingle.load(file) as model:
        texts = model.map("", [script(crash_after=2)], errors="return")
        scripted_model(file, load_error="The file has rotted.")
        with pytest.raises(ingle.IngleError, match=r"no longer answers.*rotted"):
            next(texts)
    assert not workers()


INTERRUPTED = """
def documents():
    yield script(say="a" * 20, step_seconds=0.1)
    yield script(say="b")
    print("running", flush=True)

model = ingle.load(sys.argv[1])
texts = model.map("", documents())
try:
    next(texts)
    sys.stdin.read()
except KeyboardInterrupt:
    print(*texts, flush=True)
sys.stdin.read()
"""


def test_a_map_goes_on_after_ctrl_c_and_a_program_need_not_close_its_model(file):
    with program(file, INTERRUPTED) as process:
        assert process.stdout.readline() == "running\n"
        [worker] = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline().split() in (["a" * 20, "b"], ["b"])
        assert process.communicate() == ("", "")
        assert process.returncode == 0
        assert is_gone(worker)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_program_that_is_ended_during_a_load(tmp_path, number):
    file = scripted_model(tmp_path / "model.gguf", load_seconds=200)
    with program(file, "ingle.load(sys.argv[1])") as process:
        [worker] = wait_until(psutil.Process(process.pid).children)
        process.send_signal(number)
        assert process.wait() == -number
        wait_until(lambda: is_gone(worker))
