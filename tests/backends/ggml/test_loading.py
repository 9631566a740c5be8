import os

import pytest

from ingle.backends.ggml import loading
from ingle.backends.ggml.loading import open_model
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from tests.support.models import tiny_gguf


def load(path, **options):
    opened = open_model(path, ModelOptions(threads=1, **options))
    opened.runner.close()
    opened.model.close()
    return opened


@pytest.fixture
def model(tmp_path):
    return tiny_gguf(tmp_path / "model")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-1000], "cut off"),
        (lambda data: data[:200], "cut off"),
        (lambda data: b"", "cut off"),
        (lambda data: b"<html>Not found</html>" * 9, "not a GGUF file"),
        (lambda data: data.replace(b"llama", b"moose"), "architecture 'moose'.* does not support"),
    ],
)
def test_a_bad_file_gets_one_plain_line(model, damage, words, capfd):
    model.write_bytes(damage(model.read_bytes()))
    capfd.readouterr()
    with pytest.raises(LoadError, match=words) as caught:
        load(model)
    assert "\n" not in caught.value.message
    assert capfd.readouterr().err == ""


def test_a_missing_part_is_named(model):
    first = model.rename(model.with_name("big-00001-of-00002.gguf"))
    with pytest.raises(LoadError, match=r"big-00002-of-00002\.gguf is missing"):
        load(first)


def test_the_context_is_the_models_own_if_that_fits_and_less_if_not(tmp_path, monkeypatch):
    model = tiny_gguf(tmp_path, max_position_embeddings=32768)
    assert load(model).runner.limits.cells == 32768
    monkeypatch.setattr(loading.machine, "free_memory", lambda: 60 * 2**20)
    # A cell takes 512 bytes of state and 2,048 of attention mask, out of half the memory.
    assert load(model).runner.limits.cells == 11264
    with pytest.raises(LoadError, match=r"32768 tokens needs .* Use --context 23552"):
        load(model, context=32768)


def test_the_state_key_follows_all_that_changes_the_state(model, tmp_path, monkeypatch):
    key = load(model).state_key
    assert load(model, context=300, decode_concurrency=2).state_key == key
    keys = [
        key,
        load(model, kv_type="q8_0").state_key,
        load(model, deterministic=True).state_key,
        load(tiny_gguf(tmp_path / "quantised", quantize="8bit")).state_key,
    ]
    with monkeypatch.context() as patch:
        patch.setattr(loading.library(), "build", "a later build")
        keys.append(load(model).state_key)
    before = model.stat()
    model.write_bytes(tiny_gguf(tmp_path / "other", seed=1).read_bytes())
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    keys.append(load(model).state_key)
    assert len(set(keys)) == len(keys)


def test_a_gpu_that_the_build_cannot_use_gets_a_warning(model, monkeypatch, caplog):
    monkeypatch.setattr(loading, "_gpus", list)
    monkeypatch.setattr(loading, "unused_gpu_advice", lambda requirement: f"Get {requirement}")
    load(model, gpu_layers=0)
    assert caplog.text == ""
    load(model)
    assert "Get xllamacpp==" in caplog.text


def test_layers_go_to_a_gpu_that_the_build_has(model, monkeypatch):
    wanted, real = [], loading.Model
    monkeypatch.setattr(loading, "_gpus", lambda: [("card", 8 * 2**30)])
    monkeypatch.setattr(
        loading, "Model", lambda path, **how: wanted.append(how) or real(path, **how)
    )
    load(model)
    assert wanted[-1]["gpu_layers"] == 5


def test_state_that_does_not_come_back_as_it_was_is_never_reused(tmp_path, monkeypatch, caplog):
    model = tiny_gguf(tmp_path, "lfm2")
    assert load(model).runner.limits.reusable
    monkeypatch.setattr(loading.GgmlRunner, "restore_checkpoint", lambda *_: False)
    assert not load(model).runner.limits.reusable
    assert "without cache and drafts" in caplog.text
