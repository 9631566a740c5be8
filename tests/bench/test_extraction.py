import json

import pytest

from ingle.bench import run
from ingle.bench.extraction import _SCHEMA
from ingle.bench.run import BenchPlan, Contest, compare
from ingle.bench.workloads import is_record
from tests.support.backends.models import smol_gguf

RECORD = {"person": "the baker", "place": "", "object": "map", "summary": "A map is lost."}


def test_only_a_whole_record_counts():
    assert is_record(json.dumps(RECORD, indent=2), _SCHEMA)
    for change in ({"place": None}, {"summary": "a" * 81}, {"more": "b"}):
        assert not is_record(json.dumps(RECORD | change), _SCHEMA)
    assert not is_record(json.dumps(RECORD)[:-1], _SCHEMA)


@pytest.mark.slow
def test_the_batch_command_beside_llama_server(monkeypatch):
    pytest.importorskip("xllamacpp")
    monkeypatch.setattr(run, "SETTLE_SECONDS", 0)
    monkeypatch.setattr("ingle.bench.extraction._DOCUMENTS", 2)
    plan = BenchPlan(["extract"], rounds=1, seed=1, tell=lambda line: None, scale=0.1)
    report = compare(plan, Contest(str(smol_gguf()), "8bit", 1, 4096, ["llama-server"]))
    rate, reply, start_up, *_ = report.rows
    assert list(rate.medians) == list(reply.medians) == ["ingle", "llama-server"]
    assert rate.ratio == rate.medians["ingle"] / rate.medians["llama-server"]
    assert list(start_up.medians) == ["ingle"]
