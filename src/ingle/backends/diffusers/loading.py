"""From a folder to a pipeline on the best device, within the memory that the pool grants."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import diffusers

from ingle import machine
from ingle.backends.contract import MemoryBudget
from ingle.backends.transformers.loading import Device, untrusted
from ingle.errors import LoadError
from ingle.fileformats import safetensors_header
from ingle.fileformats.model_folder import read_json
from ingle.settings import GIB

_WEIGHTS = re.compile(
    r"(?:diffusion_pytorch_|pytorch_)?model(?:\.(?P<variant>fp16|bf16))?(?:-\d+-of-\d+)?"
    r"\.(?P<suffix>safetensors|bin)"
)
_WORK_VALUES = GIB
"""About so many numbers are alive while a full-sized model decodes a megapixel."""


@dataclass(frozen=True, slots=True)
class _Network:
    """A component that has weights."""

    folder: Path
    library: str
    kind: str
    variant: str | None
    files: list[Path]

    @property
    def is_pickled(self) -> bool:
        return any(file.suffix != ".safetensors" for file in self.files)


def load_pipeline(
    folder: Path, device: Device, budget: MemoryBudget, *, trusted: bool
) -> tuple[Any, int]:
    """Also gives the bytes that were claimed."""
    index = read_json(folder / "model_index.json")
    components = {
        name: entry
        for name, entry in index.items()
        if isinstance(entry, list) and not name.startswith("_") and entry and entry[0]
    }
    found = (_network(folder / name, *entry[:2]) for name, entry in components.items())
    networks = list(filter(None, found))
    own_code = {
        name for name, entry in components.items() if (folder / name / f"{entry[0]}.py").exists()
    }
    if not trusted and (own_code or not isinstance(index.get("_class_name", ""), str)):
        raise untrusted(folder, "its own Python code")
    if not trusted and any(network.is_pickled for network in networks):
        raise untrusted(folder, "pickled weights, which can run code")
    dtype, size = _claim(networks, device, budget)
    loaded = {
        one.folder.name: _load(one, dtype) for one in networks if one.folder.name not in own_code
    }
    pipeline = diffusers.DiffusionPipeline.from_pretrained(
        folder,
        dtype=dtype,
        variant=next((one.variant for one in networks if one.folder.name in own_code), None),
        local_files_only=True,
        trust_remote_code=trusted,
        use_safetensors=None if trusted else True,
        **loaded,
    )
    return pipeline.to(device.name), size


def _network(folder: Path, library: str, kind: str) -> _Network | None:
    if not folder.is_dir():
        raise LoadError(f"{folder} is missing. Download or copy the model again.")
    offered: dict[tuple[str, str | None], list[Path]] = {}
    for file in sorted(folder.iterdir()):
        if match := _WEIGHTS.fullmatch(file.name):
            offered.setdefault((match["suffix"], match["variant"]), []).append(file)
    if not offered:
        return None
    suffix, variant = max(offered, key=lambda key: (key[0], key[1] is None, key[1]))
    # An index may name any file, and the libraries go by the suffix of what it names.
    indexes = folder.glob(f"*.{suffix}.index.{f'{variant}.' if variant else ''}json")
    shards = {folder / name for file in indexes for name in read_json(file)["weight_map"].values()}
    return _Network(folder, library, kind, variant, sorted(shards) or offered[suffix, variant])


def _load(network: _Network, dtype: Any) -> Any:
    """By itself, since a pipeline would go on with random numbers for weights that it lacks."""
    from diffusers.pipelines.pipeline_loading_utils import simple_get_class_obj

    kind = simple_get_class_obj(network.library, network.kind)
    model, report = kind.from_pretrained(
        network.folder,
        dtype=dtype,
        variant=network.variant,
        local_files_only=True,
        use_safetensors=not network.is_pickled,
        output_loading_info=True,
    )
    if missing := report["missing_keys"]:
        raise LoadError(
            f"{network.folder} lacks the weight {min(missing)!r}. Download or copy the model again."
        )
    return model


def _claim(networks: list[_Network], device: Device, budget: MemoryBudget) -> tuple[Any, int]:
    weights = sum(_count(file) for network in networks for file in network.files)
    values = weights + min(weights, _WORK_VALUES)
    wide = 4 * values if 4 * values < machine.free_memory() else None
    way_out = ", or --gpu-layers 0 for the CPU." if device.name == "cuda" else "."
    # U-Nets were trained for float16, in which the later transformers overflow.
    has_unet = any(network.folder.name == "unet" for network in networks)
    return device.claim_weights(budget, wide, 2 * values, has_unet, f"Try a smaller model{way_out}")


def _count(file: Path) -> int:
    if file.suffix != ".safetensors":
        return file.stat().st_size // (2 if "16." in file.name else 4)
    return safetensors_header.summary(file)[1]
