"""The policy for context, sequences and GPU layers, on numbers."""

from dataclasses import replace

import pytest

from ingle.backends.contract import NoRoom
from ingle.backends.ggml.fitting import advice, fit, fit_slots
from ingle.backends.ggml.footprint import Footprint, Plan
from ingle.backends.ggml.runner import Layout
from ingle.settings import ModelOptions
from ingle.types import Memory
from tests.support.room import Limited

MIB, GIB = 2**20, 2**30
LAYOUT = Layout(cells=32768, slots=32, step_tokens=512, step_outputs=96, rollback=8, threads=1)
# 8.5 GiB of weights, and 1 GiB of state for 8,192 cells.
DENSE = Footprint((256 * MIB,) * 33, 256 * MIB, per_cell=2**17, compute=128 * MIB)


def fitted(host, gpu=0, footprint=DENSE, **options):
    options, room = ModelOptions(**options), Limited(Memory(int(host * GIB), int(gpu * GIB)))
    layout = replace(LAYOUT, cells=options.context or LAYOUT.cells)
    wanted = Plan(layout, options.gpu_layers or (33 if gpu else 0))
    try:
        plan = fit(wanted, footprint, options, room, room.most.gpu)
    except NoRoom:
        return advice(wanted, footprint, options, room.most, parameters=8 * GIB)
    assert room.most.covers(footprint.of(plan))
    return plan


def test_the_context_is_what_the_grant_allows():
    assert [fitted(host).layout.cells for host in (64, 11, 9)] == [32768, 18432, 2048]
    assert fitted(11, context=5000).layout.cells == 5000


def test_layers_go_to_the_gpu_as_far_as_they_fit_beside_a_fair_context():
    plans = [fitted(64, gpu) for gpu in (24, 10, 6, 0.5)]
    assert [(plan.gpu_layers, plan.layout.cells) for plan in plans] == [
        (33, 32768),
        (33, 8192),
        (20, 4096),
        (0, 32768),
    ]
    assert fitted(64, 10, context=32768).gpu_layers == 25
    assert fitted(64, 24, gpu_layers=7).gpu_layers == 7


def test_a_model_may_need_both_devices_and_shared_memory_counts_on_both():
    assert fitted(5, 6).gpu_layers == 20
    whole = Plan(LAYOUT, 33)
    shared = replace(DENSE, gpu_shares_host_memory=True).of(whole)
    assert shared.host == DENSE.of(Plan(LAYOUT)).host == shared.gpu + DENSE.host_weights


def test_recurrent_state_gives_up_sequences_then_drafts_then_more_sequences():
    footprint = Footprint((0,), per_slot=10)
    plans = [fit_slots(Plan(LAYOUT), footprint, Memory(size)) for size in (9999, 1000, 300, 50, 0)]
    found = [(plan.layout.slots, plan.layout.rollback) for plan in plans]
    assert found == [(32, 8), (10, 8), (8, 2), (4, 0), (1, 0)]


def test_recurrent_state_and_context_share_what_is_spare():
    layout = fitted(12, footprint=replace(DENSE, per_slot=20 * MIB)).layout
    assert (layout.slots, layout.rollback, layout.cells) == (8, 4, 19456)


def test_window_layers_hold_only_their_windows():
    footprint = Footprint((0,), per_cell=1, per_window_cell=10, window=16)
    assert footprint.state(LAYOUT) == 32768 + 256 + 10 * 1280


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (
            {"host": 11, "context": 32768},
            "Its weights take 8.50 GiB, and a context of 32768 tokens 4.03 GiB. It would fit with "
            "--context 18432, or --kv-type q8_0, or 4-bit weights (--quantize 4bit, or a Q4 file).",
        ),
        ({"host": 6, "context": 32768}, "a Q4 file) and --context 6144."),
        ({"host": 64, "gpu": 6, "gpu_layers": 33}, "with --gpu-layers 21, or 4-bit"),
        ({"host": 2}, "a context of 1024 tokens 160 MiB. Choose a smaller model."),
    ],
)
def test_a_refusal_says_what_would_fit(case, words):
    assert words in fitted(**case)
