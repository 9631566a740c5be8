"""What decides a batch's results. A run may go on with an output only on the same terms."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from ingle.bulk.batch.texts import TextFile
from ingle.settings import ModelOptions
from ingle.types import ModelSource
from ingle.watch import samples

_FREE = {
    *("threads", "gpu_layers", "cpu_moe", "trust_remote_code", "draft_model", "num_draft_tokens"),
    *("decode_concurrency", "prompt_concurrency", "prefill_step_size", "max_queue"),
    "no_flash_attention",
    *("response_timeout", "keep_alive", "prompt_cache_size", "prompt_cache_bytes"),
}
"""These change speed and memory, and results no more than the batching does."""
_NAMING_FILES = ("chat_template", "adapter_path")
_MODEL_FILES = (".safetensors", ".gguf", ".bin", ".model", ".jinja")
_SAMPLES, _SAMPLE_BYTES = 64, 2**14


def terms_of(
    file: TextFile, model: ModelSource, options: ModelOptions, own: Mapping[str, object]
) -> dict[str, str]:
    """A digest for each. What is unset is left out, so that a new option changes no old terms."""
    terms = {"INPUT": file.digest(), "--encoding": file.used_encoding()}
    terms["MODEL"] = _sample(model.path)
    defaults = asdict(ModelOptions())
    for name, value in asdict(options).items():
        if name not in _FREE and value != defaults[name]:
            # Unlike Path's, this `exists` takes a whole template for a name.
            if name in _NAMING_FILES and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111
                value = _sample(Path(value).expanduser())
            terms["--" + name.replace("_", "-")] = _digest(value)
    return terms | {name: _digest(value) for name, value in own.items() if value is not None}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _sample(path: Path) -> str:
    """Stands for a file or a folder, wherever it lies. Reading all of it could take minutes."""
    digest = hashlib.sha256()
    for one in sorted(filter(_is_of_model, path.iterdir())) if path.is_dir() else [path]:
        size = one.stat().st_size
        digest.update(b"%d\n" % size)
        digest.update(b"".join(samples(one, size // _SAMPLES, _SAMPLE_BYTES)))
    return digest.hexdigest()


def _is_of_model(path: Path) -> bool:
    named = path.suffix in _MODEL_FILES or path.name.endswith(("config.json", "tokenizer.json"))
    return named and path.is_file()
