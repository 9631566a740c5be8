"""When a running sequence's KV cache is saved, and where checkpoints are taken."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from ingle.engine.kv_cache.checkpoints import NEAR, Checkpoint, Kind, Lineage
from ingle.engine.kv_cache.prefix_cache import Bookmark, PrefixCache
from ingle.engine.media import outside
from ingle.engine.runner import BLOCK_TOKENS, Limits
from ingle.engine.sequence import Sequence

_SHORT_REPLY = 32
_SAVING_WORTH = 64  # tokens; fewer wait for the next block or the end, so as not to slow the reply
_QUESTION_TOKENS = 256  # another question on a long text will differ in about so many, at the end
_LONG_TEXT = 4 * _QUESTION_TOKENS


@dataclass(frozen=True, slots=True)
class Save:
    """What the cache should get of a slot, as the slot is now."""

    length: int
    checkpoint: Checkpoint | None
    ends_prompt: bool
    """Whether it is the first to cover the whole prompt."""


class Saver:
    """Lives while a sequence has its slot. The checkpoints that it plans become pauses."""

    def __init__(
        self, sequence: Sequence, cache: PrefixCache, limits: Limits, lineage: Lineage, known: int
    ) -> None:
        self._sequence = sequence
        self._cache = cache
        self._limits = limits
        self._lineage = lineage
        self._bookmark: Bookmark | None = None
        job = sequence.job
        self._store = partial(cache.store, job.namespace, job.tag, lineage)
        self._keeps = job.keep and limits.reusable and cache.is_on
        self._checkpointed = self._keep_from = sequence.saved = sequence.computed
        # What a template prints after the last message may not be there in the next turn.
        last = len(job.prompt) - 1
        closing = [min(end, last) for end in job.boundaries[-1:] if last - end < NEAR]
        self._prompt_end = closing[0] if closing else job.namespace.last_cut(job.prompt, last)
        self._is_question = bool(closing) and not job.in_tool_loop
        if self._is_question and len(job.boundaries) > 1:
            self._keep_from = job.boundaries[-2]  # for an edit of the last message
        has_plan = self._keeps and limits.needs_checkpoints and not job.background
        self._plan = self._planned(known) if has_plan else {}
        sequence.pauses = {at for at in sequence.pauses if at > sequence.computed} | set(self._plan)

    def after_step(self) -> Save | None:
        """What steps have added, so that it is kept without waiting for the sequence to end."""
        sequence, limits = self._sequence, self._limits
        computed, prompt = sequence.computed, len(sequence.job.prompt)
        kind = self._due() if limits.needs_checkpoints else None
        sequence.pauses.discard(computed)
        if kind:
            return self._save(computed, Checkpoint(kind, kind is Kind.WAYPOINT, self._keep_from))
        # Neither a first token that is near nor a short reply waits for this.
        if limits.on_device or prompt - limits.step_tokens <= computed < prompt + _SHORT_REPLY:
            return None
        due = max(computed - computed % BLOCK_TOKENS, prompt if computed >= prompt else 0)
        due = sequence.job.namespace.last_cut(sequence.tokens, due)
        return self._save(due, None) if due >= sequence.saved + _SAVING_WORTH else None

    def at_end(self) -> Save | None:
        """Also where it was cancelled or preempted."""
        self._bookmark = None  # so that the whole prefix is checked
        sequence, length = self._sequence, self._sequence.computed
        if self._limits.needs_checkpoints:
            return self._save(length, self._last())
        if sequence.ended and length >= len(sequence.job.prompt):
            return self._save(length, None)
        return self._save(sequence.job.namespace.last_cut(sequence.tokens, length), None)

    def write(self, save: Save, slot: int) -> None:
        job, tokens = self._sequence.job, self._sequence.tokens
        if save.ends_prompt:
            self._store(job.prompt, len(job.prompt), slot)
        self._bookmark = self._store(tokens, save.length, slot, save.checkpoint, self._bookmark)

    def write_in_blocks(self, save: Save, slot: int) -> Iterator[None]:
        """As `write`, with a pause after each block. The slot must stay as it is."""
        prompt = self._sequence.job.prompt
        parts = [(prompt, len(prompt))] if save.ends_prompt else []
        for tokens, length in (*parts, (self._sequence.tokens, save.length)):
            bookmark = None
            # Counted, since a small cache may evict the blocks as fast as they come.
            for _ in range(0, length + BLOCK_TOKENS, BLOCK_TOKENS):
                bookmark = self._store(tokens, length, slot, after=bookmark, most_blocks=1)
                yield
                if not bookmark or bookmark.last.end >= length:
                    break
        self._store(self._sequence.tokens, save.length, slot, save.checkpoint)

    def _planned(self, known: int) -> dict[int, Kind]:
        job, start, end = self._sequence.job, self._sequence.computed, self._prompt_end
        wanted = {at: Kind.WAYPOINT for at in job.boundaries if at <= end - NEAR}
        forks = [*job.boundaries[:1], *([known] if self._lineage.forks else [])]
        wanted |= {at: Kind.FORK for at in forks if at < end}
        plan, previous = {}, start
        for position in sorted(wanted):
            if position >= previous + NEAR:
                plan[position], previous = wanted[position], position
        if end - previous >= _LONG_TEXT and not job.in_tool_loop:
            before_question = job.namespace.last_cut(job.prompt, end - _QUESTION_TOKENS)
            plan[outside(job.spans, before_question)] = Kind.WAYPOINT
        # The checkpoint before a chat's question is soon retired, so it cannot stand in.
        is_needed = self._is_question and self._lineage.returning and end > previous
        if is_needed or end >= previous + NEAR:
            plan[end] = Kind.PROMPT if job.in_tool_loop else Kind.QUESTION
        return plan

    def _due(self) -> Kind | None:
        sequence, checkpoints = self._sequence, self._cache.checkpoints
        computed = sequence.computed
        if computed in sequence.pauses:
            # One that is not planned is for a sequence that waits to fork.
            unplanned = Kind.FORK if computed < self._prompt_end else Kind.WAYPOINT
            return self._plan.get(computed, unplanned)
        if computed - self._checkpointed < checkpoints.spacing:
            return None
        if any(0 < pause - computed < checkpoints.weight for pause in sequence.pauses):
            return None
        namespace, tokens = sequence.job.namespace, sequence.tokens
        if namespace.is_cut(tokens, computed):
            return Kind.WAYPOINT
        # A long prompt's steps might never end at a cut. A reply's soon do.
        if (cut := namespace.next_cut(tokens, computed)) < self._prompt_end:
            self._plan.setdefault(cut, Kind.WAYPOINT)
            sequence.pauses.add(cut)
        return None

    def _last(self) -> Checkpoint:
        sequence, job = self._sequence, self._sequence.job
        if job.background:
            return Checkpoint(Kind.FORESEEN)
        if not sequence.ended or sequence.computed < len(job.prompt):
            return Checkpoint(Kind.PROMPT, False, self._keep_from)
        # One that was cancelled or cut at a stop string does not come back as it is.
        is_whole = sequence.tokens[-1] in job.end_tokens or not sequence.remaining
        return Checkpoint(Kind.REPLY, not is_whole, self._keep_from)

    def _save(self, length: int, checkpoint: Checkpoint | None) -> Save | None:
        sequence, job = self._sequence, self._sequence.job
        # Stored apart, so that the same prompt again is found to its end, whatever the reply is.
        ends_prompt = sequence.saved < len(job.prompt) <= length and not job.namespace.is_exact
        sequence.saved = length
        self._checkpointed = length if checkpoint else self._checkpointed
        return Save(length, checkpoint, ends_prompt) if self._keeps and length else None
