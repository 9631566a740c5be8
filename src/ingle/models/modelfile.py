"""The parameters of Ollama's Modelfile, as Ingle's options."""

import math
from collections.abc import Mapping
from typing import Any

_NUMBERS: dict[str, tuple[str, type, float, float]] = {
    "temperature": ("temp", float, 0, math.inf),
    "top_p": ("top_p", float, 0, 1),
    "top_k": ("top_k", int, 0, math.inf),
    "min_p": ("min_p", float, 0, 1),
    "repeat_penalty": ("repetition_penalty", float, 0, math.inf),
    "presence_penalty": ("presence_penalty", float, -2, 2),
    "frequency_penalty": ("frequency_penalty", float, -2, 2),
    "repeat_last_n": ("window", int, -1, 2**31 - 1),
    "seed": ("seed", int, 0, 2**63 - 1),
    "num_predict": ("max_tokens", int, 1, math.inf),
    "num_ctx": ("context", int, 16, 2**30),
    "num_thread": ("threads", int, 1, 512),
}
"""Each with its option, kind and range."""
_AS_UNSET = {
    "num_predict": (0, -1, -2),
    "num_ctx": (0,),
    "seed": (-1,),
    "num_thread": (0,),
    "mirostat": (0,),
    "typical_p": (1,),
    "tfs_z": (1,),
}
_WITHOUT_EFFECT = {
    *("num_gpu", "main_gpu", "num_batch", "num_keep", "draft_num_predict", "numa", "low_vram"),
    *("use_mmap", "use_mlock", "f16_kv", "vocab_only", "logits_all"),
    *("mirostat_tau", "mirostat_eta"),
    *("num_gqa", "rope_frequency_base", "rope_frequency_scale", "penalize_newline"),
}
"""They say how to load, tune a refused sampler, or are no longer read by Ollama either."""
_PENALTIES_OFF = {"repetition": 1.0, "presence": 0.0, "frequency": 0.0}
_USUAL_WINDOW = 64


def as_options(parameters: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Also names those that would change answers, but have no counterpart or are out of range."""
    options: dict[str, Any] = {}
    unused = []
    for key, value in parameters.items():
        option, kind, least, most = _NUMBERS.get(key, ("", float, 0, 0))
        if option and type(value) in (int, kind) and least <= value <= most:
            options[option] = kind(value)
        elif key == "stop" and type(value) is list and all(type(one) is str for one in value):
            options["stop"] = tuple(filter(None, value))
        elif key not in _WITHOUT_EFFECT and value not in _AS_UNSET.get(key, ()):
            unused.append(key)
    if options.get("repetition_penalty") == 0:
        options["repetition_penalty"] = _PENALTIES_OFF["repetition"]
    # Ollama has one window for the three penalties. There 0 is none, and -1 is all.
    window = options.pop("window", None)
    for penalty, off in _PENALTIES_OFF.items():
        if window == 0:
            options[f"{penalty}_penalty"] = off
        elif window or f"{penalty}_penalty" in options:
            options[f"{penalty}_context_size"] = max(window or _USUAL_WINDOW, 0)
    return options, unused
