"""A llama.cpp context that pools each sequence into one row."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ingle.backends.ggml.binding.structs import Batch
from ingle.backends.ggml.embedding.token_types import TypedTokens
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.runner import KV_TYPES
from ingle.chat.passages import Passage
from ingle.errors import EngineError, LoadError

POOLINGS = MEAN, CLS, LAST, RANK = 1, 2, 3, 4  # enum llama_pooling_type

Integers = NDArray[np.int32]


@dataclass(frozen=True, slots=True)
class EmbedderLayout:
    """How a context is allocated."""

    pooling: int
    in_parts: bool
    """Whether only the last token is pooled and none looks ahead, so that a passage can be cut."""
    longest: int
    step_tokens: int
    step_passages: int
    threads: int
    kv_type: str

    @property
    def cells(self) -> int:
        return max(self.longest, self.step_tokens)

    @property
    def batch(self) -> int:
        return max(self.step_tokens if self.in_parts else self.cells, self.step_passages)


class GgmlEmbedder:
    def __init__(
        self, model: GgmlModel, layout: EmbedderLayout, typed: TypedTokens | None = None
    ) -> None:
        self._lib = lib = model.library
        self._layout, self._typed = layout, typed
        self.longest, self.step_tokens = layout.longest, layout.step_tokens
        self.step_passages = layout.step_passages
        self.ranks = layout.pooling == RANK
        self.width: int = 1 if self.ranks else lib.llama_model_n_embd_out(model.handle)
        self._gives_logit = self.ranks and _gives_logit(model)

        params = lib.llama_context_default_params()
        params.n_ctx, params.n_seq_max = max(layout.cells, layout.batch), layout.step_passages
        params.n_batch = params.n_ubatch = layout.batch
        params.n_outputs_max = layout.step_passages if layout.in_parts else layout.batch
        params.n_threads = params.n_threads_batch = layout.threads
        params.type_k = params.type_v = KV_TYPES[layout.kv_type]
        params.pooling_type, params.embeddings = layout.pooling, not layout.in_parts
        params.kv_unified = True
        self._context = model.new_context(params, layout.cells)
        self._memory = lib.llama_get_memory(self._context)
        if layout.in_parts and not self._memory:
            raise LoadError(f"{model.path} is an encoder that calls itself causal. Choose another.")
        self._slots = np.arange(layout.step_passages, dtype=np.int32)
        self._ones = np.ones(layout.batch, np.int32)

    def close(self) -> None:
        self._lib.llama_free(self._context)

    def forward(
        self, passages: Sequence[Passage], pause: Callable[[], None]
    ) -> NDArray[np.float32]:
        lengths = [len(passage.tokens) for passage in passages]
        tokens = np.concatenate([passage.tokens for passage in passages], dtype=np.int32)
        positions = np.concatenate([np.arange(length, dtype=np.int32) for length in lengths])
        slots = np.repeat(self._slots[: len(passages)], lengths)
        self._lib.llama_memory_clear(self._memory, False)
        if self._layout.in_parts:
            # Pooling makes llama.cpp compute logits for every token, so only the last get it.
            pooled = np.cumsum(lengths) - 1
            earlier = np.delete(np.arange(len(tokens)), pooled)
            for start in range(0, len(earlier), self.step_tokens):
                if start:
                    pause()
                part = earlier[start : start + self.step_tokens]
                self._decode(tokens[part], positions[part], slots[part], pool=False)
            self._decode(tokens[pooled], positions[pooled], slots[pooled], pool=True)
        else:
            inputs = self._typed.rows(tokens, passages) if self._typed else tokens
            self._decode(inputs, positions, slots, pool=True)
        rows = np.array([self._pooled(slot) for slot in range(len(passages))])
        if self._gives_logit:
            return np.asarray(np.exp(-np.logaddexp(0, -rows)), np.float32)
        return rows

    def _decode(
        self, inputs: Integers | NDArray[np.float32], at: Integers, slots: Integers, *, pool: bool
    ) -> None:
        """`inputs` are token ids, or the rows that stand for them."""
        addresses = self._slots.ctypes.data + slots.astype(np.uintp) * self._slots.itemsize
        wanted = np.full(len(inputs), pool, np.int8)
        batch = Batch(
            n_tokens=len(inputs),
            pos=at.ctypes.data,
            n_seq_id=self._ones.ctypes.data,
            seq_id=addresses.ctypes.data,
            logits=wanted.ctypes.data,
            **{"token" if inputs.ndim == 1 else "embd": inputs.ctypes.data},
        )
        self._lib.llama_set_embeddings(self._context, pool)
        if self._lib.llama_decode(self._context, batch):
            raise EngineError(f"llama.cpp could not compute a step: {self._lib.take_error()}")

    def _pooled(self, slot: int) -> NDArray[np.float32]:
        address = self._lib.llama_get_embeddings_seq(self._context, slot)
        if not address:
            raise EngineError(f"llama.cpp pooled nothing for a text: {self._lib.take_error()}")
        return np.frombuffer(ctypes.string_at(address, 4 * self.width), np.float32)


def _gives_logit(model: GgmlModel) -> bool:
    """Otherwise the first output is a probability: Qwen3's, that the answer is yes and not no."""
    normalises = model.metadata["general.architecture"] in ("qwen3", "qwen3vl")
    outputs = model.library.llama_model_n_cls_out(model.handle)
    if outputs != (2 if normalises else 1):
        raise LoadError(
            f"{model.path} sorts texts into {outputs} classes, and Ingle cannot tell relevance "
            "from those. Choose a reranker."
        )
    return not normalises
