"""Loads the library that the install compiled from the C source in kernels/."""

import ctypes
import json
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent


class Unavailable(Exception):
    """Its text says why, as the end of a sentence."""


@dataclass(frozen=True, slots=True)
class KernelLibrary:
    functions: ctypes.CDLL
    name: str
    """With the version and the instruction set."""


def load(usable_instructions: Container[str], folder: Path = FOLDER) -> KernelLibrary:
    try:
        manifest = json.loads((folder / "build.json").read_bytes())
        if "error" in manifest:
            raise Unavailable(manifest["error"])
        if manifest["instructions"] not in usable_instructions:
            raise Unavailable(f"they need a CPU and llama.cpp with {manifest['instructions']}")
        functions = ctypes.CDLL(str(folder / "libingle.so"))
    except (OSError, ValueError) as error:
        raise Unavailable(f"they cannot be loaded ({error}), so install Ingle again") from error
    return KernelLibrary(functions, f"Ingle {manifest['version']} for {manifest['instructions']}")
