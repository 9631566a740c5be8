"""A dialect, a backend and a tool format, added to a copy of Ingle as docs/development.md says."""

import os
import re
import shutil

from tests.support.server.process import ROOT, serving
from tests.support.worker.scripted_worker import script, scripted_model

BACKEND = """
from dataclasses import replace

from ingle.types import Placement
from tests.support.worker.scripted_worker import open_scripted


def open_model(source, options, budget):
    return replace(open_scripted(source, options, budget), placement=Placement("toy"))
"""
FORMAT = 'CallFormat("toy", "<use>$name with $arguments</use>"),'
TEMPLATE = (
    "{{ tools | tojson }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls %}"
    "<use>{{ call.function.name }} with {{ call.function.arguments | tojson }}</use>"
    "{% endfor %}<|im_end|>{% endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
)


def documented_dialect():
    page = (ROOT / "docs/development.md").read_text()
    return re.search(r"### A dialect.*?```python\n(.*?)```", page, re.DOTALL)[1]


def register(file, table, entry):
    before, found, after = file.read_text().partition(table)
    assert found
    file.write_text(before + table + entry + after)


def test_each_takes_at_most_one_file_and_one_line(tmp_path):
    copy = shutil.copytree(ROOT / "src/ingle", tmp_path / "copy/ingle")
    (copy / "server/routes/toy.py").write_text(documented_dialect())
    register(copy / "server/app.py", "_DIALECTS = (", '"toy",')
    (copy / "backends/toy.py").write_text(BACKEND)
    register(copy / "backend_table.py", "BACKENDS = {", '"toy": Needs(reads=("file",)),')
    register(copy / "chat/formats/table.py", "CALL_FORMATS = (", FORMAT)

    model = scripted_model(tmp_path / "model.toy", template=TEMPLATE)
    path = {"PYTHONPATH": f"{copy.parent}{os.pathsep}{ROOT}"}
    with serving(tmp_path, "--model", model, "--backend", "toy", variables=path) as server:
        question = {"text": script(say="Wait.<use>nap with {}</use>"), "tools": ["nap"]}
        answer = server.http.post("/ask", json=question)
        assert answer.json() == {"answer": "Wait.", "calls": ["nap"]}
        refusal = server.http.post("/ask", json={"text": 1})
        assert (refusal.status_code, "text" in refusal.json()["failed"]) == (400, True)
        assert "Answers a question" in server.http.get("/docs").text
        assert '"backend":"toy"' in server.http.get("/v1/running").text
