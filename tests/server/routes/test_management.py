from dataclasses import replace

import pytest

from ingle.models.catalogue import catalogue
from ingle.pool.inventory import fit
from ingle.pool.nodes import this_machine
from ingle.types import Memory
from tests.support.models.hub import listening_hub
from tests.support.server.process import error_of, serving, user, wait_until
from tests.support.worker.scripted_worker import scripted_model

GIB = 2**30


@pytest.mark.parametrize(
    ("size", "may_shrink", "nodes", "expected"),
    [
        (2, False, 1, "yes"),
        (4, False, 1, "maybe"),
        (9, False, 1, "no"),
        (9, True, 1, "maybe"),
        (9, False, 2, "maybe"),
        (17, True, 1, "no"),
    ],
)
def test_fit(size, may_shrink, nodes, expected):
    node = replace(this_machine(8 * GIB), spare=Memory(4 * GIB))
    assert fit(size * GIB, may_shrink, [node] * nodes) == expected


def test_a_model_is_listed_once_from_the_catalogue_to_memory(tmp_path):
    def listed():
        models = server.http.get("/v1/library").json()["models"]
        assert len(models) == len(catalogue())
        return next(model for model in models if model["about"] == entry.about)

    entry, weights = catalogue()["llama-3.2-1b"], scripted_model(tmp_path / "t").read_bytes()
    with listening_hub() as hub:
        hub.publish(entry.model.partition(":")[0], {"t-Q4_K_M.gguf": weights})
        hub.stalls.add("t-Q4_K_M.gguf")
        with serving(tmp_path, scripted=True, variables=hub.variables) as server:
            assert listed().items() >= {"name": entry.name, "size": entry.size}.items()
            assert not listed()["deletable"]
            error_of(server.http.post("/v1/load", json={"model": entry.name}), 404)

            server.http.post("/download", json={"model": entry.name})
            wait_until(lambda: listed()["received"] == len(weights) // 2)
            assert listed().items() >= {"downloading": True, "downloaded": False}.items()
            assert listed()["deletable"]
            hub.go_on.set()
            wait_until(lambda: listed()["downloaded"])
            assert listed().items() >= {"name": entry.model, "loaded": False}.items()
            assert listed()["deletable"]

            loaded = server.http.post("/v1/load", json={"model": entry.name}).json()
            assert loaded == {"model": entry.model, "context_length": 4096}
            assert listed()["loaded"]
            server.http.post("/v1/unload", json={"model": entry.name})
            assert not listed()["loaded"]


def test_the_status_has_the_counts_of_the_metrics(scripted):
    def status():
        return scripted.http.get("/v1/status").json()

    def generated():
        return status()["models"]["models/bytes.gguf"]["generated_tokens"]

    scripted.reply(messages=user("Hi"))
    wait_until(lambda: 16 <= generated() == scripted.metric("ingle_generated_tokens_total"))
    assert 0 < status()["resident_bytes"] < status()["memory"]


def test_a_catalogue_model_keeps_its_size_when_the_hub_gives_none(tmp_path):
    def failed():
        models = server.http.get("/v1/library").json()["models"]
        return next((model for model in models if model["error"]), None)

    entry = catalogue()["llama-3.2-1b"]
    with (
        listening_hub() as hub,
        serving(tmp_path, scripted=True, variables=hub.variables) as server,
    ):
        server.http.post("/download", json={"model": entry.name})
        assert wait_until(failed).items() >= {"name": entry.name, "size": entry.size}.items()
