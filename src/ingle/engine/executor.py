"""The runner's boundary: chunks go in, and tokens come out. Logits do not pass beyond it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ingle.engine.runner import Chunk, Logits, Runner
from ingle.engine.sampling.compiled import draw_tokens
from ingle.engine.sampling.logprobs import Score, log_softmax, score
from ingle.engine.sampling.masks import Mask
from ingle.engine.sampling.reference import Draw
from ingle.engine.sampling.sampler import Sampler
from ingle.engine.sequence import Generated
from ingle.engine.tokens import Tokens
from ingle.errors import EngineError


class Pick(NamedTuple):
    """Asks for the token that follows `tokens`."""

    slot: int
    row: int
    """Among the outputs of the slot's chunk."""
    sampler: Sampler
    tokens: Tokens
    mask: Mask | None
    top_logprobs: int | None


class Executor:
    def __init__(self, runner: Runner, threads: int, clock: Callable[[], float]) -> None:
        """`threads` may sample at once."""
        self._runner = runner
        self._threads = threads
        self._clock = clock
        self._helper = ThreadPoolExecutor(1, "overlap")
        self._rows: dict[int, Logits] = {}
        self._held: dict[int, Logits] = {}
        self._idle_since: float | None = None
        self.steps = 0
        self.idle_seconds = 0.0
        """Between steps, while sequences waited and it neither computed nor sampled."""

    def submit(
        self, chunks: Sequence[Chunk], meanwhile: Sequence[Callable[[], None]]
    ) -> float | Exception:
        """Compute a step. Gives its seconds, or what the runner raised.

        `meanwhile` runs on another thread, and is over before this returns. So it may touch
        anything but the runner.
        """
        helping = [self._helper.submit(work) for work in meanwhile]
        started = self._clock()
        self.idle_seconds += started - (self._idle_since or started)
        self.steps += 1
        try:
            logits = self._runner.forward(chunks)
        except Exception as error:
            return error
        finally:
            self._idle_since = ended = self._clock()
            for work in helping:
                work.result()
        self._rows = {chunk.slot: rows for chunk, rows in zip(chunks, logits, strict=True)}
        for slot in self._held.keys() & self._rows.keys():
            del self._held[slot]
        return ended - started

    def collect(self, picks: Sequence[Pick]) -> list[Generated | Exception]:
        """Sample the last step's outputs, all in one call. A pick that fails does so alone."""
        started = self._clock()
        results: dict[int, Generated | Exception] = {}
        draws: dict[int, tuple[Draw, Logits | None]] = {}
        for index, pick in enumerate(picks):
            try:
                row = self._outputs(pick.slot)[pick.row]
                logprobs = None if pick.top_logprobs is None else log_softmax(row)
                draws[index] = pick.sampler.draw(row, pick.tokens, pick.mask), logprobs
            except Exception as error:
                results[index] = error
        drawn = draw_tokens([draw for draw, _ in draws.values()], self._threads)
        for (index, (_, logprobs)), token in zip(draws.items(), drawn, strict=True):
            results[index] = _generated(picks[index], token, logprobs)
        if self._idle_since:
            self._idle_since += self._clock() - started
        return [results[index] for index in range(len(picks))]

    def scores(self, slot: int, tokens: Tokens, first: int, alternatives: int) -> Iterator[Score]:
        """Of given tokens, under the slot's outputs from the row `first` on."""
        for row, token in zip(self._rows[slot][first:], tokens, strict=False):
            yield score(log_softmax(row), token, alternatives)

    def hold(self, slot: int, row: int) -> None:
        """Keep this row as the slot's only output, for a pick after other steps."""
        self._held[slot] = self._outputs(slot)[row][None].copy()

    def rest(self) -> None:
        """Nothing waits for a step, so the time until the next does not count as idle."""
        self._idle_since = None

    def _outputs(self, slot: int) -> Logits:
        return self._held[slot] if slot in self._held else self._rows[slot]


def _generated(pick: Pick, drawn: int, logprobs: Logits | None) -> Generated | Exception:
    try:
        token = pick.sampler.token_from(drawn, pick.mask)
    except EngineError as error:
        return error
    if logprobs is None:
        return Generated(token)
    return Generated(token, score(logprobs, token, pick.top_logprobs or 0))
