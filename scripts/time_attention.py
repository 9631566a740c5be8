"""Flash attention on and off, at several depths: `python scripts/time_attention.py MODEL.gguf`.

The two take turns at each step, so that the machine's drift falls on both.
"""

import random
import statistics
import sys
import time
from pathlib import Path

from ingle.backends.ggml.model import Model
from ingle.backends.ggml.runner import GgmlRunner, Layout
from ingle.engine.runner import Chunk
from ingle.machine import usable_cores

DEPTHS, STEP, REPLY = (512, 2048, 6144), 512, 32


def token_milliseconds(runner, start, count):
    chunk = Chunk(0, start, random.choices(range(100, 1000), k=count), 1)
    started = time.perf_counter()
    runner.forward([chunk])
    return 1000 * (time.perf_counter() - started) / count


def main(path):
    model = Model(Path(path), copy=True)
    runners = [
        GgmlRunner(model, Layout(8192, 1, STEP, 1, 0, usable_cores(), flash_attention=flash))
        for flash in (True, False)
    ]
    print("Milliseconds a token, with flash attention and without")
    for start, depth in zip((0, *DEPTHS), DEPTHS, strict=False):
        steps = {
            "prompt": (range(start, depth, STEP), STEP),
            "reply": (range(depth, depth + REPLY), 1),
        }
        for kind, (places, count) in steps.items():
            times = [[token_milliseconds(each, at, count) for each in runners] for at in places]
            on, off = map(statistics.median, zip(*times, strict=True))
            print(f"{kind} up to a depth of {places.stop}: {on:.1f}, {off:.1f}")
        for runner in runners:
            runner.trim(0, depth)


if __name__ == "__main__":
    main(*sys.argv[1:])
