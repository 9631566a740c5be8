"""Loads the small models that draft for this worker's model."""

import threading
from dataclasses import replace

from ingle.backends.contract import Backend, Opener, Room
from ingle.chat.vocabulary import Vocabulary
from ingle.engine.drafts.model import SLOTS, DraftModel
from ingle.errors import InvalidRequest, LoadError
from ingle.settings import ModelOptions
from ingle.types import ModelSource

_LONGEST_CONTEXT = 32768
_MOST_PADDING = 512


class DraftModels:
    def __init__(
        self,
        target: Backend,
        options: ModelOptions,
        opener: Opener,
        room: Room,
        loaded: dict[str, DraftModel],
    ) -> None:
        self._target = target
        self._opener = opener
        self._room = room
        self._loaded = loaded
        self._lock = threading.Lock()
        self._options = replace(
            options,
            context=min(target.runner.limits.cells, _LONGEST_CONTEXT),
            decode_concurrency=SLOTS,
            num_draft_tokens=0,
            deterministic=False,
        )

    def ensure(self, source: ModelSource) -> None:
        if source.name in self._loaded:
            return
        with self._lock:
            if source.name not in self._loaded:
                self._loaded[source.name] = self._load(source)

    def _load(self, source: ModelSource) -> DraftModel:
        if not self._target.runner.limits.rollback:
            raise _refusal(source, "this model cannot take back tokens as it is set up")
        try:
            draft = self._opener(source, self._options, self._room)
        except LoadError as error:
            raise _refusal(source, error.message.rstrip(".")) from error
        own, target = draft.vocabulary, self._target.vocabulary
        if difference := _difference(own, target):
            draft.close()
            raise _refusal(source, f"its vocabulary differs from the model's in {difference}")
        return DraftModel(draft.runner, own.size, target.size)


def _difference(own: Vocabulary, target: Vocabulary) -> str | None:
    if abs(own.size - target.size) > _MOST_PADDING:
        return f"size ({own.size} against {target.size})"
    for token in range(min(own.size, target.size)):
        if own.piece(token) != target.piece(token):
            return f"token {token}"
    return None


def _refusal(source: ModelSource, reason: str) -> InvalidRequest:
    return InvalidRequest(f"{source.name} cannot draft: {reason}.", param="draft_model")
