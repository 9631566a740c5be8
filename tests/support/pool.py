"""Short ways to talk to a `Pool` of scripted workers."""

import asyncio

import psutil

from ingle.types import Completion, Encode, Encoded, Request, Text
from tests.support.worker.scripted_worker import script


def scripted(**orders):
    return Request(Completion(script(**orders) + "\n"))


async def text_of(pool, request=None, model=None):
    async with pool.generate(model, request or scripted(say="Hello")) as generation:
        return "".join([event.text async for event in generation if isinstance(event, Text)])


async def encoded(pool, request, model=None):
    return (await pool.answer(model, Encode(request), Encoded))[1]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def workers():
    return [child for child in psutil.Process().children() if is_worker(child)]


def is_worker(process):
    try:
        return "scripted_worker" in " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return False
