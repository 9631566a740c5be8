"""What a draft model gains or loses: `python -m scripts.time_drafts MODEL.gguf DRAFT.gguf`.

A machine's drift hides a few percent between two runs. So each reply is compared with itself: the
time that it would have taken at the mean of those steps in which nothing was drafted, over the time
that it took.
The prompts are in ChatML.
"""

import statistics
import sys
import time
from pathlib import Path
from unittest.mock import Mock

from ingle.backends.ggml.opening import open_model
from ingle.chat.tokenizer import Tokenizer
from ingle.engine.speculative.draft_model import SLOTS, DraftModel
from ingle.settings import ModelOptions
from ingle.types import ModelSource
from tests.support.backends.memory_budget import Unbounded
from tests.support.engine.driver import Engine, sequence

TOKENS = 96
QUESTIONS = (
    "Tell a long story about a lighthouse.",
    "Write a Python function that merges two sorted lists, with comments.",
    "Explain how tides work.",
    "List the planets, with a fact about each.",
    "Write a letter that declines an invitation.",
)


def main(model: str, draft: str) -> None:
    options = ModelOptions(context=2048, decode_concurrency=SLOTS)
    large, small = (
        open_model(ModelSource(path, Path(path)), options, Unbounded()) for path in (model, draft)
    )
    engine, size = Engine(large.runner), large.vocabulary.size
    engine.scheduler.warm_up()
    engine.scheduler.drafting.models[draft] = DraftModel(small.runner, size, size)
    forward = small.runner.forward = Mock(wraps=small.runner.forward)
    for question in QUESTIONS:
        text = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        prompt = Tokenizer(large.vocabulary, []).encode(text)
        reply = sequence(prompt, 1 + TOKENS, draft_tokens=8, draft_model=draft)
        engine.add(reply)
        while not reply.decoding:
            engine.step()
        plain, drafting = [], []
        while not reply.ended:
            before, started = (forward.call_count, reply.drafted), time.perf_counter()
            engine.step()
            steps = plain if before == (forward.call_count, reply.drafted) else drafting
            steps.append(time.perf_counter() - started)
        engine.run()
        ratio = TOKENS * statistics.mean(plain) / sum(plain + drafting)
        print(f"{ratio:.3f}  {reply.accepted} of {reply.drafted} guesses right  {question}")


if __name__ == "__main__":
    main(*sys.argv[1:])
