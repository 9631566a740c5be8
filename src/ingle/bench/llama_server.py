"""llama-server, with those of its flags that the benchmark passes.

The server is the one that xllamacpp embeds, so its kernels are the same as Ingle's.
"""

import os
import sys
from itertools import pairwise

from ingle import builds
from ingle.backends.ggml.binding.shared_libraries import open_cuda_runtime


def _main(flags: list[str]) -> None:
    if (build := builds.chosen()) and build.root == builds.ADDED:
        sys.path.insert(0, str(build.root))
        open_cuda_runtime(build)
    import xllamacpp

    values = dict(pairwise(flags))
    params = xllamacpp.CommonParams()
    params.model.path = values["-m"]
    params.mmproj.path = values.get("--mmproj", "")
    params.embedding = "--embeddings" in flags
    params.port = int(values["--port"])
    params.cpuparams.n_threads = int(values["-t"])
    params.n_ctx = int(values["-c"])
    # The command's default is four slots with unified KV. The library's is one slot.
    params.n_parallel = int(values.get("-np", -1))
    params.kv_unified = True
    params.sampling.backend_sampling = "--backend-sampling" in flags
    kind = f"COMMON_SPECULATIVE_TYPE_{values.get('--spec-type', 'none').upper().replace('-', '_')}"
    params.speculative.types = [getattr(xllamacpp.common_speculative_type, kind)]
    _server = xllamacpp.Server(params)
    # The input closes if the benchmark is killed.
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _main(sys.argv[1:])
