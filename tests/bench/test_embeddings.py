import pytest

from ingle.bench import run
from ingle.bench.run import BenchPlan, Contest, compare
from ingle.errors import SettingsError
from tests.support.backends.embedders import minilm_gguf


def plan(*workloads):
    return BenchPlan(workloads, rounds=1, seed=1, tell=lambda line: None, scale=0.1)


@pytest.mark.slow
def test_an_embedder_beside_llama_server(monkeypatch):
    monkeypatch.setattr(run, "SETTLE_SECONDS", 0)
    report = compare(plan("embed"), Contest(str(minilm_gguf()), "8bit", 1, 4096))
    batched, singly, *_ = report.rows
    assert (batched.metric.name, singly.metric.name) == ("embed", "embed: one query")
    assert list(batched.medians) == ["ingle", "llama-server"]
    assert batched.ratio > 0 and singly.ratio > 0


def test_it_runs_alone():
    with pytest.raises(SettingsError, match="no other workload"):
        compare(plan("embed", "decode"), Contest("any", "8bit", 1, 4096))
