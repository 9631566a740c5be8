import pytest

from ingle.bench.figures import FigureRow, Metric

SAMPLES = {"ingle": [1, 2, 90], "llama-server": [8, 8, 8], "ngram-mod": [7, 6, 5], "ollama": [3]}


@pytest.mark.parametrize(
    ("metric", "ratio", "passed"),
    [
        (Metric("time", "s", floor=3), 3, True),
        (Metric("time", "s", floor=3.01), 3, False),
        (Metric("rate", "tokens/s", better="higher"), 0.25, None),
        (Metric("waste", "", better=None, ceiling=2), None, True),
        (Metric("waste", "", better=None, ceiling=1.9), None, False),
        (Metric("share", "", better=None, minimum=2), None, True),
        (Metric("share", "", better=None, minimum=2.1), None, False),
    ],
)
def test_medians_are_held_against_the_better_mode_of_llama_server(metric, ratio, passed):
    row = FigureRow(metric, SAMPLES)
    assert (row.ratio, row.passed) == (ratio, passed)


@pytest.mark.parametrize(("ours", "passed"), [(650, True), (651, False)])
def test_memory_may_exceed_the_leaner_mode_by_the_allowance(ours, passed):
    samples = {"ingle": [ours], "llama-server": [400], "ngram-mod": [500]}
    assert FigureRow(Metric("memory", "MB", better=None, allowance=250), samples).passed is passed


@pytest.mark.parametrize("samples", [{"ingle": [1], "ollama": [9]}, {"localhost:1": [1]}])
def test_no_verdict_without_both_sides(samples):
    row = FigureRow(Metric("time", "s", floor=3), samples)
    assert (row.ratio, row.passed) == (None, None)
