"""What crosses Ingle's layers: a `Request` goes in and `Event`s come out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ingle.errors import IngleError

Role: TypeAlias = Literal["system", "developer", "user", "assistant", "tool"]
Detail: TypeAlias = Literal["auto", "low", "high"]
FinishReason: TypeAlias = Literal["stop", "length", "tool_calls"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON text, as the client sent it back. It may be malformed."""


@dataclass(frozen=True, slots=True)
class Image:
    source: bytes | str
    """The file's bytes, not yet checked. Or a URL, which the server fetches before a worker."""
    param: str
    """The request field to name if it cannot be used."""
    detail: Detail = "auto"
    offset: int = 0
    """How many characters of its message's content come before it."""


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    content: str = ""
    name: str | None = None
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str | None = None
    parameters: Mapping[str, Any] | None = None
    strict: bool = False


@dataclass(frozen=True, slots=True)
class Chat:
    """A conversation, to be rendered with the model's template."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    tool_choice: Literal["auto", "none", "required"] = "auto"
    allowed_tools: tuple[str, ...] | None = None
    """Narrows which tools may be called. A named choice is `required` with one name here."""
    parallel_tool_calls: bool = True
    reasoning_effort: str | None = None
    thinking_budget: int | None = None
    template_arguments: Mapping[str, Any] = field(default_factory=dict)
    role_mapping: Mapping[str, str] | None = None
    trim: bool | None = None
    """Whether old turns may go when the context is too small. None leaves it to the settings."""
    prefill: bool = False
    """Whether the reply goes on with the last message, which is the assistant's."""


@dataclass(frozen=True, slots=True)
class Completion:
    """Raw text or token ids to continue. Control tokens in the text are parsed."""

    prompt: str | tuple[int, ...]
    suffix: str | None = None
    echo: bool = False


@dataclass(frozen=True, slots=True)
class Constraint:
    """The form that an answer must have."""

    kind: Literal["json_schema", "regex", "choice", "lark"]
    value: Mapping[str, Any] | str | tuple[str, ...]
    param: str
    """The request field to name if it cannot be enforced."""


@dataclass(frozen=True, slots=True)
class Sampling:
    """How to pick a token. None means: from the settings, then from the model's files."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    repetition_context_size: int = 20
    presence_penalty: float = 0.0
    presence_context_size: int = 0
    frequency_penalty: float = 0.0
    frequency_context_size: int = 0
    """For all three context sizes, 0 means no limit."""
    xtc_probability: float = 0.0
    xtc_threshold: float = 0.1
    logit_bias: Mapping[int, float] = field(default_factory=dict)
    seed: int | None = None


@dataclass(frozen=True, slots=True)
class Request:
    prompt: Chat | Completion
    sampling: Sampling = field(default_factory=Sampling)
    max_tokens: int | None = None
    choices: int = 1
    stop: tuple[str, ...] = ()
    top_logprobs: int | None = None
    """None asks for no logprobs, 0 for the chosen token's only."""
    constraint: Constraint | None = None
    cache: bool = True
    cache_salt: str = ""
    draft_model: str | None = None
    num_draft_tokens: int | None = None
    adapter: str | None = None
    keep_alive: float | None = None
    """Seconds for which the model then stays loaded. None leaves it to the settings."""


@dataclass(frozen=True, slots=True)
class Embed:
    texts: tuple[str, ...]
    param: str
    """The request field to name if a text cannot be used."""
    dimensions: int | None = None
    truncate: bool = False
    """Whether a text that is too long is cut, and not refused."""
    keep_alive: float | None = None


@dataclass(frozen=True, slots=True)
class Embedded:
    vectors: tuple[bytes, ...]
    """In the order of the texts, each of unit length, as little-endian float32."""
    tokens: int


@dataclass(frozen=True, slots=True)
class Rerank:
    query: str
    documents: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Ranked:
    scores: tuple[float, ...]
    """In the order of the documents."""
    tokens: int


@dataclass(frozen=True, slots=True)
class Paint:
    """Images to make. None leaves a value to the model."""

    prompt: str
    negative_prompt: str | None = None
    image: Image | None = None
    """To start from."""
    size: tuple[int, int] | None = None
    steps: int | None = None
    guidance: float | None = None
    strength: float | None = None
    seed: int | None = None
    """Of the first image. Each further one has the next."""
    count: int = 1
    truncate: bool = False
    """Whether a prompt that is too long is cut, and not refused."""
    format: Literal["png", "jpeg", "webp"] = "png"
    quality: int = 100


@dataclass(frozen=True, slots=True)
class Painting:
    file: bytes
    seed: int
    size: tuple[int, int]


@dataclass(frozen=True, slots=True)
class Painted:
    images: tuple[Painting, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TokenLogprob:
    id: int
    piece: bytes
    logprob: float | None
    """None for the first token of an echoed prompt, which nothing predicts."""
    top: tuple["TokenLogprob", ...] = ()


@dataclass(frozen=True, slots=True)
class CacheReport:
    """Where the prompt's tokens came from, if not from computing them."""

    running: int = 0
    ram: int = 0
    disk: int = 0
    known: int = 0
    """The position at which the prompt left all text seen before."""

    @property
    def reused(self) -> int:
        return self.running + self.ram + self.disk


@dataclass(frozen=True, slots=True)
class Timings:
    queue_seconds: float = 0.0
    prompt_seconds: float = 0.0
    reply_seconds: float = 0.0
    cache: CacheReport = CacheReport()
    drafted_tokens: int = 0
    accepted_draft_tokens: int = 0
    forced_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Accepted:
    """The request is valid and queued. Always the first event, unless `Failed` is."""

    prompt_tokens: int
    dropped_messages: int = 0
    sampling: Sampling = field(default_factory=Sampling)
    """The request's, with the defaults filled in."""


@dataclass(frozen=True, slots=True)
class Progress:
    """So much of the prompt is computed, or so many of the steps that make images."""

    done: int
    total: int


@dataclass(frozen=True, slots=True)
class Text:
    choice: int
    text: str
    logprobs: tuple[TokenLogprob, ...] = ()


@dataclass(frozen=True, slots=True)
class Reasoning:
    choice: int
    text: str


@dataclass(frozen=True, slots=True)
class ToolCallDelta:
    """A piece of a call. The first piece of each `index` has the id and the name."""

    choice: int
    index: int
    arguments: str
    id: str | None = None
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Finished:
    """The last event of a choice. A request ends when each of its choices has one."""

    choice: int
    reason: FinishReason
    completion_tokens: int
    reasoning_tokens: int = 0
    stop_string: str | None = None
    timings: Timings = Timings()


@dataclass(frozen=True, slots=True)
class Failed:
    """Ends the whole request."""

    error: IngleError


Event: TypeAlias = Accepted | Progress | Text | Reasoning | ToolCallDelta | Finished | Failed


@dataclass(frozen=True, slots=True)
class Encoded:
    """A conversation exactly as the model would be given it."""

    text: str
    tokens: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class ModelSource:
    """A model or an adapter on this machine: a file, or a folder of safetensors."""

    name: str
    path: Path
    projector: Path | None = None
    """The GGUF file that lets a GGUF model see."""


@dataclass(frozen=True, slots=True)
class Memory:
    """Bytes."""

    host: int = 0
    gpu: int = 0

    def __add__(self, other: "Memory") -> "Memory":
        return Memory(self.host + other.host, self.gpu + other.gpu)

    def __sub__(self, other: "Memory") -> "Memory":
        """What is left, which is never less than nothing."""
        return Memory(max(0, self.host - other.host), max(0, self.gpu - other.gpu))

    def covers(self, other: "Memory") -> bool:
        return self.host >= other.host and self.gpu >= other.gpu


@dataclass(frozen=True, slots=True)
class Offer:
    """What one node of a cluster has for a split model, in bytes of host memory."""

    node: str
    can_rpc: bool
    spare: int
    """If its idle models made way."""
    most: int
    """If all did."""
    overhead: int
    """What its own processes take, which is part of its share."""


@dataclass(frozen=True, slots=True)
class Share:
    """One node's part of a split model."""

    node: str
    start: int
    end: int
    """The layer after its last."""
    size: int


@dataclass(frozen=True, slots=True)
class Loan:
    """Memory and cores on another node."""

    granted: int
    endpoint: str
    """Where ggml's RPC reaches them: HOST:PORT on loopback."""
    kernels: str
    """Stands for the way in which that node rounds."""


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a model runs."""

    backend: str
    memory: Memory = Memory()
    """An estimate for the weights and a full context."""
    layers: int = 0
    gpu_layers: int = 0
    shares: tuple[Share, ...] = ()
    """Of a split model, in order. The first is its leader's, which also has the output."""


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """What is known of a model once it is loaded."""

    context_length: int
    fingerprint: str
    """Changes with anything that may change the model's output."""
    capabilities: tuple[str, ...]
    placement: Placement


@dataclass(frozen=True, slots=True)
class Stats:
    """A worker's gauges, and its counters since it started."""

    running: int = 0
    waiting: int = 0
    context_used: int = 0
    cache_bytes: int = 0
    prompt_tokens_computed: int = 0
    prompt_tokens_reused: int = 0
    generated_tokens: int = 0
    drafted_tokens: int = 0
    accepted_draft_tokens: int = 0
    preemptions: int = 0
