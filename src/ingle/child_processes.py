"""What a child process is given at its start, and what its end means."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress

# With the last, huggingface_hub logs in from a GitHub workflow.
_HUB_VARIABLES = ("HF_", "HUGGING_FACE_", "ACTIONS_ID_TOKEN_")
_SIGNAL_CAUSES = {
    "SIGKILL": "Most likely memory ran out: try a smaller model, --quantize or --context.",
    "SIGILL": "This CPU lacks an instruction that the engine uses: install Ingle's `native` extra.",
}


def child_environment() -> dict[str, str]:
    """A worker parses files and text from strangers, and needs no secret to do so."""
    shared = _without_secrets()
    # numpy's idle BLAS threads would take turns with the engine's. And each step reads all
    # weights and state, which is quicker on huge pages.
    # Each further arena would keep up to 64 MiB that some request once needed.
    defaults = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=2"}
    # malloc would keep a large image's smaller blocks after they are freed.
    return defaults | shared | {"OPENBLAS_NUM_THREADS": "1", "PILLOW_BLOCK_SIZE": "1024m"}


def download_environment() -> dict[str, str]:
    """The hub's own secrets are the only ones that a download needs."""
    own = {name: value for name, value in os.environ.items() if name.startswith(_HUB_VARIABLES)}
    return _without_secrets() | own | {"HF_HUB_DISABLE_TELEMETRY": "1"}


def _without_secrets() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().endswith(("_KEY", "_TOKEN", "_SECRET"))
    }


async def start_child(
    *command: str, env: Mapping[str, str], limit: int = 2**16
) -> asyncio.subprocess.Process:
    """With pipes to and from it. Ctrl-C reaches only this process, which ends it in good order."""
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, env=env, limit=limit, start_new_session=True
    )


async def kill_child(child: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()
    await child.communicate()


def describe_exit(status: int, otherwise: str = "The log may say why.") -> str:
    if status >= 0:
        return f"ended with status {status}. {otherwise}"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"was ended by {name}. {_SIGNAL_CAUSES.get(name, otherwise)}"
