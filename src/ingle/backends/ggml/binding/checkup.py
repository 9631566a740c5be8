"""Loads llama.cpp and prints what it finds as JSON. It may abort, so it is a program of its own."""

import json
import sys
from dataclasses import asdict
from typing import Any

from ingle.backends.ggml import kernels
from ingle.backends.ggml.binding import devices
from ingle.backends.ggml.binding.libllama import library
from ingle.errors import LoadError

_SHOWN = "name", "free", "total", "shares_host_memory"


def findings(choice: str) -> dict[str, Any]:
    try:
        lib = library()
    except LoadError as error:
        return {"error": error.message}
    gpus = devices.gpus()
    return {
        "build": lib.build,
        "features": lib.features,
        "kernels": asdict(kernels.use(choice)),
        "gpus": [{key: getattr(gpu, key) for key in _SHOWN} for gpu in gpus],
        "gpu_advice": None if gpus else devices.missing_gpu_advice(),
    }


if __name__ == "__main__":
    print(json.dumps(findings(sys.argv[1])))
