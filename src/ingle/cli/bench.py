"""`ingle bench`."""

import json
import random
import shlex
import signal
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from ingle.bench.targets import REFERENCE_MODEL
from ingle.cli.terminal import tell
from ingle.errors import SettingsError
from ingle.logs import start_logging

_WORKLOADS = (
    "restart, decode, cold, long, deep, fanout, agents, schema, edit, stall, streams, extract. "
    "Default: all of these. Also sampling, and for a vision model image and followup. "
    "For an embedder, only embed."
)
_PEERS = (
    "llama-server, one of its drafting modes such as ngram-mod, backend-sampling, ollama, mlx-lm, "
    "no-drafts, ggml-kernels, NAME=COMMAND for any program with llama-server's flags, or none. "
    "May be repeated. "
    "Default: llama-server, its best drafting mode, and ollama if it is installed."
)
_SHAPES = (
    "Use random weights in a real model's shape: llama-3.2-1b, llama-3.1-8b, qwen3.5-4b or "
    "qwen3-30b-a3b. NAME:4 keeps four layers. vocabulary-only is for the workload sampling."
)


def bench(
    workloads: Annotated[list[str] | None, Argument(metavar="WORKLOAD", help=_WORKLOADS)] = None,
    model: Annotated[
        str | None,
        Option(help=f"Default: {REFERENCE_MODEL}, or with --url the first that it lists."),
    ] = None,
    quantize: Annotated[str, Option(help="How to store converted weights.")] = "8bit",
    shape: Annotated[str | None, Option(help=_SHAPES)] = None,
    threads: Annotated[int | None, Option(min=1, help="Default: the usable cores.")] = None,
    context: Annotated[int, Option(min=4096, help="Tokens of context.")] = 8192,
    peer: Annotated[list[str] | None, Option(help=_PEERS)] = None,
    serve_args: Annotated[str, Option(help="Further flags for Ingle, as one string.")] = "",
    url: Annotated[str | None, Option(help="Measure this server instead of starting any.")] = None,
    api_key: Annotated[str | None, Option(help="The key for --url.")] = None,
    rounds: Annotated[int, Option(min=1, help="Each figure is the median of so many.")] = 3,
    scale: Annotated[
        float, Option(min=0.01, max=1, help="Shorten the long prompts to this share.")
    ] = 1,
    seed: Annotated[int | None, Option(help="Decides the prompts. Default: a new one.")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, with every sample, the hardware and versions.")
    ] = False,
) -> None:
    """Measure Ingle beside llama-server and Ollama, or any server with OpenAI's API."""
    from rich.console import Console

    from ingle.bench.run import BenchPlan, Contest, compare, measure
    from ingle.machine import usable_cores

    start_logging("info")
    # An exception stops the servers on its way out, which the default action would not.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    seed = random.randrange(10**6) if seed is None else seed
    plan = BenchPlan(workloads or (), rounds, seed, tell, scale)
    if url:
        if peer or shape or serve_args or threads or (quantize, context) != ("8bit", 8192):
            raise SettingsError(
                "--url starts no server, so leave out --peer, --shape, --serve-args, --threads, "
                "--quantize and --context."
            )
        report = measure(plan, url, model, api_key)
    else:
        peers = None if peer is None else [name for name in peer if name != "none"]
        threads = threads or usable_cores()
        arguments = _split(serve_args)
        model = model or REFERENCE_MODEL
        contest = Contest(model, quantize, threads, context, peers, arguments, shape)
        report = compare(plan, contest)
    if as_json:
        print(json.dumps(report.as_json(), indent=2))
    else:
        typer.echo(", ".join(f"{name} {value}" for name, value in report.setup.items() if value))
        Console(width=None if sys.stdout.isatty() else 200).print(report.as_table())


def _split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError as error:
        raise SettingsError(f"--serve-args cannot be read: {error}.") from None
