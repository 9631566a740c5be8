import socket

import pytest

from tests.support.models.hub import listening_hub
from tests.support.models.stores import gguf_of
from tests.support.server.process import data_of, serving, user, wait_until
from tests.support.worker.scripted_worker import script, scripted_model

ADMIN = {"x-api-key": "admin"}
NODE = socket.gethostname()


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return scripted_model(tmp_path_factory.mktemp("weights") / "t.gguf").read_bytes()


@pytest.fixture(scope="module")
def hub():
    with listening_hub() as hub:
        yield hub


@pytest.fixture(scope="module")
def server(hub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with serving(folder, "--admin-key", "admin", scripted=True, variables=hub.variables) as server:
        yield server


def download(server, model, **fields):
    return server.http.post("/download", json={"model": model, **fields}, headers=ADMIN)


def delete(server, model):
    return server.http.delete(f"/models/{model}", headers=ADMIN)


def get(server, path):
    return server.http.get(path).json()


def listed(server):
    return [model["id"] for model in get(server, "/v1/models")["data"]]


def under_way(server):
    def begun():
        progress = get(server, "/v1/download/progress")[NODE]
        return any(one["status"] == "in_progress" for one in progress["file_progress"].values())

    wait_until(begun)
    return get(server, "/v1/download/progress")[NODE]


def test_a_download_resumes_after_the_server_was_killed(tmp_path, weights):
    half, size, name = len(weights) // 2, len(weights), "fixture/tiny:Q4_K_M"
    with listening_hub() as hub:
        hub.publish("fixture/tiny", {"t-Q4_K_M.gguf": weights})
        hub.stalls.add("t-Q4_K_M.gguf")
        with serving(tmp_path, scripted=True, variables=hub.variables) as server:
            assert download(server, name).json()["status"] == "success"
            progress = under_way(server)
            assert get(server, "/initial_models")[name]["loading"]
            [child] = server.workers
            server.process.kill()
            wait_until(lambda: not child.is_running() or child.status() == "zombie")
        file = {"file_path": "t-Q4_K_M.gguf", "downloaded": half, "total": size}
        assert progress == {
            "repo_id": "fixture/tiny",
            "repo_revision": "main",
            "completed_files": 0,
            "total_files": 1,
            "downloaded_bytes": half,
            "downloaded_bytes_this_session": half,
            "total_bytes": size,
            "overall_speed": 0,
            "overall_eta": None,
            "status": "in_progress",
            "shard": {"model_id": name, "start_layer": 0, "end_layer": None, "n_layers": None},
            "file_progress": {
                "t-Q4_K_M.gguf": file | {"speed": 0, "eta": None, "status": "in_progress"}
            },
        }

        hub.go_on.set()
        with serving(tmp_path, scripted=True, variables=hub.variables) as server:
            assert listed(server) == []
            assert get(server, "/initial_models")[name] == {
                "name": name,
                "downloaded": False,
                "download_percentage": pytest.approx(100 * half / size),
                "total_size": size,
                "total_downloaded": half,
                "loading": False,
            }
            assert download(server, name, wait=True).status_code == 200
            assert hub.starts["t-Q4_K_M.gguf"] == [0, half]
            assert (listed(server), get(server, "/v1/download/progress")) == ([name], {})
            server.reply(model="fixture/tiny", messages=user("Hi"))


def test_a_failure_is_shown_until_the_model_is_deleted(server, hub):
    hub.publish("a/bad", {"config.json": b'{"num_hidden_layers": 4}', "model.safetensors": b"xy"})
    hub.faults["model.safetensors"] = ["corrupt"]
    answer = download(server, "a/bad", wait=True)
    assert answer.status_code == 503
    message = answer.json()["detail"]
    assert "model.safetensors arrived damaged" in message
    progress = get(server, "/v1/download/progress")[NODE]
    assert (progress["status"], progress["error"]) == ("error", message)
    assert progress["shard"] == {
        "model_id": "a/bad",
        "start_layer": 0,
        "end_layer": 3,
        "n_layers": 4,
    }
    assert get(server, "/initial_models")["a/bad"]["error"] == message
    assert delete(server, "a/bad").status_code == 200
    assert get(server, "/v1/download/progress") == {}
    assert "a/bad" not in get(server, "/initial_models")


def test_deleting_spares_a_model_in_use_and_its_twin(server, hub, weights):
    hub.publish("a/b", {"t-Q4_0.gguf": weights, "t-Q8_0.gguf": weights})
    tiny, twin = "a/b:Q4_0", "a/b:Q8_0"
    for name in (tiny, twin):
        assert download(server, name, wait=True).status_code == 200
    events = data_of(server.http.get("/modelpool").text)
    size = len(weights)
    whole = {"download_percentage": 100, "total_size": size, "total_downloaded": size}
    assert {tiny: whole | {"downloaded": True}} in events
    assert not next(one["llama-3.2-1b"] for one in events if "llama-3.2-1b" in one)["downloaded"]

    slow = user(script(say="x" * 2000, step_seconds=0.05))
    connection = server.begin(model=tiny, messages=slow, stream=True)
    connection.getresponse().readline()
    assert delete(server, tiny).status_code == 409
    connection.close()
    wait_until(lambda: delete(server, tiny).status_code == 200)

    assert server.post(model=tiny, messages=user("Hi")).status_code == 404
    assert f"Did you mean {twin}?" in delete(server, tiny).json()["detail"]
    server.reply(model=twin, messages=user("Hi"))
    assert delete(server, twin).json()["status"] == "success"
    assert not list((server.folder / "hub").glob("models--a--b"))


def test_refusals(server, hub):
    hub.requests.clear()
    assert server.http.post("/download", json={"model": "a/b"}).status_code == 401
    assert server.http.delete("/models/a/b").status_code == 401
    assert download(server, None).json()["error"]["param"] == "model"
    for name in ("", "unknown", "../..", "/etc", "a/b\0"):
        assert download(server, name).status_code == 404
    for name in ("gpt-4o", "default_model", "a/absent", "%2E%2E%2F%2E%2E", "%00"):
        assert delete(server, name).status_code == 404
    assert not hub.requests


@pytest.mark.parametrize(
    ("route", "waiting"), [("/download", {"wait": True}), ("/api/pull", {"stream": False})]
)
def test_a_model_that_cannot_run_needs_force_and_is_marked(server, hub, tmp_path, route, waiting):
    hub.publish("a/head", {"t-Q8_0.gguf": gguf_of(tmp_path, "dflash")})
    body = {"model": "a/head:Q8_0"} | waiting
    refusal = server.http.post(route, json=body, headers=ADMIN)
    assert refusal.status_code == 503 and "was not downloaded" in refusal.text
    assert server.http.post(route, json=body | {"force": True}, headers=ADMIN).status_code == 200
    assert "draft head" in get(server, "/v1/models/a/head")["problem"]
    assert any("problem" in model for model in get(server, "/api/tags")["models"])
    assert delete(server, "a/head").status_code == 200
