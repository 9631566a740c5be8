"""The builds of llama.cpp that Ingle is tested with, and which is installed. None is loaded."""

import importlib.metadata
from contextlib import suppress
from functools import cache

from ingle import __version__

PORTABLE, NATIVE = "xllamacpp", "llama-cpp-python"
PINS = {NATIVE: "0.3.38", PORTABLE: "2026.10.11549"}
"""In order of preference. docs/development.md says how to move a pin."""


@cache
def build() -> str:
    """Machines work together only if this is the same on them."""
    package = _installed()
    engine = f"{package} {PINS[package]}" if package else "no llama.cpp"
    return f"Ingle {__version__} with {engine}"


@cache
def has_rpc() -> bool:
    files = importlib.metadata.files(NATIVE) if _installed() == NATIVE else None
    return any(
        file.name.removeprefix("lib").startswith("ggml-rpc.")
        for file in files or ()
        if file.suffix != ".h"
    )


def _installed() -> str | None:
    for package, pin in PINS.items():
        with suppress(importlib.metadata.PackageNotFoundError):
            if importlib.metadata.version(package).partition("+")[0] == pin:
                return package
    return None
