import os

import pytest

from ingle.backends.contract import NoRoom
from ingle.backends.ggml import devices, loading
from ingle.backends.ggml.binding import library
from ingle.backends.ggml.loading import open_model
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from ingle.types import Memory
from tests.support.models import tiny_gguf
from tests.support.room import Limited, Unbounded


def load(path, room=None, **options):
    opened = open_model(path, ModelOptions(threads=1, **options), room or Unbounded())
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


def test_the_context_is_the_models_own_if_that_fits_and_less_if_not(tmp_path):
    model = tiny_gguf(tmp_path, max_position_embeddings=32768)
    assert load(model).runner.limits.cells == 32768
    # A cell takes 512 bytes of state and 1,024 of attention mask.
    room = Limited(Memory(20 * 2**20))
    opened = load(model, room)
    assert opened.runner.limits.cells == 11264
    assert 18 * 2**20 < opened.placement.memory.host <= room.most.host
    with pytest.raises(NoRoom, match=r"too little memory.* fit with --context 11264"):
        load(model, room, context=32768)


def test_no_weights_are_read_before_the_claim(model, monkeypatch):
    monkeypatch.setattr(loading, "Model", None)
    with pytest.raises(NoRoom, match="Choose a smaller model"):
        load(model, Limited(Memory(1000)))


def test_the_state_key_follows_all_that_changes_the_state(model, tmp_path, monkeypatch):
    key = load(model).state_key
    assert load(model, context=300, decode_concurrency=2).state_key == key
    keys = [
        key,
        load(model, kv_type="q8_0").state_key,
        load(model, no_flash_attention=True).state_key,
        load(model, deterministic=True).state_key,
        load(tiny_gguf(tmp_path / "quantised", quantize="8bit")).state_key,
    ]
    with monkeypatch.context() as patch:
        patch.setattr(library(), "build", "a later build")
        keys.append(load(model).state_key)
    before = model.stat()
    model.write_bytes(tiny_gguf(tmp_path / "other", seed=1).read_bytes())
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    keys.append(load(model).state_key)
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    ("option", "flag"),
    [({"kv_type": "q4_0"}, "--kv-type q4_0"), ({"deterministic": True}, "--deterministic")],
)
def test_what_needs_flash_attention_is_refused_without_it(model, option, flag):
    with pytest.raises(LoadError, match=f"{flag} needs flash attention"):
        load(model, no_flash_attention=True, **option)


def test_a_gpu_that_the_build_cannot_use_gets_a_warning(model, monkeypatch, caplog):
    monkeypatch.setattr(devices, "gpus", list)
    monkeypatch.setattr(devices, "unused_gpu_advice", lambda requirement: f"Get {requirement}")
    load(model, gpu_layers=0)
    assert caplog.text == ""
    load(model)
    assert "Get xllamacpp==" in caplog.text


def test_layers_go_to_a_gpu_that_the_build_has(model, monkeypatch):
    wanted, real = [], loading.Model
    monkeypatch.setattr(devices, "gpus", lambda: [devices.Gpu("card", 2**33, 2**33)])
    monkeypatch.setattr(
        loading, "Model", lambda path, **how: wanted.append(how) or real(path, **how)
    )
    placement = load(model).placement
    assert wanted[-1]["gpu_layers"] == placement.gpu_layers == placement.layers == 5
    assert placement.memory.gpu > placement.memory.host


def test_state_that_does_not_come_back_as_it_was_is_never_reused(tmp_path, monkeypatch, caplog):
    model = tiny_gguf(tmp_path, "lfm2")
    assert load(model).runner.limits.reusable
    monkeypatch.setattr(loading.GgmlRunner, "restore_checkpoint", lambda *_: False)
    assert not load(model).runner.limits.reusable
    assert "without cache and drafts" in caplog.text


def test_weights_that_exceed_free_memory_are_only_mapped(tmp_path, monkeypatch):
    model, wanted, real = tiny_gguf(tmp_path, quantize="4bit"), [], loading.Model
    monkeypatch.setattr(
        loading, "Model", lambda path, **how: wanted.append(how) or real(path, **how)
    )
    for free in (2**40, 1000):
        monkeypatch.setattr(loading.machine, "free_memory", lambda free=free: free)
        load(model, gpu_layers=0)
    assert [(how["copy"], how["repack"]) for how in wanted] == [(True, True), (False, False)]
