import json
import subprocess
from collections import Counter
from dataclasses import replace

import psutil
import pytest

from ingle.bench import peers, run
from ingle.bench.client import BenchClient, BenchError
from ingle.bench.run import BenchPlan, Contest, compare, measure
from ingle.errors import SettingsError
from tests.support.backends.mlx_models import tiny_mlx
from tests.support.backends.models import smol_gguf
from tests.support.server.process import command, serving, user
from tests.support.worker.scripted_worker import script, scripted_model


def plan(*workloads):
    return BenchPlan(workloads, rounds=2, seed=1, tell=lambda line: None)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    model = scripted_model(folder / "model.gguf", vision=True)
    with serving(folder, "--model", model, scripted=True) as server:
        yield server


def test_agents_against_a_running_server(server, monkeypatch):
    monkeypatch.setattr(run, "SETTLE_SECONDS", 0)
    report = measure(plan("agents"), f"{server.url}/v1/", None, None)
    time, waste = report.as_json()["results"]
    ((name, samples),) = time["samples"].items()
    assert len(samples) == 2
    assert (time["ratio"], time["passed"]) == (None, None)
    assert waste["medians"][name] == pytest.approx(1, abs=0.05)
    assert report.as_table().row_count == 2


def test_long_and_deep_share_one_prompt(server, monkeypatch):
    monkeypatch.setattr(run, "SETTLE_SECONDS", 0)
    report = measure(replace(plan("deep", "long"), scale=0.1), server.url, None, None)
    assert [row.metric.name for row in report.rows] == ["long", "deep"]
    assert [len(samples) for row in report.rows for samples in row.samples.values()] == [2, 2]


def test_each_round_of_the_image_workloads_has_a_new_image(server, monkeypatch):
    monkeypatch.setattr(run, "SETTLE_SECONDS", 0)
    replies, chat = [], BenchClient.chat
    monkeypatch.setattr(
        BenchClient, "chat", lambda *call: replies.append(chat(*call)) or replies[-1]
    )
    report = measure(plan("followup", "image"), server.url, None, None)
    names = [row.metric.name for row in report.rows]
    assert names == ["image", "followup", "followup: second / first"]
    reused = [reply.cached_tokens > len("_user\n[####]") for reply in replies[1:]]
    assert reused == [False, False, False, True, False, True]


def test_sampling_sends_whole_settings_and_reads_the_idle_time(server, monkeypatch):
    monkeypatch.setattr(run, "SETTLE_SECONDS", 0)
    monkeypatch.setattr("ingle.bench.sampling._TOKENS", 8)
    sent, chat = Counter(), BenchClient.chat
    monkeypatch.setattr(
        BenchClient,
        "chat",
        lambda *call, **fields: sent.update([tuple(fields.items())]) or chat(*call, **fields),
    )
    report = measure(replace(plan("sampling"), rounds=1), server.url, None, None)
    del sent[()]  # the warm-up
    assert [dict(fields) for fields in sent] == [
        {"temperature": temperature, "top_k": top_k, "top_p": 1, "min_p": 0}
        for temperature, top_k in ((0, 1), (1, 0), (1, 40))
    ]
    figures = {
        row.metric.name.removeprefix("sampling: "): next(iter(row.medians.values()))
        for row in report.rows
    }
    for name in ("temperature 1", "top_k 40"):
        assert figures[f"{name} / greedy"] == figures[name] / figures["greedy"]
    assert figures["idle"] > 0


def test_a_failed_request_fails_the_run(server):
    with pytest.raises(BenchError, match=r"404.*no/such"):
        measure(plan("decode"), server.url, "no/such", None)
    with pytest.raises(BenchError, match=r"mid-reply.*script says to fail"):
        BenchClient("ours", server.url).chat(user(script(fail_after=3)), 16)


@pytest.mark.parametrize(
    ("workload", "url", "message"),
    [
        ("warm", "http://127.0.0.1", "not a workload"),
        ("restart", "http://127.0.0.1", "cannot run with --url"),
        ("cold", "127.0.0.1:8080", "must begin with http"),
    ],
)
def test_mistakes_are_refused_before_any_request(workload, url, message):
    with pytest.raises(SettingsError, match=message):
        measure(plan(workload), url, None, None)


@pytest.mark.parametrize("url", ["http://[::1", "http://127.0.0.1:x"])
def test_a_malformed_url_is_one_line(url):
    with pytest.raises(BenchError, match=r"A request to .* failed"):
        measure(plan("cold"), url, None, None)


def test_a_server_that_does_not_start_is_quoted(tmp_path):
    (tmp_path / "model.gguf").touch()
    before = psutil.Process().children()
    contest = Contest(str(tmp_path / "model.gguf"), "8bit", 1, 4096, [], ["--no-such-flag"])
    with pytest.raises(BenchError, match=r"ingle did not start.*--no-such-flag"):
        compare(plan("decode"), contest)
    assert psutil.Process().children() == before


def test_mlx_lm_is_no_peer_beside_others():
    with pytest.raises(SettingsError, match="Name it alone"):
        compare(plan("decode"), Contest("any", "8bit", 1, 4096, ["mlx-lm", "llama-server"]))


@pytest.mark.reference
def test_mlx_lm_as_the_peer(tmp_path):
    flags = ("--model", tiny_mlx(tmp_path), "--peer", "mlx-lm", "--scale", 0.02, "--rounds", 1)
    done = subprocess.run(
        command("bench", "fanout", *flags, "--json"), stdout=subprocess.PIPE, check=True
    )
    fanout = json.loads(done.stdout)["results"][0]
    assert list(fanout["medians"]) == ["ingle", "mlx-lm"]
    assert fanout["ratio"] == fanout["medians"]["mlx-lm"] / fanout["medians"]["ingle"]
    assert fanout["floor"] == 1


@pytest.mark.slow
def test_the_shape_for_sampling_beside_both_modes_of_llama_server(monkeypatch):
    pytest.importorskip("xllamacpp")
    monkeypatch.setattr(run, "SETTLE_SECONDS", 0)
    monkeypatch.setattr("ingle.bench.sampling._TOKENS", 4)
    contest = Contest(str(smol_gguf()), "8bit", 1, 4096, shape="vocabulary-only")
    *rates, _, _, idle = (
        row
        for row in compare(replace(plan(), rounds=1), contest).rows
        if not row.metric.name.startswith("memory")
    )
    assert len(rates) == 3
    for row in rates:
        ours, *theirs = (row.medians[n] for n in ("ingle", "llama-server", "backend-sampling"))
        assert row.ratio == ours / max(theirs)
    assert list(idle.medians) == ["ingle"]
    assert isinstance(idle.passed, bool)


@pytest.mark.slow
def test_the_real_servers():
    pytest.importorskip("xllamacpp")
    named = ("--peer", "llama-server", "--peer", peers.BEST_NGRAM_MODE)
    flags = ("--model", smol_gguf(), "--threads", 1, "--rounds", 1, "--seed", 1, "--json", *named)
    done = subprocess.run(command("bench", "decode", *flags), stdout=subprocess.PIPE, check=True)
    report = json.loads(done.stdout)
    assert report.keys() == {"format", "setup", "hardware", "versions", "results"}
    decode, memory, *_ = report["results"]
    assert (decode["name"], memory["name"]) == ("decode", "memory")
    for result in (decode, memory):
        assert list(result["medians"]) == ["ingle", "llama-server", peers.BEST_NGRAM_MODE]
        assert min(result["medians"].values()) > 0
        assert isinstance(result["passed"], bool)
