"""Where the benchmark's time goes: `python -m benchmarks.perf_profile agents fanout`.

Samples Ingle and llama-server with Linux's `perf` while they take turns at a workload. Prints the
seconds of a round that went to each kind of work, as a mean over the two threads and the rounds.
"""

import argparse
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from ingle.bench.run import SETTLE_SECONDS, exact_counter, gguf_of
from ingle.bench.servers import LLAMA_SERVER, Ingle, LlamaServer, Setup
from ingle.bench.workloads import WORKLOADS, Attempt, warm_up
from ingle.bench.writer import Writer

MODEL, THREADS, HERTZ = "HuggingFaceTB/SmolLM2-135M-Instruct", 2, 1000
KINDS = {
    "weights": "multiply|quantize|tinyBLAS|vec_dot_q8_0|mul_mat",
    "attention": "libingle|flash_attn|vec_dot_f16|expf|soft_max|fp16_to_fp32",
    "the rest of llama.cpp": "xllamacpp",
    "one thread waiting for the other": "libgomp",
    "Python": "python|multiarray",
    "the system and other libraries": "",
}


def profile(server, work, file):
    pids = ",".join(str(process.pid) for process in server.processes())
    recorder = subprocess.Popen(["perf", "record", "-q", f"-F{HERTZ}", f"-o{file}", f"-p{pids}"])
    try:
        time.sleep(SETTLE_SECONDS)
        work()
    finally:
        recorder.send_signal(signal.SIGINT)
        recorder.wait()
    script = ["perf", "script", f"-i{file}", "-Fip,sym,dso"]
    # Of a library's path, only its name says what it is.
    places = re.sub(r"\(/.*/", "(", subprocess.check_output(script, text=True)).splitlines()
    return Counter(next(k for k, sign in KINDS.items() if re.search(sign, at)) for at in places)


def main(workloads, rounds):
    setup = Setup(gguf_of(MODEL, "8bit"), THREADS, 8192)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        peer, ingle = LlamaServer(LLAMA_SERVER, setup, scratch), Ingle(setup, scratch, [])
        for server in (peer, ingle):
            stack.callback(server.kill)
            server.start()

        # The peer goes first, so that Ingle counts the prompts' tokens while it is not sampled.
        length = exact_counter(ingle.encode)

        def play(workload, server, seed):
            writer = Writer(seed, length)
            return lambda: workload(Attempt(server.client, writer, server))

        for server in (peer, ingle):
            play(warm_up, server, "warm-up")()
        for name in workloads:
            samples = {peer: Counter(), ingle: Counter()}
            for index in range(rounds):
                for server, counts in samples.items():
                    work = play(WORKLOADS[name], server, f"{name} {index}")
                    counts.update(profile(server, work, scratch / "perf.data"))
            print(f"{name + ', seconds':40}{ingle.name:>8}{peer.name:>14}")
            for kind in KINDS:
                ours, theirs = (samples[s][kind] / HERTZ / THREADS / rounds for s in (ingle, peer))
                print(f"{kind:40}{ours:8.3f}{theirs:14.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=5)
    main(**vars(parser.parse_args()))
