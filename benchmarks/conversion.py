"""Converts a model afresh, and prints the time, size, peak memory and perplexity.

    python -m benchmarks.conversion HuggingFaceTB/SmolLM2-135M-Instruct 4bit --tokens 4096

The text is Python's language reference, which comes with the interpreter.
"""

import argparse
import math
import os
import platform
import resource
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from huggingface_hub import snapshot_download

from ingle.backends.ggml.convert import converted
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.runner import ContextLayout, GgmlRunner
from ingle.backends.ggml.vocabulary import vocabulary_of
from ingle.chat.tokenizer import Tokenizer
from ingle.engine.runner import Chunk
from ingle.machine import usable_cores

WINDOW, STEP = 512, 128
FILES = ["model*.safetensors*", "*config.json", "tokenizer.json", "special_tokens_map.json"]


def perplexity(path: Path, count: int, threads: int) -> float:
    """Of the first `count` tokens after the very first. Each window starts with no context."""
    model = GgmlModel(path)
    layout = ContextLayout(
        WINDOW, 1, step_tokens=STEP, step_outputs=STEP, rollback=0, threads=threads
    )
    runner = GgmlRunner(model, layout)
    text = " ".join(" ".join(text for _, text in sorted(topics.items())).split())
    tokens = Tokenizer(vocabulary_of(model)).encode(text, limit=count)[: count + 1]
    losses: list[float] = []
    for start in range(0, len(tokens) - 1, STEP):
        if start % WINDOW == 0:
            runner.drop(0)
        following = tokens[start + 1 : start + 1 + STEP]
        step = Chunk(0, start % WINDOW, tokens[start : start + len(following)], len(following))
        (logits,) = runner.forward([step])
        for row, token in zip(logits, following, strict=True):
            losses.append(float(row.max() + np.log(np.exp(row - row.max()).sum()) - row[token]))
    return math.exp(sum(losses) / len(losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder or a hub repo")
    parser.add_argument("quantize")
    parser.add_argument("--tokens", type=int, default=4096)
    parser.add_argument("--threads", type=int, default=usable_cores())
    given = parser.parse_args()
    folder = Path(given.model)
    if not folder.is_dir():
        folder = Path(snapshot_download(given.model, allow_patterns=FILES))
    with tempfile.TemporaryDirectory() as home:
        os.environ["INGLE_HOME"] = home
        began = time.monotonic()
        path = converted(folder, given.quantize)
        seconds = time.monotonic() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
        print(f"{seconds:.0f} s, {path.stat().st_size / 1e6:,.0f} MB, peak {peak / 2**20:.0f} MiB")
        result = perplexity(path, given.tokens, given.threads)
        print(f"perplexity {result:.2f} on the text of Python {platform.python_version()}")


if __name__ == "__main__":
    main()
