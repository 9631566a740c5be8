"""Shows the memory of `ingle batch` and its worker while rows go by, on the scripted runner.

python -m benchmarks.batch_memory --rows 100000
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.support.server.process import command, environment, user
from tests.support.worker.scripted_worker import script, scripted_model

SHARES = (0.01, 0.25, 0.5, 0.75, 0.95)
"""Of the rows. The last leaves time to look before the processes end."""


def row(kind: str, number: int) -> dict[str, object]:
    text, notes = f"{number} {script(say='Y')}", "n" * 1000
    if kind == "records":
        return {"text": text, "notes": notes}
    body = {"messages": user(text), "user": notes}
    return {"custom_id": f"row-{number}", "url": "/v1/chat/completions", "body": body}


def samples(folder: Path, kind: str, rows: int) -> Iterator[dict[str, float]]:
    source, target = folder / "in.jsonl", folder / "out.jsonl"
    with source.open("w") as file:
        file.writelines(json.dumps(row(kind, number)) + "\n" for number in range(rows))
    target.touch()
    flags = ["--prompt=Answer: {{ text }}"] if kind == "records" else []
    model = scripted_model(folder / "model.gguf")
    words = command("batch", model, source, target, *flags, scripted=True)
    with subprocess.Popen(words, env=environment(folder)) as process, target.open("rb") as results:
        done = 0
        for share in SHARES:
            while (done := done + results.read().count(b"\n")) < share * rows:
                if process.poll() is not None:
                    sys.exit("The batch ended early.")
                time.sleep(0.02)
            parent = psutil.Process(process.pid)
            [worker] = parent.children()
            sizes = {"command": parent.memory_info().rss, "worker": worker.memory_info().rss}
            yield {"rows": done} | {name: round(size / 1e6, 1) for name, size in sizes.items()}
    if process.returncode:
        sys.exit("The batch failed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--kind", choices=("records", "openai"), default="records")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        found = list(samples(Path(folder), arguments.kind, arguments.rows))
    lines = ("{rows:>9,} rows: command {command} MB, worker {worker} MB".format(**s) for s in found)
    print(json.dumps(found) if arguments.json else "\n".join(lines))


if __name__ == "__main__":
    main()
