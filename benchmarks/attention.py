"""Flash attention and cache types, at several depths: `python -m benchmarks.attention GGUF`.

The settings take turns at each step, so that the machine's drift falls on all.
"""

import random
import statistics
import sys
import time
from pathlib import Path

from ingle.backends.ggml import kernels
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.runner import ContextLayout, GgmlRunner
from ingle.engine.runner import Chunk
from ingle.machine import usable_cores

DEPTHS, STEP, REPLY = (512, 2048), 512, 32
SETTINGS = {
    "the defaults": {},
    "--no-flash-attention": {"flash_attention": False},
    "--kv-type f32": {"kv_type": "f32"},
    "--kv-type q8_0": {"kv_type": "q8_0"},
}


def token_milliseconds(runner, start, count):
    chunk = Chunk(0, start, random.choices(range(100, 1000), k=count), 1)
    started = time.perf_counter()
    runner.forward([chunk])
    return 1000 * (time.perf_counter() - started) / count


def main(path):
    kernels.use("auto")
    model = GgmlModel(Path(path), copy=True)
    runners = [
        GgmlRunner(model, ContextLayout(8192, 1, STEP, 1, 0, usable_cores(), **setting))
        for setting in SETTINGS.values()
    ]
    for runner in runners:  # a first step also pays for touching weights and buffers
        token_milliseconds(runner, 0, STEP)
        runner.drop(0)
    print(f"Milliseconds a token, with {', '.join(SETTINGS)}")
    for start, depth in zip((0, *DEPTHS), DEPTHS, strict=False):
        steps = {
            "prompt": (range(start, depth, STEP), STEP),
            "reply": (range(depth, depth + REPLY), 1),
        }
        for kind, (places, count) in steps.items():
            times = [[token_milliseconds(each, at, count) for each in runners] for at in places]
            medians = (f"{statistics.median(each):.1f}" for each in zip(*times, strict=True))
            print(f"{kind} up to a depth of {places.stop}: {', '.join(medians)}")
        for runner in runners:
            runner.trim(0, depth)


if __name__ == "__main__":
    main(*sys.argv[1:])
