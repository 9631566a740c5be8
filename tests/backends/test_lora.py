import numpy as np
import pytest

from ingle.backends.lora import read_lora
from ingle.errors import LoadError
from tests.support.backends.adapters import ALPHA, RANK, mlx_adapter, peft_adapter

LAYER = "model.layers.0.mlp.up_proj"
DOWN, UP = np.ones((RANK, 8), np.float32), np.ones((16, RANK), np.float32)
CHANGES = {LAYER: (DOWN, UP)}


def refusal(path):
    with pytest.raises(LoadError) as failure:
        read_lora(path)
    return failure.value.message


@pytest.mark.parametrize(
    ("config", "scale"),
    [
        ({}, ALPHA / RANK),
        ({"use_rslora": True}, ALPHA / RANK**0.5),
        ({"alpha_pattern": {"down_proj": 1, "up_proj": 12}}, 12 / RANK),
        ({"alpha_pattern": {"p_proj": 12}}, ALPHA / RANK),
    ],
)
def test_the_scale_is_pefts(tmp_path, config, scale):
    change = read_lora(peft_adapter(tmp_path, CHANGES, **config)).changes[LAYER]
    assert (change.up @ change.down == scale * UP @ DOWN).all()


def test_the_key_stands_for_the_changes_and_not_the_files(tmp_path):
    key = read_lora(peft_adapter(tmp_path / "a", CHANGES)).key
    assert read_lora(mlx_adapter(tmp_path / "b", CHANGES) / "adapters.safetensors").key == key
    assert read_lora(peft_adapter(tmp_path / "c", CHANGES, lora_alpha=1)).key != key
    assert read_lora(peft_adapter(tmp_path / "d", {LAYER: (DOWN * 2, UP)})).key != key


def test_a_config_may_begin_with_a_byte_order_mark(tmp_path):
    config = peft_adapter(tmp_path, CHANGES) / "adapter_config.json"
    key = read_lora(tmp_path).key
    config.write_text(config.read_text(), encoding="utf-8-sig")
    assert read_lora(tmp_path).key == key


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"peft_type": "IA3"}, "IA3"),
        ({"init_lora_weights": "pissa"}, "pissa"),
        ({"alora_invocation_tokens": [1]}, "alora"),
        ({"lora_alpha": "much"}, "lora_alpha"),
        ({"alpha_pattern": {"(": 1}}, "alpha_pattern"),
        ({"further": {"base_model.model.lm_head.weight": UP}}, "lm_head.weight"),
        ({"further": {"model.embed_tokens.lora_embedding_A": UP}}, "embed_tokens"),
        ({"further": {"model.layers.1.mlp.up_proj.lora_A.weight": DOWN}}, "no matching pair"),
    ],
)
def test_what_would_be_applied_wrongly_is_refused_by_name(tmp_path, config, named):
    assert named in refusal(peft_adapter(tmp_path, CHANGES, **config))


def test_missing_and_damaged_files_are_named(tmp_path):
    assert "adapter_model.safetensors" in refusal(tmp_path / "nowhere")
    (tmp_path / "adapter_model.bin").touch()
    assert "pickled" in refusal(tmp_path)
    assert "dora" in refusal(mlx_adapter(tmp_path / "dora", CHANGES, fine_tune_type="dora"))
    assert "no weights" in refusal(peft_adapter(tmp_path / "empty", {}))
    weights = peft_adapter(tmp_path, CHANGES) / "adapter_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4])
    assert str(weights) in refusal(tmp_path)
    (tmp_path / "adapter_config.json").unlink()
    assert "adapter_config.json" in refusal(tmp_path)
