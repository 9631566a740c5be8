"""Real client programs, each in a home of its own, with no way out but loopback."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.backends.models import smol_gguf
from tests.support.chat.conversations import CAPABLE
from tests.support.server.process import command, environment, serving
from tests.support.worker.scripted_worker import scripted_model

KEY = "dummy-key"
QUIET = {
    "DO_NOT_TRACK": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_DATASETS_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
}
_PROGRAMS = (Path(__file__).parent / "node_modules" / ".bin", Path(sys.executable).parent)


class Machine:
    """A user's home and an empty project. Nothing of the real environment is there but PATH."""

    def __init__(self, folder, proxy):
        self.home, self.project = folder / "user", folder / "project"
        self.home.mkdir()
        self.project.mkdir()
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), proxy)
        proxies["no_proxy"] = "127.0.0.1"
        self.variables = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join([*map(str, _PROGRAMS), os.environ["PATH"]]),
            **QUIET,
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
        }

    def settings(self, client, server):
        """What `ingle connect` prints."""
        connect = command("connect", client)
        return subprocess.check_output(connect, env=environment(server.folder), text=True)

    def run(self, program, *arguments, after="", check=True):
        """Runs a program in the project. `after` is shell text to run first."""
        found = shutil.which(program, path=os.pathsep.join(map(str, _PROGRAMS)))
        assert found, f"{program} is not installed: run `make test-clients`"
        done = subprocess.run(
            ["sh", "-ec", f'{after}\nexec "$@"', "sh", found, *map(str, arguments)],
            env=self.variables,
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done


@pytest.fixture
def machine(tmp_path):
    # The proxy is a port that is held and never listens, so all but loopback is refused.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield Machine(tmp_path, f"http://127.0.0.1:{closed.getsockname()[1]}")


@pytest.fixture(scope="session")
def agent_server(tmp_path_factory):
    """The scripted worker, with Hermes' tool calls and room for an agent's prompt as bytes."""
    folder = tmp_path_factory.mktemp("agents")
    markers = ("<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>")
    scripted_model(folder / "bytes.gguf", template=CAPABLE + "\n", markers=markers)
    flags = [
        *("--model", "bytes.gguf", "--api-key", KEY, "--context", 262144),
        *("--prefill-step-size", 8192, "--num-draft-tokens", 0, "--disk-cache-bytes", 0),
    ]
    with serving(folder, *flags, scripted=True) as server:
        server.http.headers["x-api-key"] = KEY
        yield server


@pytest.fixture(scope="session")
def smol_server(tmp_path_factory):
    """SmolLM2-135M, greedy. It asks for no key."""
    flags = ("--model", smol_gguf(), "--threads", 1, "--context", 2048, "--temp", 0)
    with serving(tmp_path_factory.mktemp("smol"), *flags, "--max-tokens", 1024) as server:
        yield server
