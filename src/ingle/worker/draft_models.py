"""Loads the small models that draft for this worker's model, and closes those no longer used."""

import threading
from contextlib import ExitStack
from dataclasses import replace

from ingle.backends.contract import Backend, InsufficientMemory, Opener
from ingle.chat.vocabulary import Vocabulary
from ingle.engine.speculative.draft_model import SLOTS, DraftModel
from ingle.errors import InvalidRequest, LoadError
from ingle.settings import ModelOptions
from ingle.types import Memory, ModelSource
from ingle.worker.memory_budget import WorkerBudget

_LONGEST_CONTEXT = 32768
_MOST_PADDING = 512
_MOST_LOADED = 2


class _Tab:
    """A room that can give back all that was claimed through it."""

    def __init__(self, budget: WorkerBudget) -> None:
        self._budget = budget
        self._total = Memory()

    def claim(self, least: Memory, wanted: Memory, gpu_free: int | None = None) -> Memory:
        granted = self._budget.claim(least, wanted, gpu_free)
        self._total += granted
        return granted

    def release(self, memory: Memory) -> None:
        self._budget.release(memory)
        self._total -= memory

    def settle(self) -> None:
        self._budget.release(self._total)


class DraftModels:
    def __init__(
        self,
        target: Backend,
        options: ModelOptions,
        opener: Opener,
        budget: WorkerBudget,
        in_use: dict[str, DraftModel],
    ) -> None:
        self._target = target
        self._opener = opener
        self._budget = budget
        self._in_use = in_use
        self._loaded: dict[str, ExitStack] = {}
        """What closes each. The one that was named longest ago comes first."""
        self._lock = threading.Lock()
        self._loading = threading.Lock()
        self._options = replace(
            options,
            backend="auto",
            context=min(target.runner.limits.cells, _LONGEST_CONTEXT),
            decode_concurrency=SLOTS,
            num_draft_tokens=0,
            prefill_step_size=options.step_tokens,
            deterministic=False,
        )

    def ensure(self, source: ModelSource) -> None:
        if self._touch(source.name):
            return
        if not self._target.runner.limits.rollback:
            raise _refusal(source, "this model cannot take back tokens as it is set up")
        with self._loading:
            if self._touch(source.name):
                return
            try:
                model, closer = self._load_in_place_of_others(source)
            except LoadError as error:
                raise _refusal(source, error.message.rstrip(".")) from error
            with self._lock:
                self._in_use[source.name], self._loaded[source.name] = model, closer
            if len(self._loaded) > _MOST_LOADED:
                self._close_oldest()

    def _touch(self, name: str) -> bool:
        with self._lock:
            if name in self._loaded:
                self._loaded[name] = self._loaded.pop(name)
            return name in self._loaded

    def _close_oldest(self) -> None:
        with self._lock:
            name = next(iter(self._loaded))
            self._in_use.pop(name, None)
            closer = self._loaded.pop(name)
        closer.close()

    def _load_in_place_of_others(self, source: ModelSource) -> tuple[DraftModel, ExitStack]:
        while self._loaded:
            try:
                return self._load(source)
            except InsufficientMemory:
                self._close_oldest()
        return self._load(source)

    def _load(self, source: ModelSource) -> tuple[DraftModel, ExitStack]:
        tab, target = _Tab(self._budget), self._target.vocabulary
        with ExitStack() as undo:
            undo.callback(tab.settle)
            draft = self._opener(replace(source, text_only=True), self._options, tab)
            undo.callback(draft.close)
            if not isinstance(draft, Backend):
                raise LoadError("it does not write text token by token")
            if draft.runner.limits.slots < 2:
                raise LoadError("memory allows it only one sequence, and it needs two")
            if difference := _difference(draft.vocabulary, target):
                raise LoadError(f"its vocabulary differs from the model's in {difference}")
            model = DraftModel(draft.runner, draft.vocabulary.size, target.size)
            undo.callback(model.close)
            return model, undo.pop_all()


def _difference(own: Vocabulary, target: Vocabulary) -> str | None:
    if abs(own.size - target.size) > _MOST_PADDING:
        return f"size ({own.size} against {target.size})"
    for token in range(min(own.size, target.size)):
        if own.piece(token) != target.piece(token):
            return f"token {token}"
    return None


def _refusal(source: ModelSource, reason: str) -> InvalidRequest:
    return InvalidRequest(f"{source.name} cannot draft: {reason}.", param="draft_model")
