"""From the values of `--peer` to servers."""

import re
import shlex
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from ingle.bench import servers
from ingle.bench.servers import INGLE, LLAMA_SERVER, MLX_LM, OLLAMA, PEERS, VARIANTS, Server, Setup
from ingle.errors import SettingsError

BEST_NGRAM_MODE = "ngram-simple"
"""It had the most drafts accepted in `edit`, and wasted none in `decode`."""


def chosen(values: Sequence[str] | None) -> dict[str, list[str]]:
    """Each peer's name, with its command if the user gave one."""
    if values is None:
        values = [LLAMA_SERVER, BEST_NGRAM_MODE, *([OLLAMA] if shutil.which(OLLAMA) else [])]
    peers = dict(_program(value) if "=" in value else (_known(value), []) for value in values)
    if MLX_LM in peers and len(peers) > 1:
        raise SettingsError("mlx-lm reads other files than the other peers. Name it alone.")
    if MLX_LM in peers and not find_spec("mlx_lm"):
        raise SettingsError("mlx-lm comes with the `mlx` extra. Install it, or leave it out.")
    return peers


def server_for(
    name: str, command: Sequence[str], setup: Setup, scratch: Path, serve_arguments: Sequence[str]
) -> Server:
    if command:
        return servers.Program(name, setup, scratch, command)
    if name in VARIANTS:
        return servers.Ingle(setup, scratch, [*serve_arguments, VARIANTS[name]], name)
    kind = {OLLAMA: servers.Ollama, MLX_LM: servers.MlxLm}.get(name, servers.LlamaServer)
    return kind(name, setup, scratch)


def _known(name: str) -> str:
    if name not in PEERS:
        choices = f"{', '.join(PEERS)}, NAME=COMMAND or none"
        raise SettingsError(f"{name!r} is not a peer. Choose from {choices}.")
    if name == OLLAMA and not shutil.which(OLLAMA):
        raise SettingsError("There is no `ollama` on the PATH. Install it, or leave it out.")
    if name not in (OLLAMA, MLX_LM, *VARIANTS) and not find_spec("xllamacpp"):
        raise SettingsError("llama-server comes with xllamacpp. Install it, or use --url.")
    return name


def _program(value: str) -> tuple[str, list[str]]:
    name, _, text = value.partition("=")
    if name in (INGLE, OLLAMA, MLX_LM) or not re.fullmatch(r"\w[\w.-]*", name):
        raise SettingsError(f"{name!r} cannot name a program. Write --peer NAME=COMMAND.")
    try:
        command = shlex.split(text)
    except ValueError as error:
        raise SettingsError(f"The command of the peer {name} cannot be read: {error}.") from None
    if not command or not shutil.which(command[0]):
        raise SettingsError(f"The peer {name} needs a program, and {text!r} names none.")
    return name, command
