"""The lender's end of the process that runs ggml's RPC server for one share."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import psutil

from ingle.child_processes import child_environment, describe_exit, kill_child, start_child
from ingle.cluster.split.protocol import CHUNK_BYTES
from ingle.errors import LoadError

_COMMAND = (sys.executable, "-P", "-m", "ingle.backends.ggml.rpc.server")
_SECONDS_TO_START = 120


@dataclass(frozen=True, slots=True)
class RpcProcess:
    child: asyncio.subprocess.Process
    kernels: str
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @property
    def resident_bytes(self) -> int:
        with suppress(psutil.Error):
            return int(psutil.Process(self.child.pid).memory_info().rss)
        return 0


@asynccontextmanager
async def rpc_process(threads: int, kernels: str, deterministic: bool) -> AsyncIterator[RpcProcess]:
    """Raises LoadError. On leaving, the process has ended and its memory is free."""
    # As on the leader: tiled products round differently for one token and for many.
    exactness = {"GGML_CPU_TILED_MM": "0"} if deterministic else {}
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(_SECONDS_TO_START):
                child = await start_child(
                    *_COMMAND, str(threads), kernels, env=child_environment() | exactness
                )
                stack.push_async_callback(kill_child, child)
                port, _, description = (await _line(child)).partition(" ")
                reader, writer = await asyncio.open_connection(
                    "127.0.0.1", int(port), limit=CHUNK_BYTES
                )
                stack.callback(writer.transport.abort)
                if int(await _line(child)) != writer.get_extra_info("sockname")[1]:
                    raise LoadError("Another program connected to its RPC process first.")
        except (OSError, ValueError) as error:
            raise LoadError(f"Its RPC process did not start: {error!r}.") from error
        try:
            yield RpcProcess(child, description, reader, writer)
        finally:
            await kill_child(child)  # before it can complain of the lost connection


async def how_it_ended(child: asyncio.subprocess.Process) -> str:
    return f"Its RPC process {describe_exit(await child.wait(), 'Its log may say why.')}"


async def _line(child: asyncio.subprocess.Process) -> str:
    assert child.stdout
    if line := await child.stdout.readline():
        return line.decode().strip()
    raise LoadError(await how_it_ended(child))
