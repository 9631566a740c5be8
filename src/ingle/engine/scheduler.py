"""The step loop: admit, plan, run, record."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Set
from concurrent import futures

from ingle.engine import decoding
from ingle.engine.batching import ScheduledSequence, Turns, plan
from ingle.engine.cost_model import CostModel
from ingle.engine.kv_cache.prefix_cache import Hit, PrefixCache
from ingle.engine.kv_slots import Allocation, KvSlots
from ingle.engine.runner import Chunk, Logits, PoolFull, Runner
from ingle.engine.sequence import Computed, Generated, Outcome, Sequence, SequenceSpec
from ingle.engine.speculative.policy import SpeculationPolicy
from ingle.engine.tokens import common_prefix, pack
from ingle.engine.waiting_queue import WaitingQueue, by_caller
from ingle.errors import EngineError, IngleError
from ingle.kv_cache_folder import EveryTag
from ingle.types import Stats

log = logging.getLogger(__name__)

_TIMED_SIZES = (1, 1, 1, 2, 1, 4, 1, 8, 1)
_ROOM_TO_PASS = 64  # tokens of a reply, whatever its max_tokens
_SHORT_REPLY = 256  # tokens that one which has passed another may write before it gives way
_WAIT_SECONDS = 0.02  # then the loop looks for new requests


class Scheduler:
    def __init__(
        self,
        runner: Runner,
        cache: PrefixCache,
        *,
        prompt_concurrency: int = 8,
        steady: bool = False,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._runner = runner
        self._cache = cache
        self._prompt_concurrency = prompt_concurrency
        self._clock = clock
        self._cost_model = CostModel(steady=steady)
        self._slots = KvSlots(runner, cache)
        self._turns = Turns()
        self.drafting = SpeculationPolicy(self._cost_model, runner.limits, clock)
        self._waiting = WaitingQueue()
        self._outcomes: list[tuple[Sequence, Outcome]] = []
        self._computed = self._reused = self._generated = self._precomputed = 0
        self._drafted = self._accepted = self._preemptions = 0

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._slots.running)

    def warm_up(self) -> None:
        """Time a few steps, so that the first drafts need not learn their cost by losing."""
        limits = self._runner.limits
        for size in _TIMED_SIZES:
            if size <= min(limits.rollback + 1, limits.step_tokens, limits.step_outputs):
                started = self._clock()
                self._runner.forward([Chunk(0, 0, [0] * size, size)])
                self._cost_model.record(size, 0, self._clock() - started)
                self._runner.drop(0)

    def find(self, job: SequenceSpec) -> Hit:
        return self._cache.find(job.namespace, job.prompt)

    def add(self, sequence: Sequence) -> None:
        self._waiting.add(sequence)

    def cancel(self, sequence: Sequence) -> None:
        """End a sequence before the next step. What it computed stays in the cache."""
        sequence.ended = True
        self._waiting.remove(sequence)

    def stop(self) -> None:
        """End all sequences, and give the cache their state now."""
        for sequence in (*self._waiting, *self._slots.running):
            self.cancel(sequence)
        self._settle()

    def erase(self, tags: Set[str], done: Callable[[], None]) -> None:
        """Forget what only the jobs with these tags used. They must have ended."""
        self._settle()
        self.drafting.erase(tags)
        self._cache.erase(tags, done)

    def clear(self) -> None:
        """Forget all jobs that have ended."""
        self._settle()
        self.drafting.erase(EveryTag())
        self._cache.clear_ram()

    def step(self) -> list[tuple[Sequence, Outcome]]:
        # The last step's state is saved only now, so that its tokens did not wait for that.
        self._settle()
        if self._waiting:
            self._admit()
        for sequence in list(self._slots.running):
            if sequence.constraint_work and sequence.constraint_work.done():
                self._collect(sequence, decoding.force(sequence))
        if not self._outcomes and (batch := self._plan()):
            self._run(batch)
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def stats(self) -> Stats:
        return Stats(
            running=sum(not sequence.job.background for sequence in self._slots.running),
            waiting=len(self._waiting),
            context_used=self._slots.cells.used,
            cache_bytes=self._cache.ram_bytes,
            prompt_tokens_computed=self._computed,
            prompt_tokens_reused=self._reused,
            generated_tokens=self._generated,
            drafted_tokens=self._drafted,
            accepted_draft_tokens=self._accepted,
            preemptions=self._preemptions,
            precomputed_tokens=self._precomputed,
        )

    def _settle(self) -> None:
        for sequence in list(self._slots.running):
            if sequence.ended:
                self._release(sequence)
            else:
                self._slots.save(sequence)

    def _admit(self) -> None:
        """What fits may pass one that has no room.

        Once only those that passed are in its way, another must be over sooner than they.
        """
        running, blocked, too_long = self._slots.running, False, math.inf
        spare = self._slots.spare_cells
        for sequence in self._waiting.in_turn(running):
            prefills = by_caller(each for each in running if not each.decoding and each.gap > 1)
            is_full = len(running) == self._runner.limits.slots
            if len(prefills) >= self._prompt_concurrency:
                return
            if is_full and not _richer(sequence, running):
                return
            if sequence.caller in prefills and prefills.total() >= self._prompt_concurrency:
                continue
            needed = len(sequence.tokens) + min(sequence.remaining, _ROOM_TO_PASS)
            if blocked and (needed > spare or sequence.remaining >= too_long):
                continue
            allocation = self._allocate(sequence)
            # One that is held back waits for an ending, which no newcomer delays.
            if allocation is Allocation.NO_ROOM and not blocked:
                too_long = max(map(_left_to_write, self._in_the_way(sequence)), default=math.inf)
            blocked |= allocation in (Allocation.NO_ROOM, Allocation.HELD_BACK)
            spare = self._slots.spare_cells

    def _allocate(self, sequence: Sequence) -> Allocation:
        is_new = sequence.reuse is None and not sequence.job.background
        while (allocation := self._slots.allocate(sequence)) in (
            Allocation.NO_SLOT,
            Allocation.NO_ROOM,
        ):
            others, needs_room = self._giving_way(sequence), allocation is Allocation.NO_ROOM
            if not others or (needs_room and not self._slots.fits_without(sequence, others)):
                break
            self._preempt(others[0], hold_back=needs_room)
        if allocation is Allocation.ALLOCATED:
            self._waiting.remove(sequence)
            self._reused += sequence.computed if is_new else 0
            self._report_progress(sequence)
            self._collect(sequence, decoding.force(sequence))
        return allocation

    def _giving_way(self, sequence: Sequence) -> list[Sequence]:
        """All that it may preempt, in the order in which they would go."""
        staying, leaving = list(self._slots.running), []
        while other := _richer(sequence, staying):
            staying.remove(other)
            leaving.append(other)
        overdue = (each for each in self._in_the_way(sequence) if each.generated >= _SHORT_REPLY)
        return leaving + [each for each in overdue if each in staying]

    def _in_the_way(self, sequence: Sequence) -> list[Sequence]:
        """Those that came later, the youngest first, if without them its call could begin."""
        running = self._slots.running
        later = [each for each in reversed(running) if each.arrival > sequence.arrival]
        if not later or sequence.caller in by_caller(running):
            return []
        return later if self._slots.fits_without(sequence, later) else []

    def _plan(self) -> list[ScheduledSequence]:
        running = self._slots.running
        while (spare_cells := self._slots.spare_cells) < 0:
            self._preempt(_first_to_go(running))
        if not (ready := self._ready()):
            return []
        group = [sequence for sequence in ready if sequence.suspect][:1]
        decodes = sum(sequence.decoding for sequence in running)
        batch = plan(
            group or self._turns.next_group(ready), self._runner.limits, self._cost_model, decodes
        )
        self.drafting.extend(batch, spare_cells)
        return batch

    def _ready(self) -> list[Sequence]:
        """The running sequences that wait for neither an encoder nor their constraint."""
        ready, awaited = [], []
        for sequence in list(self._slots.running):
            if sequence.constraint_work:
                awaited.append(sequence.constraint_work)
                continue
            try:
                encoding = media.encoding() if (media := sequence.media) else None
                if encoding and not encoding.done():
                    awaited.append(encoding)
                    continue
                if encoding:
                    encoding.result()
                ready.append(sequence)
            except Exception as error:
                self._fail(sequence, error)
        if not ready:
            futures.wait(awaited, _WAIT_SECONDS, futures.FIRST_COMPLETED)
        return ready

    def _run(self, batch: list[ScheduledSequence]) -> None:
        chunks = [scheduled.chunk() for scheduled in batch]
        started = self._clock()
        try:
            logits = self._runner.forward(chunks)
        except Exception as error:
            self._recover([scheduled.sequence for scheduled in batch], error)
            return
        seconds = self._clock() - started
        decode_tokens = prefill_tokens = 0
        for scheduled in batch:
            if scheduled.sequence.decoding:
                decode_tokens += scheduled.known + len(scheduled.draft)
            else:
                prefill_tokens += scheduled.known
        # The short steps of background work would make prompts look slower than they are.
        if not (chunks[0].media or batch[0].sequence.job.background):
            self._cost_model.record(decode_tokens, prefill_tokens, seconds)
        log.debug(
            "Step: %d streamed, %d prompt tokens, %.4f s", decode_tokens, prefill_tokens, seconds
        )
        for scheduled, rows in zip(batch, logits, strict=True):
            self._record(scheduled, rows)

    def _record(self, scheduled: ScheduledSequence, rows: Logits) -> None:
        sequence, draft = scheduled.sequence, scheduled.draft
        start, prompt_length = sequence.computed, len(sequence.job.prompt)
        if sequence.scoring:
            decoding.score_prompt(sequence, start, rows)
        sequence.computed += scheduled.known
        self._slots.cells.grow(sequence.slot, scheduled.known)
        if sequence.job.background:
            self._precomputed += scheduled.known
        elif start < prompt_length:
            self._computed += min(sequence.computed, prompt_length) - start
            self._report_progress(sequence)
        if sequence.gap:
            return

        sequence.decoding, sequence.suspect = True, False
        outcomes = decoding.sample(sequence, rows[-1 - len(draft) :], draft)
        if self._collect(sequence, outcomes) and draft:
            self._keep_accepted(sequence, draft)

    def _keep_accepted(self, sequence: Sequence, draft: tuple[int, ...]) -> None:
        # One with a busy constraint may have stopped at a right guess, and needs logits again.
        made = sequence.tokens[sequence.computed : -1 if sequence.constraint_work else None]
        accepted = kept = common_prefix(made, pack(draft))
        if accepted < len(draft) and not self._runner.limits.rolls_back_in_part:
            kept = -1  # the one known token before the draft goes too
        sequence.computed += kept
        self._slots.cells.grow(sequence.slot, kept)
        sequence.drafted += len(draft)
        sequence.accepted += accepted
        self._drafted += len(draft)
        self._accepted += accepted
        if accepted < len(draft) and not self._runner.trim(sequence.slot, sequence.computed):
            self._requeue(sequence, sound=False)

    def _report_progress(self, sequence: Sequence) -> None:
        done = min(sequence.computed, len(sequence.job.prompt))
        self._outcomes.append((sequence, Computed(done)))

    def _collect(self, sequence: Sequence, outcomes: Iterator[Outcome]) -> bool:
        """A failure in one sequence's sampling or constraint fails that sequence alone."""
        try:
            for outcome in outcomes:
                self._outcomes.append((sequence, outcome))
                self._generated += isinstance(outcome, Generated)
        except Exception as error:
            self._fail(sequence, error)
            return False
        return True

    def _recover(self, sequences: list[Sequence], error: Exception) -> None:
        running = self._slots.running
        if isinstance(error, PoolFull) and len(running) > 1:
            self._preempt(_first_to_go(running))
        elif len(sequences) == 1:
            self._fail(sequences[0], error)
        else:
            log.warning("A step failed (%s). Its sequences run again, one at a time.", error)
            for sequence in reversed(sequences):
                sequence.suspect = True
                self._requeue(sequence, sound=False)

    def _fail(self, sequence: Sequence, error: Exception) -> None:
        if not isinstance(error, IngleError):
            log.error("A sequence failed.", exc_info=error)
            error = EngineError(f"Generation failed: {type(error).__name__}: {error}")
        sequence.ended = True
        self._outcomes.append((sequence, error))
        self._release(sequence, sound=False)

    def _preempt(self, sequence: Sequence, *, hold_back: bool = True) -> None:
        self._preemptions += 1
        self._requeue(sequence, sound=True)
        if hold_back:
            self._slots.hold_back(sequence)

    def _requeue(self, sequence: Sequence, *, sound: bool) -> None:
        self._release(sequence, sound=sound)
        if not sequence.ended:
            self._waiting.put_back(sequence)

    def _release(self, sequence: Sequence, *, sound: bool = True) -> None:
        self.drafting.release(sequence)
        self._slots.release(sequence, sound=sound)


def _first_to_go(running: list[Sequence]) -> Sequence:
    """The youngest of the caller that runs the most."""
    held = by_caller(running)
    return max(reversed(running), key=lambda sequence: held[sequence.caller])


def _richer(sequence: Sequence, running: list[Sequence]) -> Sequence | None:
    """One whose caller could give it a slot, and still have no fewer."""
    held = by_caller(running)
    has_more = max(held.values(), default=0) > held[sequence.caller] + 1
    return _first_to_go(running) if has_more else None


def _left_to_write(passer: Sequence) -> int:
    return min(passer.remaining, _SHORT_REPLY - passer.generated)
