"""The part of llama.cpp's C API that Ingle calls, for the two builds that it is tested with."""

import ctypes
import functools
import importlib.metadata
import importlib.util
import logging
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_bool, c_char_p, c_float, c_int32, c_int64, c_size_t, c_uint32, c_uint64
from ctypes import c_void_p as pointer
from pathlib import Path
from typing import Any

from ingle.backends.ggml.hardware import require_supported_cpu
from ingle.builds import NATIVE, PINS, PORTABLE
from ingle.errors import LoadError

log = logging.getLogger(__name__)


def _struct(name: str, *groups: tuple[Any, str]) -> Any:
    fields = [(field, kind) for kind, names in groups for field in names.split()]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


Batch = _struct("Batch", (c_int32, "n_tokens"), (pointer, "token embd pos n_seq_id seq_id logits"))

GgufParams = _struct("GgufParams", (c_bool, "no_alloc"), (pointer, "ctx"))

ModelParams = _struct(
    "ModelParams",
    (pointer, "devices tensor_buft_overrides"),
    (c_int32, "n_gpu_layers split_mode load_mode lazy_mode main_gpu"),
    (pointer, "tensor_split progress_callback progress_callback_user_data kv_overrides"),
    (c_bool, "vocab_only check_tensors use_extra_bufts no_host no_alloc load_mtp"),
)

ProjectorParams = _struct(
    "ProjectorParams",
    (c_bool, "use_gpu"),
    (pointer, "device"),
    (c_bool, "print_timings"),
    (c_int32, "n_threads"),
    (pointer, "image_marker media_marker"),
    (c_int32, "flash_attn_type"),
    (c_bool, "warmup"),
    (c_int32, "image_min_tokens image_max_tokens"),
    (pointer, "cb_eval cb_eval_user_data"),
    (c_int32, "batch_max_tokens"),
    (pointer, "progress_callback progress_callback_user_data"),
)
InputPart = _struct("InputPart", (pointer, "text bitmap"))
_CellPosition = _struct("CellPosition", (c_uint32, "t x y z"))
EvalCallback = ctypes.CFUNCTYPE(c_bool, pointer, c_bool, pointer)

TensorOverride = _struct("TensorOverride", (c_char_p, "pattern"), (pointer, "buft"))
# The value is a union of 128 bytes, aligned for a number.
KeyOverride = _struct(
    "KeyOverride", (c_int32, "tag"), (ctypes.c_char * 128, "key"), (c_int64 * 16, "value")
)
GgufParams = _struct("GgufParams", (c_bool, "no_alloc"), (pointer, "ctx"))


def _context_params(package: str) -> Any:
    return _struct(
        "ContextParams",
        (c_uint32, "n_ctx n_batch n_ubatch n_seq_max n_rs_seq n_outputs_max n_outputs_max_per_seq"),
        (c_int32, "n_threads n_threads_batch"),
        (c_int32, "ctx_type rope_scaling_type pooling_type attention_type flash_attn_type"),
        (c_float, "rope_freq_base rope_freq_scale"),
        (c_float, "yarn_ext_factor yarn_attn_factor yarn_beta_fast yarn_beta_slow"),
        (c_uint32, "yarn_orig_ctx"),
        (c_float, "defrag_thold" if package == PORTABLE else ""),
        (pointer, "cb_eval cb_eval_user_data"),
        (c_int32, "type_k type_v"),
        (c_size_t, "moe_cache_size"),
        (c_float, "moe_cache_cpu_share" if package == NATIVE else ""),
        (pointer, "abort_callback abort_callback_data"),
        (c_bool, "embeddings offload_kqv no_perf op_offload swa_full kv_unified"),
        (pointer, "samplers"),
        (c_size_t, "n_samplers"),
        (pointer, "ctx_other"),
    )


# Spread over each struct, so that a field that moved shows as a wrong value.
MODEL_DEFAULTS = {"n_gpu_layers": -1, "load_mode": -1, "lazy_mode": 1, "use_extra_bufts": True}
CONTEXT_DEFAULTS = {
    "n_ctx": 512,
    "n_batch": 2048,
    "n_outputs_max_per_seq": 1,
    "flash_attn_type": -1,
    "yarn_beta_slow": -1.0,
    "cb_eval": None,
    "type_k": 1,
    "type_v": 1,
    "embeddings": False,
    "swa_full": True,
    "kv_unified": False,
}
PROJECTOR_DEFAULTS = {"n_threads": 4, "image_max_tokens": -1, "batch_max_tokens": 1024}

_LogCallback = ctypes.CFUNCTYPE(None, c_int32, c_char_p, pointer)
_LOG_LEVEL_ERROR = 4


def _signatures(context_params: Any) -> dict[str, tuple[Any, ...]]:
    """Each function's result type, then its argument types."""
    token, sequence, position, flags = c_int32, c_int32, c_int32, c_uint32
    special_tokens = ("bos", "eos", "fim_pre", "fim_suf", "fim_mid")
    model_sizes = ("n_ctx_train", "n_embd", "n_embd_inp", "n_layer", "n_swa")
    model_kinds = ("is_recurrent", "is_hybrid", "is_diffusion", "has_encoder")
    return {
        "llama_backend_init": (None,),
        "llama_log_set": (None, _LogCallback, pointer),
        "llama_print_system_info": (c_char_p,),
        "llama_model_default_params": (ModelParams,),
        "llama_model_load_from_file": (pointer, c_char_p, ModelParams),
        "llama_model_free": (None, pointer),
        "llama_model_get_vocab": (pointer, pointer),
        "llama_model_n_params": (c_uint64, pointer),
        "llama_model_meta_count": (c_int32, pointer),
        "llama_model_meta_key_by_index": (c_int32, pointer, c_int32, pointer, c_size_t),
        "llama_model_meta_val_str_by_index": (c_int32, pointer, c_int32, pointer, c_size_t),
        **{f"llama_model_{name}": (c_int32, pointer) for name in model_sizes},
        **{f"llama_model_{name}": (c_bool, pointer) for name in model_kinds},
        "llama_vocab_type": (c_int32, pointer),
        "llama_vocab_n_tokens": (c_int32, pointer),
        "llama_vocab_get_text": (c_char_p, pointer, token),
        "llama_vocab_get_attr": (c_int32, pointer, token),
        "llama_vocab_get_add_bos": (c_bool, pointer),
        "llama_vocab_get_suppress_tokens": (ctypes.POINTER(token), pointer, pointer),
        "llama_vocab_is_eog": (c_bool, pointer, token),
        **{f"llama_vocab_{name}": (token, pointer) for name in special_tokens},
        "llama_tokenize": (c_int32, pointer, c_char_p, c_int32, pointer, c_int32, c_bool, c_bool),
        "llama_token_to_piece": (c_int32, pointer, token, pointer, c_int32, c_int32, c_bool),
        "llama_context_default_params": (context_params,),
        "llama_init_from_model": (pointer, pointer, context_params),
        "llama_free": (None, pointer),
        "llama_n_rs_seq": (c_uint32, pointer),
        "llama_decode": (c_int32, pointer, Batch),
        "llama_adapter_lora_init": (pointer, pointer, c_char_p),
        "llama_adapter_lora_free": (None, pointer),
        "llama_set_adapters_lora": (c_int32, pointer, pointer, c_size_t, pointer),
        "llama_set_causal_attn": (None, pointer, c_bool),
        "llama_set_embeddings": (None, pointer, c_bool),
        "llama_get_embeddings_seq": (pointer, pointer, sequence),
        "llama_model_n_embd_out": (c_int32, pointer),
        "llama_model_n_cls_out": (c_uint32, pointer),
        "llama_vocab_sep": (token, pointer),
        **{f"llama_vocab_get_add_{name}": (c_bool, pointer) for name in ("eos", "sep")},
        "llama_memory_clear": (None, pointer, c_bool),
        "llama_get_logits": (pointer, pointer),
        "llama_synchronize": (None, pointer),
        "llama_get_memory": (pointer, pointer),
        "llama_memory_seq_rm": (c_bool, pointer, sequence, position, position),
        "llama_memory_seq_cp": (None, pointer, sequence, sequence, position, position),
        "llama_memory_seq_pos_min": (position, pointer, sequence),
        "llama_memory_seq_pos_max": (position, pointer, sequence),
        "llama_state_seq_get_size_ext": (c_size_t, pointer, sequence, flags),
        "llama_state_seq_get_data_ext": (c_size_t, pointer, pointer, c_size_t, sequence, flags),
        "llama_state_seq_set_data_ext": (c_size_t, pointer, pointer, c_size_t, sequence, flags),
        "mtmd_log_set": (None, _LogCallback, pointer),
        "mtmd_context_params_default": (ProjectorParams,),
        "mtmd_init_from_file": (pointer, c_char_p, pointer, ProjectorParams),
        "mtmd_free": (None, pointer),
        "mtmd_support_vision": (c_bool, pointer),
        "mtmd_decode_use_non_causal": (c_bool, pointer, pointer),
        "mtmd_decode_use_mrope": (c_bool, pointer),
        "mtmd_bitmap_init": (pointer, c_uint32, c_uint32, pointer),
        "mtmd_bitmap_free": (None, pointer),
        "mtmd_tokenize_from_parts": (c_int32, pointer, pointer, pointer, c_size_t, c_bool),
        "mtmd_input_chunks_init": (pointer,),
        "mtmd_input_chunks_size": (c_size_t, pointer),
        "mtmd_input_chunks_get": (pointer, pointer, c_size_t),
        "mtmd_input_chunks_free": (None, pointer),
        "mtmd_input_chunk_get_type": (c_int32, pointer),
        "mtmd_input_chunk_get_tokens_text": (ctypes.POINTER(token), pointer, pointer),
        "mtmd_input_chunk_get_tokens_image": (pointer, pointer),
        "mtmd_input_chunk_get_n_tokens": (c_size_t, pointer),
        "mtmd_input_chunk_get_n_pos": (position, pointer),
        "mtmd_image_tokens_get_decoder_pos": (_CellPosition, pointer, position, c_size_t),
        "mtmd_encode_chunk": (c_int32, pointer, pointer),
        "mtmd_get_output_embd": (ctypes.POINTER(c_float), pointer),
        "gguf_init_from_file": (pointer, c_char_p, GgufParams),
        "gguf_free": (None, pointer),
        "gguf_get_tensor_offset": (c_size_t, pointer, c_int64),
        "gguf_get_kv_type": (c_int32, pointer, c_int64),
        "gguf_get_val_str": (c_char_p, pointer, c_int64),
        "gguf_get_arr_n": (c_size_t, pointer, c_int64),
        "gguf_get_n_tensors": (c_int64, pointer),
        "gguf_get_tensor_name": (c_char_p, pointer, c_int64),
        "gguf_get_tensor_size": (c_size_t, pointer, c_int64),
        "ggml_backend_cpu_buffer_type": (pointer,),
        "gguf_get_n_kv": (c_int64, pointer),
        "gguf_get_key": (c_char_p, pointer, c_int64),
        "gguf_get_val_data": (pointer, pointer, c_int64),
        "gguf_get_data_offset": (c_size_t, pointer),
        "gguf_get_tensor_type": (c_int32, pointer, c_int64),
        "gguf_get_tensor_ne": (ctypes.POINTER(c_int64), pointer, c_int64),
        **{f"gguf_get_tensor_{name}": (c_size_t, pointer, c_int64) for name in ("offset", "size")},
        "ggml_backend_dev_count": (c_size_t,),
        "ggml_backend_dev_get": (pointer, c_size_t),
        "ggml_backend_dev_type": (c_int32, pointer),
        "ggml_backend_dev_description": (c_char_p, pointer),
        "ggml_backend_dev_memory": (None, pointer, pointer, pointer),
        "ggml_quantize_requires_imatrix": (c_bool, c_int32),
        "ggml_quantize_chunk": (c_size_t, c_int32, pointer, pointer, *[c_int64] * 3, pointer),
    }


_RPC_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "ggml_backend_rpc_init": (pointer, c_char_p, c_uint32),
    "ggml_backend_rpc_start_server": (None, c_char_p, c_char_p, c_size_t, c_size_t, pointer),
    "ggml_backend_get_device": (pointer, pointer),
    "ggml_backend_dev_by_type": (pointer, c_int32),
}


class Library:
    """A checked build of llama.cpp. The C functions are its attributes."""

    def __init__(self, package: str, files: list[Path]) -> None:
        self.build = f"{package} {PINS[package]}"
        self._errors: deque[str] = deque(maxlen=16)
        self._heard: list[str] | None = None
        handles = [_open(file) for file in files]
        signatures = _signatures(_context_params(package))
        self.has_rpc = any(hasattr(handle, "ggml_backend_rpc_init") for handle in handles)
        if self.has_rpc:
            signatures |= _RPC_SIGNATURES
        for name, (result, *arguments) in signatures.items():
            function = next((getattr(h, name) for h in handles if hasattr(h, name)), None)
            if function is None:
                raise _unknown_build(package, f"it does not export {name}")
            function.restype, function.argtypes = result, arguments
            setattr(self, name, function)
        check_defaults(package, self.llama_model_default_params(), MODEL_DEFAULTS)
        check_defaults(package, self.llama_context_default_params(), CONTEXT_DEFAULTS)
        check_defaults(package, self.mtmd_context_params_default(), PROJECTOR_DEFAULTS)
        self._callback = _LogCallback(self._record)
        self.llama_log_set(self._callback, None)
        self.mtmd_log_set(self._callback, None)
        self.llama_backend_init()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{name} is not declared in the binding")

    def take_error(self) -> str:
        """Why the last call failed. The C API tells that only to its log, the cause first."""
        cause = self._errors[0] if self._errors else "llama.cpp gave no reason"
        self._errors.clear()
        return cause

    @contextmanager
    def listening(self) -> Iterator[list[str]]:
        """The lines that llama.cpp logs meanwhile."""
        self._heard = []
        try:
            yield self._heard
        finally:
            self._heard = None

    def _record(self, level: int, text: bytes, _: object) -> None:
        line = " ".join(text.decode(errors="replace").split())
        log.debug("%s", line)
        if (heard := self._heard) is not None:
            heard.append(line)
        if level == _LOG_LEVEL_ERROR and line:
            self._errors.append(line)


def check_defaults(package: str, params: Any, expected: dict[str, Any] | dict[str, int]) -> None:
    for field, value in expected.items():
        if getattr(params, field) != value:
            raise _unknown_build(package, f"its default {field} is {getattr(params, field)}")


def _unknown_build(package: str, sign: str) -> LoadError:
    return LoadError(
        f"The installed {package} is not the build that Ingle knows ({sign}). "
        f"Run: pip install --force-reinstall {package}=={PINS[package]}"
    )


def _open(file: Path) -> ctypes.CDLL:
    try:
        # Lazily, because the portable build is a Python extension that is never imported here.
        return ctypes.CDLL(str(file), mode=getattr(os, "RTLD_LAZY", 0))
    except OSError as error:
        if "libgomp" in str(error):
            raise LoadError(
                "llama.cpp needs the OpenMP runtime, libgomp. "
                "Run: apt install libgomp1 (or: dnf install libgomp)"
            ) from error
        raise LoadError(f"Cannot load llama.cpp: {error}. Install Ingle again.") from error


def _files(package: str) -> list[Path]:
    # Importing either package would load a second binding that Ingle has no use for.
    spec = importlib.util.find_spec("llama_cpp" if package == NATIVE else package)
    if spec is None or spec.origin is None:
        return []
    folder = Path(spec.origin).parent
    if package == PORTABLE:
        return sorted(folder.glob("xllamacpp*.so"))
    if sys.platform == "win32":
        return [folder / "lib" / f"{name}.dll" for name in ("llama", "ggml", "ggml-base", "mtmd")]
    # ggml resolves through these handles. The libggml beside them is a second, unused copy.
    ending = "dylib" if sys.platform == "darwin" else "so"
    return [folder / "lib" / f"lib{name}.{ending}" for name in ("llama", "mtmd")]


@functools.cache
def library() -> Library:
    installed = {}
    for package, pin in PINS.items():
        try:
            installed[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            continue
        if installed[package].partition("+")[0] == pin:
            if package == PORTABLE:
                require_supported_cpu()
            return Library(package, _files(package))
        log.warning("Not using %s %s: Ingle needs %s.", package, installed[package], pin)
    if installed:
        package, version = installed.popitem()
        raise _unknown_build(package, f"its version is {version}")
    raise LoadError(f"llama.cpp is not installed. Run: pip install {PORTABLE}=={PINS[PORTABLE]}")
