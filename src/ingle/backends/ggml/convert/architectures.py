"""The architectures that convert: how transformers names their parts, and how llama.cpp does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ingle.fileformats.configs import Config
from ingle.fileformats.model_folder import unsupported

FULL, SLIDING, CONV = "full_attention", "sliding_attention", "conv"

Tensors = Mapping[str, tuple[str, str]]
"""By a tensor's name in transformers: its name in GGUF, and its axes as keys of `sizes`."""


def sizes(config: Config, feed_forward: int) -> dict[str, int]:
    return {
        "1": 1,
        "vocab": config.vocab_size,
        "hidden": config.hidden_size,
        "3*hidden": 3 * config.hidden_size,
        "ffn": feed_forward,
        "head": config.head_size,
        "q": config.head_size * config.num_attention_heads,
        "kv": config.head_size * config.kv_heads,
        "kernel": config.conv_L_cache,
    }


_QKV = {
    "self_attn.q_proj.weight": ("attn_q.weight", "q hidden"),
    "self_attn.k_proj.weight": ("attn_k.weight", "kv hidden"),
    "self_attn.v_proj.weight": ("attn_v.weight", "kv hidden"),
}
_QKV_BIAS = {
    "self_attn.q_proj.bias": ("attn_q.bias", "q"),
    "self_attn.k_proj.bias": ("attn_k.bias", "kv"),
    "self_attn.v_proj.bias": ("attn_v.bias", "kv"),
}
_QK_NORM = {
    "self_attn.q_norm.weight": ("attn_q_norm.weight", "head"),
    "self_attn.k_norm.weight": ("attn_k_norm.weight", "head"),
}
_LLAMA = {
    **_QKV,
    "self_attn.o_proj.weight": ("attn_output.weight", "hidden q"),
    "input_layernorm.weight": ("attn_norm.weight", "hidden"),
    "post_attention_layernorm.weight": ("ffn_norm.weight", "hidden"),
    "mlp.gate_proj.weight": ("ffn_gate.weight", "ffn hidden"),
    "mlp.up_proj.weight": ("ffn_up.weight", "ffn hidden"),
    "mlp.down_proj.weight": ("ffn_down.weight", "hidden ffn"),
}
_LLAMA_BIASES = {
    "attention_bias": {**_QKV_BIAS, "self_attn.o_proj.bias": ("attn_output.bias", "hidden")},
    "mlp_bias": {
        "mlp.gate_proj.bias": ("ffn_gate.bias", "ffn"),
        "mlp.up_proj.bias": ("ffn_up.bias", "ffn"),
        "mlp.down_proj.bias": ("ffn_down.bias", "hidden"),
    },
}
_GEMMA3 = {
    **_LLAMA,
    **_QK_NORM,
    "post_attention_layernorm.weight": ("post_attention_norm.weight", "hidden"),
    "pre_feedforward_layernorm.weight": ("ffn_norm.weight", "hidden"),
    "post_feedforward_layernorm.weight": ("post_ffw_norm.weight", "hidden"),
}
_LFM2 = {
    "operator_norm.weight": ("attn_norm.weight", "hidden"),
    "ffn_norm.weight": ("ffn_norm.weight", "hidden"),
    "feed_forward.w1.weight": ("ffn_gate.weight", "ffn hidden"),
    "feed_forward.w3.weight": ("ffn_up.weight", "ffn hidden"),
    "feed_forward.w2.weight": ("ffn_down.weight", "hidden ffn"),
}
_LFM2_ATTENTION = {
    **_QKV,
    "self_attn.out_proj.weight": ("attn_output.weight", "hidden hidden"),
    "self_attn.q_layernorm.weight": ("attn_q_norm.weight", "head"),
    "self_attn.k_layernorm.weight": ("attn_k_norm.weight", "head"),
}
_LFM2_CONV = {
    "conv.conv.weight": ("shortconv.conv.weight", "hidden 1 kernel"),
    "conv.in_proj.weight": ("shortconv.in_proj.weight", "3*hidden hidden"),
    "conv.out_proj.weight": ("shortconv.out_proj.weight", "hidden hidden"),
}


def _qwen_layer(config: Config, index: int) -> str:
    slides = config.use_sliding_window and config.sliding_window
    return SLIDING if slides and index >= config.max_window_layers else FULL


def _smollm3_rotates(config: Config, index: int) -> bool:
    """Whether a layer has rotary positions. Despite its name, `no_rope_layers` has 1 for those."""
    if config.no_rope_layers is None:
        return (index + 1) % config.no_rope_layer_interval != 0
    return any(config.no_rope_layers[index : index + 1])


def _smollm3_layer(config: Config, index: int) -> str:
    slides = config.use_sliding_window and config.sliding_window
    return SLIDING if slides and not _smollm3_rotates(config, index) else FULL


def _smollm3_keys(config: Config, layers: list[str]) -> dict[str, Any]:
    # llama.cpp has no key for this.
    if any(_smollm3_rotates(config, index) == (index % 4 == 3) for index in range(len(layers))):
        raise unsupported("a smollm3 model whose layers without rope are not every fourth")
    return {}


def _lfm2_layer(config: Config, index: int) -> str:
    return FULL if config.full_attn_idxs is None or index in config.full_attn_idxs else CONV


def _lfm2_feed_forward(config: Config) -> int:
    if not config.block_auto_adjust_ff_dim:
        return config.intermediate_size
    size = 2 * config.intermediate_size // 3
    if config.block_ffn_dim_multiplier is None:
        return size
    size = int(size * config.block_ffn_dim_multiplier)
    return size + -size % config.block_multiple_of


def _lfm2_keys(config: Config, layers: list[str]) -> dict[str, Any]:
    return {
        # llama.cpp knows a convolution layer by its having no heads.
        "attention.head_count_kv": [0 if kind == CONV else config.kv_heads for kind in layers],
        "shortconv.l_cache": config.conv_L_cache,
    }


def _gemma3_keys(config: Config, layers: list[str]) -> dict[str, Any]:
    # llama.cpp has no key for this. It assumes the head size, but for the 62 layers of the 27B.
    assumed = config.head_size
    if len(layers) == 62:
        assumed = config.hidden_size // config.num_attention_heads
    if config.query_pre_attn_scalar != assumed:
        raise unsupported(f"a model whose query_pre_attn_scalar is not {assumed}")
    return {"final_logit_softcapping": config.final_logit_softcapping}


@dataclass(frozen=True)
class Architecture:
    name: str
    """As llama.cpp calls it."""
    layers: Mapping[str, Tensors]
    """The tensors of each kind of layer."""
    layer_type: Callable[[Config, int], str] = lambda config, index: FULL
    """A layer's kind, for configs that have no `layer_types`."""
    switched: Mapping[str, Tensors] = field(default_factory=dict)
    """Further tensors of each layer, by the flag in the config that adds them."""
    final_norm: tuple[str, str] = ("model.norm.weight", "output_norm.weight")
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """What transformers assumes for keys that config.json leaves out."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """This architecture's own names for keys of `Config`."""
    fixed: Mapping[str, tuple[Any, ...]] = field(default_factory=lambda: {"hidden_act": ("silu",)})
    """Keys of the config for which llama.cpp has no choice, and the values that agree with it."""
    rope_types: tuple[str, ...] = ("default", "linear")
    interleaved_rope: bool = False
    """llama.cpp rotates neighbouring pairs of a head, where transformers pairs its halves."""
    windows: bool = False
    """Whether llama.cpp slides the window. If not, the context ends where the window would."""
    norm_offset: float = 0.0
    feed_forward: Callable[[Config], int] = lambda config: config.intermediate_size
    keys: Callable[[Config, list[str]], dict[str, Any]] = lambda config, layers: {}
    """Further metadata, from the config and the kinds of the layers."""


_QWEN_DEFAULTS = {"max_position_embeddings": 32768, "sliding_window": 4096}

ARCHITECTURES = {
    "llama": Architecture(
        "llama",
        {FULL: _LLAMA},
        switched=_LLAMA_BIASES,
        defaults={"max_position_embeddings": 2048},
        rope_types=("default", "linear", "llama3"),
        interleaved_rope=True,
    ),
    "mistral": Architecture(
        "llama",
        {FULL: _LLAMA, SLIDING: _LLAMA},
        lambda config, index: SLIDING if config.sliding_window else FULL,
        defaults={
            "max_position_embeddings": 131072,
            "num_key_value_heads": 8,
            "sliding_window": 4096,
        },
        interleaved_rope=True,
    ),
    "smollm3": Architecture(
        "smollm3",
        dict.fromkeys((FULL, SLIDING), _LLAMA),
        _smollm3_layer,
        defaults={
            "max_position_embeddings": 32768,
            "num_key_value_heads": 4,
            "rope_theta": 2e6,
            "tie_word_embeddings": True,
        },
        fixed={"hidden_act": ("silu",), "attention_bias": (False,), "mlp_bias": (False,)},
        interleaved_rope=True,
        keys=_smollm3_keys,
    ),
    "qwen2": Architecture(
        "qwen2",
        dict.fromkeys((FULL, SLIDING), _LLAMA | _QKV_BIAS),
        _qwen_layer,
        defaults=_QWEN_DEFAULTS,
    ),
    "qwen3": Architecture(
        "qwen3",
        dict.fromkeys((FULL, SLIDING), _LLAMA | _QK_NORM),
        _qwen_layer,
        defaults=_QWEN_DEFAULTS | {"head_dim": 128},
    ),
    "gemma3_text": Architecture(
        "gemma3",
        {FULL: _GEMMA3, SLIDING: _GEMMA3},
        lambda config, index: SLIDING if (index + 1) % config.sliding_window_pattern else FULL,
        defaults={
            "vocab_size": 262208,
            "num_attention_heads": 8,
            "num_key_value_heads": 4,
            "head_dim": 256,
            "max_position_embeddings": 131072,
            "rope_theta": 1e6,
            "sliding_window": 4096,
            "tie_word_embeddings": True,
        },
        fixed={
            "hidden_activation": ("gelu_pytorch_tanh",),
            "attn_logit_softcapping": (None,),
            "use_bidirectional_attention": (None, False),
        },
        windows=True,
        norm_offset=1.0,
        keys=_gemma3_keys,
    ),
    "lfm2": Architecture(
        "lfm2",
        {FULL: _LFM2 | _LFM2_ATTENTION, CONV: _LFM2 | _LFM2_CONV},
        _lfm2_layer,
        final_norm=("model.embedding_norm.weight", "token_embd_norm.weight"),
        defaults={
            "num_key_value_heads": 8,
            "max_position_embeddings": 128000,
            "rms_norm_eps": 1e-5,
            "rope_theta": 1e6,
            "tie_word_embeddings": True,
        },
        spellings={
            "block_ff_dim": "intermediate_size",
            "norm_eps": "rms_norm_eps",
            "tie_embedding": "tie_word_embeddings",
        },
        fixed={"conv_bias": (False,)},
        feed_forward=_lfm2_feed_forward,
        keys=_lfm2_keys,
    ),
}
"""By the `model_type` of config.json."""
