"""A whole run: start the servers, let them take turns, gather the figures."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ingle.bench import peers, servers
from ingle.bench.client import BenchClient, BenchError
from ingle.bench.embeddings import EMBED, count_words, embed, warm_up_embedder
from ingle.bench.extraction import EXTRACT, extract
from ingle.bench.figures import FigureRow, Metric
from ingle.bench.images import IMAGE_WORKLOADS
from ingle.bench.report import Report, installed_versions, number
from ingle.bench.sampling import SAMPLING, STREAMS, sampling
from ingle.bench.servers import BACKEND_SAMPLING, LLAMA_SERVER, MLX_LM, OLLAMA, Server, Setup
from ingle.bench.targets import FLOORS
from ingle.bench.workloads import (
    DEEP_PROMPT,
    LONG_PROMPT,
    WORKLOADS,
    Attempt,
    Encode,
    Figures,
    warm_up,
)
from ingle.bench.writer import Writer
from ingle.errors import SettingsError
from ingle.models.names import DEFAULT_NAME
from ingle.pool.preflight import library_without_pool
from ingle.settings import Settings
from ingle.types import ModelSource

_USUAL = {**WORKLOADS, EXTRACT: extract}
_KNOWN = {**_USUAL, SAMPLING: sampling, **IMAGE_WORKLOADS, EMBED: embed}
SETTLE_SECONDS = 1.0
"""Between turns, so that what one server does after a reply is not timed against the next."""


@dataclass(frozen=True, slots=True)
class BenchPlan:
    workloads: Sequence[str]
    """Empty for all."""
    rounds: int
    seed: int
    tell: Callable[[str], None]
    scale: float = 1
    """What the lengths of generated prompts are multiplied by."""


@dataclass(frozen=True, slots=True)
class Contest:
    """Ingle and its peers, on one model."""

    model: str
    quantize: str
    threads: int
    context: int
    peers: Sequence[str] | None = None
    """None for the usual ones."""
    serve_arguments: Sequence[str] = ()
    shape: str | None = None
    """Random weights in this shape replace the model's. Its tokenizer stays."""


@dataclass
class _Rounds:
    plan: BenchPlan
    count_tokens: Callable[[str], int]
    encode: Encode | None
    floors: Mapping[str, float] = field(default_factory=dict)
    samples: dict[Metric, dict[str, list[float]]] = field(default_factory=dict)

    def play(self, workloads: Sequence[str], players: Sequence[Server | BenchClient]) -> None:
        for player in players:
            (warm_up_embedder if EMBED in workloads else warm_up)(self._turn(player, "warm-up"))
        for workload in workloads:
            for index in range(self.plan.rounds):
                # Each round has another server go first.
                first = index % len(players)
                for player in (*players[first:], *players[:first]):
                    time.sleep(SETTLE_SECONDS)
                    figures = _KNOWN[workload](self._turn(player, f"{workload} {index}"))
                    self.record(player.name, figures)
                    shown = ", ".join(f"{number(v)} {m.unit}".strip() for m, v in figures.items())
                    self.plan.tell(f"{workload}, round {index + 1}, {player.name}: {shown}")

    def record(self, server: str, figures: Figures) -> None:
        for metric, value in figures.items():
            self.samples.setdefault(metric, {}).setdefault(server, []).append(value)

    def report(self, setup: Mapping[str, object], versions: Mapping[str, str]) -> Report:
        rows = [FigureRow(metric, samples) for metric, samples in self.samples.items()]
        planned = {"rounds": self.plan.rounds, "seed": self.plan.seed, "scale": self.plan.scale}
        return Report({**setup, **planned}, versions, list(map(self._with_target, rows)))

    def _with_target(self, row: FigureRow) -> FigureRow:
        """The workloads' own floors hold against llama-server, at full length."""
        if MLX_LM in row.samples:
            floor: float | None = 1 if row.metric.name in ("decode", "fanout") else None
            return replace(row, metric=replace(row.metric, floor=floor, allowance=None))
        floor = self.floors.get(row.metric.name, row.metric.floor) if self.plan.scale == 1 else None
        return replace(row, metric=replace(row.metric, floor=floor))

    def _turn(self, player: Server | BenchClient, occasion: str) -> Attempt:
        writer = Writer(f"{self.plan.seed} {occasion}", self.count_tokens, self.plan.scale)
        if isinstance(player, Server):
            return Attempt(player.client, writer, player, self.encode)
        return Attempt(player, writer, None, self.encode)


def compare(plan: BenchPlan, contest: Contest) -> Report:
    workloads = _workloads(plan.workloads or _for_shape(contest.shape))
    is_short = contest.context < DEEP_PROMPT * plan.scale + LONG_PROMPT
    if is_short and "long" in workloads and not plan.workloads:
        plan.tell("Leaving out `long` and `deep`, which need a larger --context.")
        workloads.remove("long")
    sees = not IMAGE_WORKLOADS.keys().isdisjoint(workloads)
    embeds = EMBED in workloads
    named = contest.peers
    if named is None and (sees or embeds or SAMPLING in workloads):
        named = [LLAMA_SERVER, BACKEND_SAMPLING] if SAMPLING in workloads else [LLAMA_SERVER]
    others = peers.chosen(named)
    if MLX_LM in others:
        contest = replace(contest, serve_arguments=("--backend=mlx", *contest.serve_arguments))
    file = _folder(contest) if MLX_LM in others else gguf_of(contest.model, contest.quantize)
    slots = STREAMS if SAMPLING in workloads else None
    setup = Setup(file, contest.threads, contest.context, embeds=embeds, slots=slots)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="ingle-bench-")))
        if contest.shape:
            setup = _with_shape(setup, contest.shape, scratch)
        if sees:
            setup = _with_projector(setup, contest, scratch)
        ingle = servers.Ingle(setup, scratch, contest.serve_arguments)
        players: list[Server] = [ingle]
        for name, command in others.items():
            players.append(peers.server_for(name, command, setup, scratch, contest.serve_arguments))
        versions = installed_versions()
        for player in players:
            plan.tell(f"Starting {player.name}")
            stack.callback(player.kill)
            player.start()
            if player.name == OLLAMA:
                versions[OLLAMA] = player.client.call("/api/version")["version"]
        count = count_words if embeds else exact_counter(ingle.encode)
        reference = contest.shape or (contest.model if contest.quantize == "8bit" else "")
        rounds = _Rounds(plan, count, ingle.encode, FLOORS.get(reference, {}))
        rounds.play(workloads, players)
        for player in players:
            rounds.record(player.name, _memory(player))
    described = {
        "model": contest.model,
        "shape": contest.shape,
        "file": setup.file.name,
        "threads": setup.threads,
        "context": setup.context,
        "serve_arguments": list(contest.serve_arguments),
    }
    return rounds.report(described, versions)


def measure(plan: BenchPlan, url: str, model: str | None, api_key: str | None) -> Report:
    """One server that is already running."""
    if "restart" in plan.workloads:
        raise SettingsError("`restart` kills its server, so it cannot run with --url.")
    workloads = [name for name in _workloads(plan.workloads) if name != "restart"]
    if not url.startswith(("http://", "https://")):
        raise SettingsError(f"--url must begin with http:// or https://, unlike {url!r}.")
    name, url = url.split("/")[2], url.rstrip("/").removesuffix("/v1")
    model = model or _first_model(BenchClient(name, url, api_key=api_key))
    client = BenchClient(name, url, model, api_key)
    try:
        count = count_words if EMBED in workloads else exact_counter(client.encode)
        rounds = _Rounds(plan, count, client.encode)
    except BenchError:
        rounds = _Rounds(plan, _estimating_counter(client, plan.seed), None)
    rounds.play(workloads, [client])
    return rounds.report({"url": url, "model": model}, installed_versions())


def _for_shape(shape: str | None) -> Sequence[str]:
    if shape and shape.partition(":")[0] == "vocabulary-only":
        return [SAMPLING]
    return ["decode", "cold", "long", "streams"] if shape else []


def _workloads(names: Sequence[str]) -> list[str]:
    names = ["long" if name == "deep" else name for name in names]
    if unknown := [name for name in names if name not in _KNOWN]:
        raise SettingsError(f"{unknown[0]!r} is not a workload. Choose from {', '.join(_KNOWN)}.")
    if EMBED in names and len(set(names)) > 1:
        raise SettingsError("`embed` needs an embedder, which runs no other workload.")
    return [name for name in _KNOWN if name in (names or _USUAL)]


def _fetched(model: str) -> ModelSource:
    async def fetch() -> ModelSource:
        library = library_without_pool(Settings(model=model))
        await library.download_required()
        return await library.resolve(DEFAULT_NAME, "model")

    return asyncio.run(fetch())


def _folder(contest: Contest) -> Path:
    if contest.quantize != "8bit":
        raise SettingsError("mlx-lm runs weights as they are stored. Name a quantised --model.")
    return _fetched(contest.model).path


def gguf_of(model: str, quantize: str) -> Path:
    path = _fetched(model).path
    if not path.is_dir():
        return path
    from ingle.backends.ggml.convert import converted

    return converted(path, quantize)


def _with_shape(setup: Setup, name: str, scratch: Path) -> Setup:
    from ingle.bench.shapes import shape_named, write_model

    if setup.file.is_dir():
        raise SettingsError("--shape makes a GGUF file, which mlx-lm cannot read.")
    write_model(shape_named(name), setup.file, scratch / "random.gguf")
    return replace(setup, file=scratch / "random.gguf", sampled=True)


def _with_projector(setup: Setup, contest: Contest, scratch: Path) -> Setup:
    from ingle.backends.ggml.convert import converted_projector

    source = _fetched(contest.model)
    if source.projector:
        return replace(setup, projector=source.projector)
    projector = source.path.is_dir() and converted_projector(source.path, contest.quantize)
    if not projector:
        raise SettingsError(f"{contest.model} takes no images. Name a vision model with --model.")
    # Ingle looks for a projector beside its model.
    (scratch / "model.gguf").symlink_to(setup.file)
    (scratch / "mmproj.gguf").symlink_to(projector)
    return replace(setup, file=scratch / "model.gguf", projector=projector)


def _first_model(client: BenchClient) -> str:
    match client.call("/v1/models"):
        case {"data": [{"id": str(model)}, *_]}:
            return model
    raise BenchError(f"{client.name} lists no model. Name one with --model.")


def exact_counter(encode: Encode) -> Callable[[str], int]:
    def length(text: str) -> int:
        return len(encode([{"role": "user", "content": text}]))

    overhead = length(".") - 1
    return cache(lambda text: length(text) - overhead)


def _estimating_counter(client: BenchClient, seed: int) -> Callable[[str], int]:
    """For a server that tells its token counts only by computing a prompt."""
    text = Writer(f"{seed} sample", len).prose(1500)
    short, long = (client.chat([{"role": "user", "content": t}], 1) for t in (".", text))
    tokens_per_character = (long.prompt_tokens - short.prompt_tokens) / len(text)
    return lambda text: round(len(text) * tokens_per_character)


def _memory(server: Server) -> Figures:
    memory = server.memory()
    figures = {Metric("memory", "MB", better=None, allowance=250): memory.resident / 1e6}
    if memory.peak:
        figures[Metric("memory: peak", "MB", better=None)] = memory.peak / 1e6
    return figures
