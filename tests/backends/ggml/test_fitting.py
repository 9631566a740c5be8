from ingle.backends.ggml.fitting import Footprint, fit_gpu_layers, fit_slots, state_budget
from ingle.backends.ggml.runner import Layout

GIB = 2**30
WANTED = Layout(cells=4096, slots=32, step_tokens=512, step_outputs=96, rollback=8, threads=1)


def test_recurrent_state_gives_up_sequences_then_drafts_then_more_sequences():
    footprint = Footprint(per_cell=1, per_slot=10)
    fitted = [fit_slots(WANTED, footprint, budget) for budget in (9999, 1000, 300, 50, 0)]
    assert [(f.slots, f.rollback) for f in fitted] == [(32, 8), (10, 8), (8, 2), (4, 0), (1, 0)]


def test_window_layers_hold_only_their_windows():
    footprint = Footprint(per_cell=1, per_window_cell=10, window=16)
    assert footprint.of(WANTED) == (4096 + 256) * (1 + 4 * 512) + 10 * (16 * 33 + 512)


def test_gpu_layers_are_those_that_fit():
    frees = (24 * GIB, 6 * GIB, GIB // 2)
    assert [fit_gpu_layers(31, 8 * GIB, free) for free in frees] == [32, 16, 0]


def test_the_tighter_device_bounds_the_state():
    assert state_budget(8 * GIB, 0, gpu_share=0) == 8 * GIB
    assert state_budget(8 * GIB, 3 * GIB, gpu_share=0.5) == 4 * GIB
    assert state_budget(-GIB, 3 * GIB, gpu_share=1) == 2 * GIB
