"""The floors for the benchmark's reference models. On others, the workloads' own floors hold."""

from collections.abc import Mapping

REFERENCE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

FLOORS: Mapping[str, Mapping[str, float]] = {
    REFERENCE_MODEL: {
        "decode": 1.45,
        "cold": 1.7,
        "long": 1.6,
        "deep": 2.5,
        "streams: 4": 2.5,
        "agents": 2.1,
        "edit": 1.8,
    },
    "llama-3.2-1b": {"decode": 1.2, "cold": 1.5, "long": 1.55, "deep": 2.0, "streams: 4": 1.9},
}
"""By model at 8 bits, or by shape, and then by metric."""
