import re
import subprocess
import sys

from tests.support.backends.models import smol_gguf
from tests.support.server.process import ROOT, environment


def test_the_example_of_the_readme(tmp_path):
    section = (ROOT / "README.md").read_text(encoding="utf-8").partition("\n## From Python\n")[2]
    found = re.search(r"```python\n(.*?)```", section, re.DOTALL)
    assert found, "the README has no example under `## From Python`"
    # The same model, already converted.
    code = found[1].replace('"HuggingFaceTB/SmolLM2-135M-Instruct"', repr(str(smol_gguf())))
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=environment(tmp_path, INGLE_THREADS=1),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    *answer, first, second = done.stdout.splitlines()
    assert answer
    assert (first, second) == ("Paris", "Oslo")
