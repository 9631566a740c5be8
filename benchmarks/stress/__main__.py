"""`python -m benchmarks.stress [PART ...]` in the checkout exits with 1 if a check fails."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.stress import description, disk, growth, kills, limits, load, neighbours, readers
from benchmarks.stress.bench import Bench

PARTS = {
    "load": load.run,
    "kills": kills.run,
    "disk": disk.run,
    "readers": readers.run,
    "neighbours": neighbours.run,
    "limits": limits.run,
    "growth": growth.run,
    "description": description.run,
}


def give_up(*_):
    raise TimeoutError("This part took longer than --minutes.")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stress", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}. Default: all")
    add("--model", action="append", default=[], type=Path, help="a real model's file; give two")
    add("--requests", type=int, default=2000, help="of the load")
    add("--clients", type=int, default=64, help="of the load")
    add("--examples", type=int, default=50, help="that schemathesis makes up for each route")
    add("--schemathesis", default="schemathesis", metavar="PROGRAM")
    add("--seed", type=int, default=0)
    add("--minutes", type=int, default=20, help="the most for each part")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}")
    signal.signal(signal.SIGALRM, give_up)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its servers are stopped
    failures = 0
    for name in options.parts or PARTS:
        print(f"\n{name}", flush=True)
        signal.alarm(60 * options.minutes)
        with tempfile.TemporaryDirectory(prefix="ingle-stress-") as folder:
            bench = Bench(Path(folder), options)
            try:
                PARTS[name](bench)
            except TimeoutError as error:
                bench.check(False, str(error))
        failures += bench.failures
    sys.exit(f"{failures} checks failed." if failures else 0)


main()
