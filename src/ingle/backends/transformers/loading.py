"""From a folder to a model on the best device, within the memory that the pool grants."""

import importlib
import logging
import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.pytorch_utils import Conv1D

from ingle import machine
from ingle.backends.contract import InsufficientMemory, MemoryBudget
from ingle.errors import LoadError
from ingle.fileformats.model_folder import read_json, weight_files
from ingle.settings import GIB, ModelOptions
from ingle.types import Memory

_BITS = {"4bit": 4.2, "8bit": 8.1}  # a weight's share, with the scales
_GPU_WORK_BYTES = GIB  # left for what a step computes
_PREFIX_MODELS = ("paligemma",)


@dataclass(frozen=True, slots=True)
class Device:
    name: str

    def memory(self, size: int) -> Memory:
        return Memory(gpu=size) if self.name == "cuda" else Memory(host=size)

    def gpu_free(self) -> int | None:
        if self.name != "cuda":
            return None
        return max(0, int(torch.cuda.mem_get_info()[0]) - _GPU_WORK_BYTES)

    def claim(self, budget: MemoryBudget, least: int, wanted: int) -> int:
        granted = budget.claim(self.memory(least), self.memory(wanted), self.gpu_free())
        return granted.host + granted.gpu

    def claim_weights(
        self, budget: MemoryBudget, wide: int | None, narrow: int, prefers_f16: bool, advice: str
    ) -> tuple[torch.dtype, int]:
        """Claims the `wide` bytes of 32-bit numbers, or else the `narrow` ones of 16."""
        # Most CPUs multiply 16-bit numbers far more slowly, so those are for models that need them.
        with suppress(InsufficientMemory):
            if self.name == "cpu" and wide:
                return torch.float32, self.claim(budget, wide, wide)
        try:
            size = self.claim(budget, narrow, narrow)
        except InsufficientMemory as error:
            raise InsufficientMemory(error.shortage, error.most, advice) from None
        lacks_bf16 = self.name == "cuda" and not torch.cuda.is_bf16_supported(False)
        is_f16 = lacks_bf16 or (prefers_f16 and self.name != "cpu")
        return torch.float16 if is_f16 else torch.bfloat16, size


def choose_device(gpu_layers: int | None) -> Device:
    if gpu_layers:
        raise LoadError(
            "The transformers backend cannot honour --gpu-layers, as it runs all layers on one "
            "device. Leave it unset, or give 0 for the CPU."
        )
    if gpu_layers is None and torch.cuda.is_available():
        return Device("cuda")
    return Device("mps" if gpu_layers is None and torch.backends.mps.is_available() else "cpu")


def set_up_libraries(options: ModelOptions) -> None:
    torch.set_num_threads(options.threads or machine.usable_cores())
    # Their advice is for programmers, and bitsandbytes warns for each 8-bit product.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="bitsandbytes")


def import_bitsandbytes() -> None:
    """On some CPUs its import would fetch code from the hub, through the `kernels` package."""
    kernels = importlib.import_module("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("bitsandbytes")
    finally:
        sys.modules["kernels"] = kernels


def read_config(folder: Path, *, trust_remote_code: bool) -> Any:
    config = trusted_config(folder, trust_remote_code=trust_remote_code)
    if config.is_encoder_decoder or config.model_type in _PREFIX_MODELS:
        raise LoadError(
            f"{folder} is a {config.model_type} model, which does not read its prompt in order."
        )
    return config


def trusted_config(folder: Path, *, trust_remote_code: bool) -> Any:
    stated = read_json(folder / "config.json")
    kind = stated.get("model_type")
    if not trust_remote_code:
        if "auto_map" in stated and kind not in transformers.CONFIG_MAPPING:
            raise untrusted(folder, "its own Python code")
        if any(file.suffix != ".safetensors" for file in stored_weights(folder)):
            raise untrusted(folder, "pickled weights, which can run code")
    if "auto_map" not in stated and kind not in transformers.CONFIG_MAPPING:
        raise LoadError(
            f"transformers {transformers.__version__} does not know the model type {kind!r}. "
            "Upgrade it, or use a GGUF of this model."
        )
    config = AutoConfig.from_pretrained(
        folder, local_files_only=True, trust_remote_code=trust_remote_code
    )
    config._attn_implementation = None  # a file may name a kernel that lies on the hub
    return config


def load_model(
    folder: Path, config: Any, options: ModelOptions, device: Device, budget: MemoryBudget
) -> tuple[Any, int]:
    """Also gives the bytes that were claimed for the weights."""
    kind, quantize = _model_class(folder, config), options.quantize.lower()
    extra = {}
    if quantize in _BITS and getattr(config, "quantization_config", None):
        raise LoadError(f"{folder} is quantised already. Leave out --quantize.")
    if quantize in _BITS or "bitsandbytes" in str(getattr(config, "quantization_config", "")):
        import_bitsandbytes()
    wide, narrow = _weight_bytes(folder, kind, config, options)
    is_f16, advice = config.dtype == torch.float16, "Try --quantize 4bit or a smaller model."
    dtype, size = device.claim_weights(budget, wide, narrow, is_f16, advice)
    if quantize in _BITS:
        extra["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_8bit=quantize == "8bit",
            load_in_4bit=quantize == "4bit",
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=dtype,
        )
    model, report = kind.from_pretrained(
        folder,
        config=config,
        dtype=dtype,
        device_map=device.name,
        local_files_only=True,
        trust_remote_code=options.trust_remote_code,
        use_safetensors=None if options.trust_remote_code else True,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        **extra,
    )
    # The library would go on with random numbers in their place.
    if faulty := [*report["missing_keys"], *(key[0] for key in report["mismatched_keys"])]:
        raise LoadError(
            f"{folder} lacks the weight {min(faulty)!r} of a {type(model).__name__}, or has it in "
            "another shape. Choose a chat or completion model, or download this one again."
        )
    return model.eval(), size


def sees(config: Any) -> bool:
    return (
        type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        or AutoModelForImageTextToText.__name__ in getattr(config, "auto_map", ())
    )


def _model_class(folder: Path, config: Any) -> Any:
    if sees(config):
        return AutoModelForImageTextToText
    own = getattr(config, "auto_map", ())
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or "AutoModelForCausalLM" in own:
        return AutoModelForCausalLM
    raise LoadError(
        f"{folder} is a {config.model_type} model, which does not write text token by token. "
        "Choose a chat or completion model."
    )


def _weight_bytes(
    folder: Path, kind: Any, config: Any, options: ModelOptions
) -> tuple[int | None, int]:
    """With 32-bit numbers, unless those would crowd the memory, and with 16-bit ones."""
    fixed, values = sum(file.stat().st_size for file in stored_weights(folder)), 0
    if not getattr(config, "quantization_config", None):
        with torch.device("meta"):
            outline = kind.from_config(config, trust_remote_code=options.trust_remote_code)
        bits = _BITS.get(options.quantize.lower(), 0)
        layers = (one for one in outline.modules() if isinstance(one, torch.nn.Linear | Conv1D))
        head = outline.get_output_embeddings()
        packed = sum(layer.weight.numel() for layer in layers if bits and layer is not head)
        fixed, values = int(packed * bits / 8), outline.num_parameters() - packed
    wide = fixed + 4 * values if fixed + 4 * values < machine.free_memory() / 2 else None
    return wide, fixed + 2 * values


def stored_weights(folder: Path) -> list[Path]:
    is_safe = any(folder.glob("model*.safetensors"))
    pickled = [] if is_safe else sorted(folder.glob("pytorch_model*.bin"))
    return pickled or weight_files(folder)


def untrusted(folder: Path, what: str) -> LoadError:
    return LoadError(f"{folder} comes with {what}. If you trust it, pass --trust-remote-code.")
