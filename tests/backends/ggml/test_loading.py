import os
import re
import resource
import sys
from contextlib import contextmanager

import psutil
import pytest

from ingle.backends.contract import InsufficientMemory
from ingle.backends.ggml import loading
from ingle.backends.ggml.binding import devices
from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.loading import open_model
from ingle.backends.ggml.model import OutOfMemory, check_allocation
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from ingle.types import Memory
from tests.support.backends.memory_budget import Limited, Unbounded
from tests.support.backends.models import tiny_gguf


def load(path, budget=None, **options):
    opened = open_model(path, ModelOptions(threads=1, **options), budget or Unbounded())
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
    budget = Limited(Memory(20 * 2**20))
    opened = load(model, budget)
    assert opened.runner.limits.cells == 11264
    assert 18 * 2**20 < opened.placement.memory.host <= budget.most.host
    with pytest.raises(InsufficientMemory, match=r"too little memory.* fit with --context 11264"):
        load(model, budget, context=32768)


def test_no_weights_are_read_before_the_claim(model, monkeypatch):
    monkeypatch.setattr(loading, "GgmlModel", None)
    with pytest.raises(InsufficientMemory, match="Choose a smaller model"):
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
    monkeypatch.setattr(devices, "unused_gpu_advice", lambda: "Get a build for it.")
    load(model, gpu_layers=0)
    assert caplog.text == ""
    load(model)
    assert "Get a build for it." in caplog.text


def test_layers_go_to_a_gpu_that_the_build_has(model, monkeypatch):
    wanted, real = [], loading.GgmlModel
    monkeypatch.setattr(devices, "gpus", lambda: [devices.Gpu("card", 2**33, 2**33)])
    monkeypatch.setattr(
        loading, "GgmlModel", lambda path, **how: wanted.append(how) or real(path, **how)
    )
    placement = load(model).placement
    assert wanted[-1]["gpus"] == [(0, 5)]
    assert placement.gpu_layers == placement.layers == 5
    assert placement.memory.gpu > placement.memory.host


def test_the_cache_outlives_a_change_in_the_gpus_free_memory(model, monkeypatch):
    def with_gpu(free, **options):
        monkeypatch.setattr(devices, "gpus", lambda: [devices.Gpu("card", free, free)])
        return load(model, **options)

    for deterministic in (False, True):
        whole = with_gpu(2**33, deterministic=deterministic, decode_concurrency=1)
        less = whole.placement.memory.gpu - 1
        part = with_gpu(less, deterministic=deterministic, decode_concurrency=1)
        assert 0 < part.placement.gpu_layers < whole.placement.gpu_layers
        assert (part.state_key == whole.state_key) != deterministic


def test_state_that_does_not_come_back_as_it_was_is_never_reused(tmp_path, monkeypatch, caplog):
    model = tiny_gguf(tmp_path, "lfm2")
    assert load(model).runner.limits.reusable
    monkeypatch.setattr(loading.GgmlRunner, "restore_checkpoint", lambda *_: False)
    assert not load(model).runner.limits.reusable
    assert "without cache and drafts" in caplog.text


def test_weights_that_exceed_free_memory_are_only_mapped(tmp_path, monkeypatch):
    model, wanted, real = tiny_gguf(tmp_path, quantize="4bit"), [], loading.GgmlModel
    monkeypatch.setattr(
        loading, "GgmlModel", lambda path, **how: wanted.append(how) or real(path, **how)
    )
    for free in (2**40, 1000):
        monkeypatch.setattr(loading.machine, "free_memory", lambda free=free: free)
        load(model, gpu_layers=0)
    assert [(how["copy"], how["repack"]) for how in wanted] == [(True, True), (False, False)]


def test_a_state_that_is_not_taken_back_faithfully_gets_no_drafts(tmp_path, monkeypatch, caplog):
    model = tiny_gguf(tmp_path, "lfm2")
    assert load(model).runner.limits.rollback
    monkeypatch.setattr(loading.GgmlRunner, "trim", lambda *_: False)
    limits = load(model).runner.limits
    assert (limits.rollback, limits.reusable) == (0, True)
    assert "runs without drafts" in caplog.text


@contextmanager
def address_space(spare):
    """So that llama.cpp's allocations really fail."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + spare, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


@pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce the limit")
def test_after_a_failed_allocation_a_smaller_plan_is_tried(tmp_path, caplog):
    model = tiny_gguf(tmp_path, max_position_embeddings=2**19)  # 768 MiB in all
    load(model, context=256)
    with address_space(550 * 2**20):
        assert 32768 <= load(model).runner.limits.cells < 2**19
        assert re.search("An allocation failed .*Trying with less memory", caplog.text)
        with pytest.raises(LoadError, match="too little memory for a context of 524288 tokens"):
            load(model, context=2**19)


@pytest.mark.parametrize(
    ("cause", "on_host"),
    [
        ("alloc_buffer: allocating 9.00 MiB on device 0: cudaMalloc failed: out of memory", False),
        ("alloc_buffer_n: failed to allocate Vulkan0 buffer of size 9", False),
        ("ggml_metal_buffer_init: error: failed to allocate buffer, size = 9.00 MiB", False),
        ("ggml_aligned_malloc: insufficient memory (attempted to allocate 9.00 MB)", True),
    ],
)
def test_each_backends_failed_allocation_is_known(cause, on_host):
    with pytest.raises(OutOfMemory) as raised:
        check_allocation("it", cause)
    assert raised.value.on_host == on_host


def test_the_properties_of_a_device_are_read_as_they_lie():
    lib = library()
    found = map(
        devices.properties, map(lib.ggml_backend_dev_get, range(lib.ggml_backend_dev_count()))
    )
    cpu = next(device for device in found if device.name == b"CPU")
    assert (cpu.type, cpu.device_id, cpu.memory_total) == (0, None, psutil.virtual_memory().total)
    assert (cpu.host_buffer, cpu.buffer_from_host_ptr, cpu.events) == (False, True, False)
