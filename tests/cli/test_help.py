import runpy
import subprocess
import sys

from ingle import __version__
from ingle.settings.options import SETTINGS
from tests.support.server.process import ROOT, command


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "document_commands.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["page"](), "run `python scripts/document_commands.py`"
    assert all(setting.flag in page for setting in SETTINGS.values())


def test_version():
    assert subprocess.check_output(command("--version"), text=True) == f"ingle {__version__}\n"


def test_a_mistyped_command_gets_a_near_one():
    ended = subprocess.run(command("pul"), capture_output=True, text=True, check=False)
    assert ended.returncode == 2
    assert ended.stderr == "error: No such command 'pul'. Did you mean 'pull'? See --help.\n"


def imported_by(code):
    listing = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    output = subprocess.check_output([sys.executable, "-c", listing, "--help"], text=True)
    return set(output.splitlines()[-1].split())


def test_help_imports_little():
    heavy = {"asyncio", "httpx2", "numpy", "pydantic", "rich", "starlette", "uvicorn"}
    for_work = {"ingle.backends", "ingle.cluster", "ingle.home", "ingle.settings.sources"}
    assert not (heavy | for_work) & imported_by("from ingle.cli import main; main()")


def test_the_server_imports_no_engine():
    assert not {"numpy", "jinja2", "ingle.engine"} & imported_by("import ingle.server.service")
