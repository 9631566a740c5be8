"""`ingle connect`. Each client's settings are read by a parser of their format."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest
import yaml
from typer.testing import CliRunner

from ingle.cli import app
from ingle.cli.connect.client_settings import CLIENTS
from ingle.errors import IngleError
from ingle.server.presence import Presence, present
from tests.support.models.stores import contents, put_in_folder
from tests.support.server.process import ROOT, serving
from tests.support.worker.scripted_worker import scripted_model

MODEL = 'it\'s "#1": $HOME `id` \\ 🦦.gguf'
KEY = "k'\"$(x)#\\:"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("connect")
    for name in (MODEL, "other.gguf"):
        scripted_model(folder / name)
    flags = ("--model", MODEL, "--alias", "spare=other.gguf", "--api-key", KEY, "--context", 9000)
    with serving(folder, *flags, scripted=True) as running:
        yield running


@pytest.fixture
def connect(server, monkeypatch):
    monkeypatch.setenv("INGLE_HOME", str(server.folder / "home"))
    return lambda *words: CliRunner().invoke(app, ["connect", *words], catch_exceptions=False)


def variables_after(script, home):
    show = shlex.join([sys.executable, "-c", "import json, os; print(json.dumps({**os.environ}))"])
    lines = f"{script}\n{show}"
    return json.loads(
        subprocess.check_output(
            ["sh", "-ec", lines], env=os.environ | {"HOME": home, "TMPDIR": home}
        )
    )


def test_codex(connect, server):
    settings = tomllib.loads(connect("codex").stdout)
    provider = settings["model_providers"][settings["model_provider"]]
    assert (settings["model"], settings["model_context_window"]) == (MODEL, 9000)
    assert (provider["base_url"], provider["experimental_bearer_token"]) == (
        f"{server.url}/v1",
        KEY,
    )


def test_claude_code(connect, server, tmp_path):
    found = variables_after(connect("claude-code").stdout, tmp_path)
    names = ("BASE_URL", "AUTH_TOKEN", "MODEL")
    assert [found[f"ANTHROPIC_{name}"] for name in names] == [server.url, KEY, MODEL]
    assert found["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] == "9000"


def test_opencode(connect, server):
    provider = json.loads(connect("opencode").stdout)["provider"]["ingle"]
    assert provider["options"] == {"baseURL": f"{server.url}/v1", "apiKey": KEY}
    assert provider["models"][MODEL]["limit"] == {"context": 9000, "output": 2250}


def test_continue(connect, server):
    [model] = yaml.safe_load(connect("continue").stdout)["models"]
    assert (model["model"], model["apiKey"], model["apiBase"]) == (MODEL, KEY, f"{server.url}/v1")
    assert model["defaultCompletionOptions"]["contextLength"] == 9000


def test_aider(connect, tmp_path):
    found = variables_after(connect("aider").stdout, tmp_path)
    metadata = json.loads((tmp_path / found["AIDER_MODEL_METADATA_FILE"]).read_text())
    assert (found["AIDER_MODEL"], found["AIDER_OPENAI_API_KEY"]) == (f"openai/{MODEL}", KEY)
    assert metadata[found["AIDER_MODEL"]]["max_input_tokens"] == 9000


def test_the_examples_in_the_docs_overwrite_nothing(connect, tmp_path):
    home, printed = tmp_path / "user", tmp_path / "printed"
    put_in_folder(printed, {client: connect(client).stdout for client in CLIENTS})
    examples = re.search(r"```sh\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)[1]
    programs = f"""
        ingle() {{ cat {shlex.quote(str(printed))}/"$2"; }}
        codex() {{ cat ~/.codex/ingle.config.toml; }}
        opencode() {{ printf '%s\\n' "$OPENCODE_CONFIG_CONTENT"; }}
        claude() {{ :; }}; aider() {{ :; }}
    """

    def run():
        variables = os.environ | {"HOME": home, "TMPDIR": tmp_path}
        words = ["sh", "-c", programs + examples]
        return subprocess.check_output(words, cwd=home, env=variables, text=True)

    put_in_folder(home, [".codex/config.toml", "opencode.json", ".aider.ingle.json"])
    own = contents(home)
    assert run() == (printed / "codex").read_text() + (printed / "opencode").read_text()
    assert own.items() < contents(home).items()
    (home / ".codex/ingle.config.toml").write_text("edited")
    own = contents(home)
    run()
    assert contents(home) == own


def test_open_webui(connect, server, tmp_path):
    exports, _, serve = connect("open-webui").stdout.strip().rpartition("\n")
    found = variables_after(exports, tmp_path)
    assert (found["OPENAI_API_BASE_URL"], found["OPENAI_API_KEY"]) == (f"{server.url}/v1", KEY)
    assert serve.endswith("--port 3000")


@pytest.mark.parametrize(
    ("platform", "host"), [("linux", "127.0.0.1"), ("darwin", "host.docker.internal")]
)
def test_open_webui_in_docker(connect, server, monkeypatch, platform, host):
    monkeypatch.setattr(sys.modules["ingle.cli.connect"], "sys", SimpleNamespace(platform=platform))
    result = connect("open-webui", "--docker")
    words = shlex.split(result.stdout.replace("\\\n", ""))
    assert f"OPENAI_API_BASE_URL={server.url.replace('127.0.0.1', host)}/v1" in words
    assert f"OPENAI_API_KEY={KEY}" in words
    assert ("--network" in words) == (platform == "linux")
    assert ("--allowed-hosts host.docker.internal" in result.stderr) == (platform != "linux")


@pytest.mark.parametrize("client", CLIENTS)
def test_a_context_that_is_too_small_is_a_warning(connect, client):
    is_agent = client in ("codex", "claude-code", "opencode")
    assert ("has 9,000 tokens of context" in connect(client).stderr) == is_agent


def test_another_model_is_loaded_for_its_context(connect):
    settings = tomllib.loads(connect("codex", "--model", "spare").stdout)
    assert (settings["model"], settings["model_context_window"]) == ("other.gguf", 9000)


@pytest.mark.parametrize(
    ("words", "advice"),
    [(("--port", "0"), "ingle serve"), (("--model", "nil"), "nil"), (("--docker",), "open-webui")],
)
def test_refusals(connect, words, advice):
    with pytest.raises(IngleError, match=advice):
        connect("codex", *words)


def test_one_of_several_servers_must_be_chosen(connect, server):
    with present(Presence("http://127.0.0.1:0", None, None, "")):
        with pytest.raises(IngleError, match="--port"):
            connect("codex")
        assert server.url in connect("codex", "--port", server.url.rpartition(":")[2]).stdout
