"""The workload for bulk extraction: `ingle batch` against a server that a script drives."""

import json
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ingle.bench.client import BenchClient, BenchError
from ingle.bench.figures import Metric
from ingle.bench.servers import Ingle
from ingle.bench.workloads import Attempt, Figures, at_once, is_record

EXTRACT = "extract"
_DOCUMENTS = 24
_INSTRUCTION_TOKENS, _DOCUMENT_TOKENS = 300, 40
_AT_ONCE = 4
_MAX_TOKENS = 400
_TASK = (
    "Read the note below. Answer in JSON with the person, the place and the object that it is "
    "about, and with a summary of a few words."
)
_TASK_TOKENS = 30
# A small model may never end a text that has no limit.
_LONGEST = {"person": 40, "place": 40, "object": 40, "summary": 80}
_SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "string", "maxLength": n} for name, n in _LONGEST.items()},
    "required": list(_LONGEST),
    "additionalProperties": False,
}


@dataclass(frozen=True, slots=True)
class _Outcome:
    answers: Sequence[str]
    tokens: int
    seconds: float
    start_up: float | None = None


def extract(turn: Attempt) -> Figures:
    instruction = f"{turn.writer.prose(_INSTRUCTION_TOKENS - _TASK_TOKENS)}\n\n{_TASK}"
    documents = [turn.writer.prose(_DOCUMENT_TOKENS) for _ in range(_DOCUMENTS)]
    if isinstance(turn.server, Ingle):
        with TemporaryDirectory(dir=turn.server.folder) as folder:
            outcome = _in_bulk(turn.server, Path(folder), instruction, documents)
    else:
        outcome = _over_http(turn.client, instruction, documents)
    for answer in outcome.answers:
        if not is_record(answer, _SCHEMA):
            raise BenchError(f"{turn.client.name} broke the schema with {answer!r}.")
    figures = {
        Metric(EXTRACT, "documents/h", "higher", floor=2): 3600 * _DOCUMENTS / outcome.seconds,
        # Servers lay JSON out differently, so their replies differ in length.
        Metric("extract: reply", "tokens", better=None): outcome.tokens / _DOCUMENTS,
    }
    if outcome.start_up is not None:
        figures[Metric("extract: start-up", "s", better=None)] = outcome.start_up
    return figures


def _over_http(client: BenchClient, instruction: str, documents: Sequence[str]) -> _Outcome:
    form = {"type": "json_schema", "json_schema": {"name": "note", "schema": _SCHEMA}}
    talks = [[{"role": "user", "content": f"{instruction}\n\n{each}"}] for each in documents]
    began = time.perf_counter()
    replies = at_once(client, talks, _MAX_TOKENS, _AT_ONCE, response_format=form)
    tokens = sum(reply.completion_tokens for reply in replies)
    return _Outcome([reply.text for reply in replies], tokens, time.perf_counter() - began)


def _in_bulk(ingle: Ingle, folder: Path, instruction: str, documents: Sequence[str]) -> _Outcome:
    """Timed from the first line of progress, which comes once the model is loaded, to the last."""
    (folder / "in.jsonl").write_text("".join(json.dumps({"text": d}) + "\n" for d in documents))
    (folder / "schema.json").write_text(json.dumps(_SCHEMA))
    arguments = [
        *(str(folder / "in.jsonl"), str(folder / "out.jsonl"), f"--schema={folder}/schema.json"),
        *(f"--prompt={instruction}\n\n{{{{ text }}}}", "--temp=0", f"--max-tokens={_MAX_TOKENS}"),
    ]
    started = time.perf_counter()
    with subprocess.Popen(
        ingle.batch_command(arguments), env=ingle.environment(), stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            lines = [(time.perf_counter(), line.strip()) for line in process.stderr or ()]
            process.wait()
        finally:
            process.kill()
    if process.returncode:
        said = " | ".join(line for _, line in lines[-3:])
        raise BenchError(f"`ingle batch` failed. Its log ends: {said}")
    began, *_, ended = (moment for moment, line in lines if f" of {_DOCUMENTS} rows" in line)
    results = [json.loads(line) for line in (folder / "out.jsonl").read_bytes().splitlines()]
    answers = [json.dumps(result["output"]) for result in results]
    tokens = sum(result["usage"]["completion_tokens"] for result in results)
    return _Outcome(answers, tokens, ended - began, began - started)
