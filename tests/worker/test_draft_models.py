from contextlib import closing
from dataclasses import replace

import pytest

from ingle.backends.ggml.opening import open_model
from ingle.errors import InvalidRequest
from ingle.settings import ModelOptions
from ingle.types import Memory, ModelSource
from ingle.worker.draft_models import DraftModels
from tests.support.backends.memory_budget import Limited, Unbounded
from tests.support.backends.models import tiny_gguf


class Counting(Limited):
    held = 0

    def claim(self, least, wanted, gpu_free=None):
        granted = super().claim(least, wanted, gpu_free)
        self.held += granted.host
        return granted

    def release(self, memory):
        self.held -= memory.host


def test_a_draft_model_with_room_for_one_sequence_is_refused_and_holds_nothing(tmp_path):
    source = ModelSource("small", tiny_gguf(tmp_path, "lfm2"))
    options, budget = ModelOptions(threads=1, context=256), Counting(Memory(2**30))

    def cramped(source, options, budget):
        return open_model(source, replace(options, decode_concurrency=1), budget)

    refused = pytest.raises(InvalidRequest, match=r"small cannot draft: .* it needs two")
    with closing(open_model(source, options, Unbounded())) as target, refused:
        DraftModels(target, options, cramped, budget, {}).ensure(source)
    assert budget.held == 0
