import json
import re

from typer.testing import CliRunner

from ingle.cli import app
from ingle.cli.ps import _cells
from tests.support.server.process import serving, user
from tests.support.worker.scripted_worker import script, scripted_model

MIB = 2**20


def test_it_lists_what_a_server_has_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("INGLE_HOME", str(tmp_path / "home"))
    assert "No server runs" in CliRunner().invoke(app, ["ps"]).stderr
    assert json.loads(CliRunner().invoke(app, ["ps", "--json"]).stdout) == []

    main, other = (scripted_model(tmp_path / f"{name}.gguf", memory=100 * MIB) for name in "ab")
    flags = ("--model", main, "--alias", f"b={other}", "--api-key", "key", "--context", 512)
    with serving(tmp_path, *flags, scripted=True) as server:
        assert server.http.get("/v1/running").status_code == 401
        server.http.headers["x-api-key"] = "key"
        server.reply(model="b", messages=user(script(say="Hi")))
        models = json.loads(CliRunner().invoke(app, ["ps", "--json"]).stdout)
        table = CliRunner().invoke(app, ["ps"]).stdout
    assert [(model["name"], model["server"]) for model in models] == [
        (str(main), server.url),
        (str(other), server.url),
    ]
    assert all(model["reserved_bytes"]["host"] > 100 * MIB for model in models)
    assert re.search(r"a\.gguf +CPU \(scripted\) +512 +\d+ MiB .* 0 +when memory is needed", table)
    assert re.search(r"b\.gguf .* in 1[45] min", table)

    split = {"layers": 33, "gpu_layers": 20, "reserved_bytes": {"host": MIB, "gpu": 2048 * MIB}}
    assert {"GPU 20/33 layers, CPU (scripted)", "1 MiB + 2.00 GiB GPU"} < {
        *_cells(models[0] | split)
    }
    mixture = {"layers": 25, "gpu_layers": 25, "host_experts": 3}
    assert "GPU, experts of 3 layers on CPU (scripted)" in _cells(models[0] | mixture)
