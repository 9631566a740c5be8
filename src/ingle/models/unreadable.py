"""GGUF files that llama.cpp cannot run as a model, told by their headers alone."""

import math

from ingle.fileformats.gguf_header import GgufHeader

_DRAFT_HEADS = ("dflash", "eagle3", "gemma4-assistant")
# Ollama converts models itself, and mends its files in memory for llama.cpp (its `llama/compat`).
_OLLAMAS_ARCHITECTURES = (
    *("gptoss", "qwen25vl", "mllama", "olmo3"),
    *("glm4moelite", "glmocr", "deepseekocr", "nemotron_h_omni"),
)
_BUNDLING = (
    *("gemma3", "gemma4", "llama4", "mistral3", "nemotron_h_moe"),
    *("qwen35", "qwen35moe", "qwen3next", "qwen3vl", "qwen3vlmoe"),
)
_BUNDLED = ("v.", "a.", "mm.", "model.vision_tower.", "mtp.", "dense.")
"""Towers and heads in the text model's file. llama.cpp refuses tensors that it does not use."""
_ON_THE_HUB = {
    "gpt-oss": ("ggml-org/gpt-oss-{}-GGUF", {"20b": 20.9, "120b": 117}),
    "gemma3": ("ggml-org/gemma-3-{}-it-GGUF", {"4b": 4.3, "12b": 12.2, "27b": 27.4}),
    "gemma4": (
        "unsloth/gemma-4-{}-it-GGUF",
        {"E2B": 5.1, "E4B": 8, "12b": 12, "26B-A4B": 25.8, "31B": 31.3},
    ),
    "qwen3.5": (
        "unsloth/Qwen3.5-{}-GGUF",
        {
            "0.8B": 0.87,
            "2B": 2.3,
            "4B": 4.7,
            "9B": 9.7,
            "27B": 27.8,
            "35B-A3B": 36,
            "122B-A10B": 125,
        },
    ),
    "qwen3.6": ("unsloth/Qwen3.6-{}-GGUF", {"27B": 27.8, "35B-A3B": 36}),
    "qwen3.8": ("ggml-org/Qwen3.8-{}-GGUF", {"27B": 27.8}),
}
"""By Ollama's name: the repos, and the billions of weights of each size. Its tags move."""

OLLAMAS_OWN = "Its file has a layout of Ollama's own, which llama.cpp cannot read."


def problem_of(header: GgufHeader) -> str | None:
    keys, architecture = header.metadata, header.metadata.get("general.architecture")
    if architecture in _DRAFT_HEADS:
        return "It is a draft head, which cannot run alone. Choose the model that it is for."
    if architecture in _OLLAMAS_ARCHITECTURES:
        return OLLAMAS_OWN
    # This one would load, and split its control tokens into pieces.
    if architecture == "gemma4" and keys.get("tokenizer.ggml.model") == "llama":
        return OLLAMAS_OWN
    foreign = (name.startswith(_BUNDLED) or name.endswith(".ssm_dt") for name in header.tensors)
    return OLLAMAS_OWN if architecture in _BUNDLING and any(foreign) else None


def instead_of(name: str, parameters: int) -> str:
    """What to take in place of one of Ollama's own files."""
    repo, sizes = _ON_THE_HUB.get(name.partition(":")[0].lower(), ("", {}))
    gaps = {size: abs(parameters / 1e9 / billions - 1) for size, billions in sizes.items()}
    if min(gaps.values(), default=math.inf) > 0.2:
        return "Take a GGUF repo of the same model from the hub, with `ingle pull ORG/NAME`."
    nearest = min(gaps, key=gaps.__getitem__)
    return f"The hub has the same model: `ingle pull {repo.format(nearest)}`."
