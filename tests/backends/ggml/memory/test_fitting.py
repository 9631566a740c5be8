"""The policy for context, sequences and GPU layers, on numbers."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingle.backends.ggml.memory.advice import advice
from ingle.backends.ggml.memory.fitting import Capacity, Fitting
from ingle.backends.ggml.memory.footprint import Footprint, MemoryPlan
from ingle.backends.ggml.runner import ContextLayout
from ingle.settings import ModelOptions
from ingle.types import Memory

MIB, GIB = 2**20, 2**30
LAYOUT = ContextLayout(
    cells=65536, slots=32, step_tokens=512, step_outputs=96, rollback=8, threads=1
)
# 8.5 GiB of weights, and 1 GiB of state for 8,192 cells.
DENSE = Footprint((256 * MIB,) * 33, 256 * MIB, per_cell=2**17, compute=128 * MIB)
MIXTURE = replace(DENSE, experts=(224 * MIB,) * 32)


def fitted(host, *gpus, footprint=DENSE, **options):
    """With all the memory granted. The advice, if nothing fits."""
    options, sizes = ModelOptions(**options), tuple(int(gpu * GIB) for gpu in gpus)
    capacity = Capacity(Memory(int(host * GIB), sum(sizes)), sizes)
    layout = replace(LAYOUT, cells=options.context or LAYOUT.cells)
    layers = options.gpu_layers or (33 if gpus else 0)
    fitting = Fitting(MemoryPlan(layout, layers, 32 * options.cpu_moe), footprint, options)
    if not (least := next(fitting.least_plans(capacity), None)):
        return advice(fitting, capacity, parameters=8 * GIB)
    plan = fitting.grow(least, capacity)
    assert capacity.memory.covers(footprint.of(plan))
    assert all(map(int.__le__, footprint.on_each_gpu(plan), sizes))
    return plan


def least_cells(host, **options):
    fitting = Fitting(MemoryPlan(LAYOUT), DENSE, ModelOptions(**options))
    return next(fitting.least_plans(Capacity(Memory(int(host * GIB))))).layout.cells


def test_the_context_is_what_the_grant_allows():
    assert [fitted(host).layout.cells for host in (64, 11, 9)] == [65536, 18432, 2048]
    assert fitted(11, context=5000).layout.cells == 5000


def test_other_models_make_way_for_the_aim_as_far_as_it_leaves_a_quarter_free():
    assert [least_cells(host) for host in (64, 14, 11, 9)] == [32768, 32768, 15360, 2048]


def test_what_the_options_name_comes_before_the_aim():
    assert least_cells(14, prompt_cache_bytes=4 * GIB) == 10240
    assert least_cells(14, draft_model="small") == least_cells(14, adapter_path="a") == 16384


def test_up_to_a_quarter_of_the_layers_leave_the_gpu_for_the_aim():
    plans = [fitted(64, gpu) for gpu in (24, 13, 11, 10, 6, 0.5)]
    assert [(plan.gpu_layers, plan.layout.cells) for plan in plans] == [
        (33, 65536),
        (33, 32768),
        (27, 32768),
        (33, 8192),
        (13, 39936),
        (0, 65536),
    ]
    assert fitted(64, 10, context=32768).gpu_layers == 24


def test_gpu_layers_is_exact_and_moves_no_experts():
    assert fitted(64, 24, gpu_layers=7).gpu_layers == 7
    plan = fitted(64, 10, footprint=MIXTURE, gpu_layers=33)
    assert (plan.gpu_layers, plan.host_experts, plan.layout.cells) == (33, 0, 8192)


def test_experts_leave_before_layers_do_and_no_more_than_needed():
    plans = [fitted(64, gpu, footprint=MIXTURE) for gpu in (13, 10, 7, 5.5)]
    assert [(plan.gpu_layers, plan.host_experts) for plan in plans] == [
        (33, 0),
        (33, 15),
        (33, 28),
        (28, 32),
    ]
    assert fitted(64, 24, footprint=MIXTURE, cpu_moe=True).host_experts == 32


def test_the_context_shrinks_where_the_host_cannot_take_what_leaves_the_gpu():
    plan = fitted(5, 6)
    assert plan.gpu_layers < 20
    assert 4096 <= plan.layout.cells < 32768


def test_shared_memory_counts_on_both_devices_and_a_tied_embedding_once():
    whole, tied = (
        MemoryPlan(LAYOUT, 33),
        replace(DENSE, tied=256 * MIB, gpu_shares_host_memory=True),
    )
    assert tied.of(whole).host == tied.of(MemoryPlan(LAYOUT)).host == tied.of(whole).gpu
    copied = replace(tied, gpu_copies_weights=True)
    assert copied.of(whole) == tied.of(whole) + Memory(256 * MIB)


def test_each_gpu_has_its_own_reserve_and_buffers():
    assert fitted(64, 13, context=32768).split == (33,)
    halves = fitted(64, 6.5, 6.5, context=32768)
    assert halves.split == (14, 15)
    assert fitted(64, 24, 8).split == (33, 0)
    assert fitted(64, 0.5, 24).split == (0, 33)


def test_slots_get_memory_only_once_the_context_has_its_aim():
    hybrid = replace(DENSE, per_cell=2**15, per_slot=200 * MIB)
    plans = [fitted(64, gpu, footprint=hybrid) for gpu in (10.6, 10.8, 11, 13, 24)]
    assert [(plan.layout.slots, plan.layout.cells >= 32768, plan.gpu_layers) for plan in plans] == [
        (2, True, 33),
        (3, True, 33),
        (4, True, 33),
        (9, True, 33),
        (32, True, 33),
    ]


@given(
    st.floats(1, 20),
    st.lists(st.floats(0.1, 14), max_size=3),
    st.sampled_from([DENSE, MIXTURE, replace(DENSE, per_slot=99 * MIB)]),
    st.booleans(),
)
@settings(max_examples=40, deadline=None)
def test_a_projector_never_costs_the_aim_or_a_layer(host, gpus, footprint, shared):
    footprint = replace(footprint, gpu_shares_host_memory=shared)
    blind = fitted(host, *gpus, footprint=footprint)
    seeing = fitted(host, *gpus, footprint=replace(footprint, projector=GIB))
    if isinstance(blind, MemoryPlan):
        assert (seeing.gpu_layers, seeing.host_experts) == (blind.gpu_layers, blind.host_experts)
        assert seeing.layout.cells >= min(blind.layout.cells, 32768)


def test_window_layers_hold_only_their_windows():
    footprint = Footprint((0,), per_cell=1, per_window_cell=10, window=16)
    assert footprint.state(LAYOUT) == 65536 + 256 + 10 * 1280


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (
            {"host": 11, "context": 32768},
            "Its weights take 8.50 GiB, and a context of 32768 tokens 4.03 GiB. It would fit with "
            "--context 18432, or --kv-type q8_0, or 4-bit weights (--quantize 4bit, or a Q4 file).",
        ),
        ({"host": 6, "context": 32768}, "a Q4 file) and --context 6144."),
        ({"host": 64, "gpus": [6], "gpu_layers": 33}, "with --gpu-layers 20, or 4-bit"),
        ({"host": 2}, "a context of 1024 tokens 160 MiB. Choose a smaller model."),
    ],
)
def test_a_refusal_says_what_would_fit(case, words):
    options = dict(case)
    assert words in fitted(options.pop("host"), *options.pop("gpus", ()), **options)
