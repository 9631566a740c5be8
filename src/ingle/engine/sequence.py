"""One choice of a request inside the engine, and what the engine reports of it."""

from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ingle.engine.grammar.constraint import TokenConstraint
from ingle.engine.kv_cache.namespace import CacheNamespace
from ingle.engine.media import Media, Span, outside
from ingle.engine.runner import Adapter
from ingle.engine.sampling.logprobs import Score
from ingle.engine.sampling.sampler import Sampler
from ingle.engine.tokens import Tokens, common_prefix, pack
from ingle.errors import IngleError
from ingle.types import CacheReport


@dataclass(frozen=True, slots=True)
class SequenceSpec:
    prompt: Tokens
    max_tokens: int
    """The prompt and this many tokens must fit the runner's cells."""
    sampler: Sampler
    end_tokens: frozenset[int] = frozenset()
    constraint: TokenConstraint | None = None
    top_logprobs: int | None = None
    score_prompt: bool = False
    salt: str = ""
    """Only sequences with one salt learn anything from each other."""
    message_ends: frozenset[int] | None = None
    """Set if strangers may have that salt. See `CacheNamespace`."""
    tag: str = ""
    """By which what only this job left in the cache can be erased."""
    keep: bool = True
    boundaries: tuple[int, ...] = ()
    """Positions at which a later prompt is likely to leave this one."""
    in_tool_loop: bool = False
    """The prompt ends with no message of the user, so a later one may leave it further back."""
    background: bool = False
    """Nobody waits for it: it is a prompt that is expected, computed for the cache alone."""
    draft_tokens: int = 0
    draft_model: str | None = None
    spans: tuple[Span, ...] = ()
    """Where the prompt holds media. It ends with a token."""
    adapter: Adapter | None = None
    caller: Hashable = None
    """The jobs of one caller share its part of the slots. None is a caller with no other job."""

    @property
    def namespace(self) -> CacheNamespace:
        adapter = self.adapter.key if self.adapter else ""
        return CacheNamespace(self.salt, adapter, self.message_ends)


@dataclass(eq=False, slots=True)
class Sequence:
    """Has tokens that are known and tokens that are computed. Each step narrows the gap."""

    job: SequenceSpec
    tokens: Tokens = field(init=False)
    computed: int = 0
    slot: int = 0
    """Meaningful only while the sequence runs."""
    ended: bool = False
    decoding: bool = False
    """Has caught up since it got its slot, so that someone now waits for each step."""
    suspect: bool = False
    """Was in a step that failed, and takes its steps alone until it has caught up."""
    pauses: set[int] = field(default_factory=set)
    """Positions at which a step must end, for a fork or a checkpoint."""
    saved: int = 0
    """How far the cache has been offered its state."""
    awaited: tuple["Sequence", int] | None = None
    """The running sequence that is computing this one's prefix, and that prefix's length."""
    constraint_work: Future[Any] | None = None
    """It takes no step until this is done, and its constraint has been asked again."""
    arrival: int = 0
    prompt_scores: list[Score] = field(default_factory=list)
    """The choices of a request share this list, and the first to run fills it."""
    reuse: CacheReport | None = None
    drafted: int = 0
    accepted: int = 0
    forced: int = 0

    def __post_init__(self) -> None:
        self.tokens = pack(self.job.prompt)

    @property
    def caller(self) -> Hashable:
        return self if self.job.caller is None else self.job.caller

    @property
    def gap(self) -> int:
        return len(self.tokens) - self.computed

    @property
    def media(self) -> Media | None:
        """The media that it must compute next, if that is no token."""
        if self.job.spans and self.gap and self.tokens[self.computed] < 0:
            return next(span.media for span in self.job.spans if span.start == self.computed)
        return None

    @property
    def generated(self) -> int:
        return len(self.tokens) - len(self.job.prompt)

    @property
    def remaining(self) -> int:
        """How many more tokens it may generate."""
        return self.job.max_tokens - self.generated

    @property
    def scoring(self) -> bool:
        return self.job.score_prompt and len(self.prompt_scores) < len(self.job.prompt) - 1

    @property
    def reusable(self) -> Tokens:
        """The tokens whose logits it does not need, so that anyone's state will do for them."""
        return self.tokens[: len(self.prompt_scores) if self.scoring else -1]

    def shared_with(self, other: "Sequence", limit: int) -> int:
        """How many of its tokens, up to `limit`, it may take from another of its namespace."""
        matched, prompt = common_prefix(self.tokens, other.tokens), len(other.job.prompt)
        is_same, namespace = matched >= prompt == len(self.job.prompt), self.job.namespace
        length = max(namespace.last_cut(self.tokens, matched), prompt if is_same else 0)
        # As in the cache, a whole reply that was cut off counts if it comes back as a message.
        is_whole = other.ended and matched == len(other.tokens)
        if is_whole and matched in namespace.piece_ends(self.tokens, length):
            length = matched
        return outside(self.job.spans, min(length, limit))


@dataclass(frozen=True, slots=True)
class Computed:
    """The sequence got its slot, or more of its prompt is done."""

    done: int


@dataclass(frozen=True, slots=True)
class Generated:
    token: int
    score: Score | None = None


@dataclass(frozen=True, slots=True)
class Ended:
    reason: Literal["stop", "length"]


Outcome: TypeAlias = Computed | Generated | Ended | IngleError
