"""llama-server, as `llama-server -m FILE --port PORT -t THREADS -c CONTEXT --spec-type TYPE` runs.

The server is the one that xllamacpp embeds, so its kernels are the same as Ingle's.
"""

import os
import sys

from ingle import builds
from ingle.backends.ggml.binding.shared_libraries import open_cuda_runtime


def _main(
    file: str, port: str, threads: str, context: str, drafting: str, projector: str, *flags: str
) -> None:
    if (build := builds.chosen()) and build.root == builds.ADDED:
        sys.path.insert(0, str(build.root))
        open_cuda_runtime(build)
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = file
    params.mmproj.path = projector
    params.embedding = "--embeddings" in flags
    params.port = int(port)
    params.cpuparams.n_threads = int(threads)
    params.n_ctx = int(context)
    # The command's default is four slots with unified KV. The library's is one slot.
    params.n_parallel = int(flags[flags.index("-np") + 1]) if "-np" in flags else -1
    params.kv_unified = True
    params.sampling.backend_sampling = "--backend-sampling" in flags
    kind = f"COMMON_SPECULATIVE_TYPE_{drafting.upper().replace('-', '_')}"
    params.speculative.types = [getattr(xllamacpp.common_speculative_type, kind)]
    _server = xllamacpp.Server(params)
    # The input closes if the benchmark is killed.
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _main(*sys.argv[1:])
