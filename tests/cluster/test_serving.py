"""Two `ingle serve` processes on loopback, with tiny real models."""

import json
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from ingle.cli import app
from ingle.cluster.secret import VARIABLE, new_secret
from ingle.errors import SettingsError
from tests.support.backends.embedders import tiny_bert
from tests.support.backends.models import tiny_gguf
from tests.support.cluster.members import SECRET, joined, node, placed, topology
from tests.support.models.hub import listening_hub
from tests.support.server.process import command, environment, error_of, text_of, user, wait_until

LOOPBACK = ("--cluster-host", "127.0.0.1", "--cluster-port")
HELLO = {"messages": user("Hello"), "max_tokens": 8}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Only `holder` has models. Clients talk to `front`."""
    folder = tmp_path_factory.mktemp("pair")
    model = tiny_gguf(folder / "tiny")
    tiny_bert(folder / "models" / "bert")
    flags = ("--model", model, "--models-dir", folder / "models", "--threads", 1)
    with (
        listening_hub() as hub,
        node(folder / "holder", *flags, variables=hub.variables) as holder,
        node(folder / "front", "--peer", holder.peer) as front,
    ):
        joined(holder, front)
        yield SimpleNamespace(holder=holder, front=front, hub=hub, model=str(model))


def ingle(folder, *arguments, **variables):
    return subprocess.run(
        command(*arguments), env=environment(folder, **variables), capture_output=True, text=True
    )


def ingle_cluster(folder, *flags, input=""):
    variables = {"INGLE_HOME": str(folder / "home"), VARIABLE: None, "COLUMNS": "300"}
    return CliRunner().invoke(app, ["cluster", *flags], input, variables, catch_exceptions=False)


def test_a_forwarded_request_gets_what_a_direct_one_gets(pair):
    holder, front = pair.holder, pair.front
    fields = HELLO | {"logprobs": True, "top_logprobs": 2, "cache": False}
    direct, forwarded = holder.reply(**fields), front.reply(**fields)
    for field in ("choices", "model", "usage", "system_fingerprint"):
        assert forwarded[field] == direct[field]
    assert text_of(front.chunks(**HELLO)) == text_of(direct)

    embed = {"model": "bert", "input": ["a b", "c"]}
    assert front.reply("/v1/embeddings", **embed) == holder.reply("/v1/embeddings", **embed)
    rerank = {"model": "bert", "query": "a", "documents": ["b"]}
    assert "`rerank`" in error_of(front.post("/v1/rerank", **rerank))["message"]
    long = error_of(front.post(messages=user("word " * 5000)))
    assert long["code"] == "context_length_exceeded"
    error_of(front.post(model="absent", **HELLO), 404)

    for path in ("/v1/models", "/api/tags"):
        assert front.http.get(path).json() == holder.http.get(path).json()
    show = {"model": pair.model}
    assert front.reply("/api/show", **show) == holder.reply("/api/show", **show)
    assert front.workers == []


def test_a_response_that_is_deleted_at_one_node_leaves_the_cache_of_its_leader(pair):
    fields = {"instructions": "Be brief.", "input": "The code of the safe is a quince."}

    def cached():
        usage = pair.holder.reply("/v1/responses", **fields, cache=False)["usage"]
        return usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"]

    size, before = cached()
    made = pair.front.reply("/v1/responses", **fields)
    assert cached() == (size, size - 1)
    assert pair.front.http.delete(f"/v1/responses/{made['id']}").json()["deleted"]
    assert cached() == (size, before)


def test_each_node_shows_the_whole_cluster(pair):
    holder, front = pair.holder, pair.front
    view = topology(front)
    assert view["active_node_id"] == front.id
    assert [edge["to_id"] for edge in view["peer_graph"][holder.id]] == [front.id]
    part = view["nodes"][holder.id]["layers"][0]
    assert (part["start_layer"], part["end_layer"] + 1) == (0, part["n_layers"]) == (0, 4)
    assert placed(front)[pair.model] == [holder.id]
    assert front.http.get("/topology").json()["nodes"].keys() == view["nodes"].keys()
    assert front.http.get("/v1/running").json()["models"][0]["node"] == holder.id

    pair.hub.publish("org/slow", {"slow-Q4_K_M.gguf": bytes(3 * 2**20)})
    pair.hub.stalls.add("slow-Q4_K_M.gguf")
    holder.reply("/download", model="org/slow")
    progress = wait_until(lambda: front.http.get("/v1/download/progress").json())
    assert progress[holder.id]["repo_id"] == "org/slow"

    listed = ingle_cluster(front.folder)
    assert all(word in listed.stdout for word in (holder.id, front.id, pair.model))
    members = json.loads(ingle_cluster(front.folder, "--json").stdout)["members"]
    assert [member["id"] for member in members] == [front.id, holder.id]
    assert not (front.folder / "home" / "cluster-secret").exists()


def test_the_secret_is_in_no_log_and_no_worker(pair):
    assert SECRET not in pair.holder.log + pair.front.log
    assert all(VARIABLE not in worker.environ() for worker in pair.holder.workers)


def test_the_command_makes_shows_and_takes_a_secret(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    refused = ingle(here, "serve", "--cluster", "--port", 0, *LOOPBACK, 0)
    assert refused.returncode == 1
    assert refused.stderr.startswith("error: A cluster needs a secret.")
    made = ingle_cluster(here)
    secret = ingle_cluster(here, "--show-secret").stdout
    assert "Made a secret" in made.stderr
    assert secret.strip() not in made.stdout + made.stderr
    assert ingle_cluster(there, "--take-secret", input=secret).exit_code == 0
    with pytest.raises(SettingsError, match="The input"):
        ingle_cluster(there, "--take-secret", input=secret[1:])
    assert (there / "home" / "cluster-secret").read_text() == secret


def test_a_taken_port_names_its_flag(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = ("--cluster", "--port", 0, *LOOPBACK, taken.getsockname()[1])
        refused = ingle(tmp_path, "serve", *flags, **{VARIABLE: new_secret()})
    assert "choose another with --cluster-port" in refused.stderr


def test_a_lone_server_imports_nothing_of_a_cluster():
    check = "import sys, ingle.cli, ingle.server.service; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"zeroconf", "cryptography", "ingle.cluster.mesh"} & set(modules)
