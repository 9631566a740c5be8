"""schemathesis makes up requests from the server's own /openapi.json. None may get a 5xx."""

import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.models.hub import listening_hub

_INSIDE = "STRESS_OWN_NETWORK"


def run(bench):
    options = bench.options
    if not (program := shutil.which(options.schemathesis)):
        bench.check(False, "schemathesis is missing: install it, or give --schemathesis")
        return
    if os.environ.get(_INSIDE):
        with listening_hub() as hub:
            bench.variables |= hub.variables
            # With the alias, a made-up name of a model is not the end of a request.
            anything = f"*={bench.folder / 'first.gguf'}"
            flags = ("--max-tokens", 4, "--context", 1024, "--alias", anything)
            with bench.scripted(*flags, vision=True, blank=True) as server:
                _examine(bench, server, Path(program).absolute())
        return
    # Made-up requests may name any address. In a network of its own there is only loopback.
    again = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
    again += ["sh", sys.executable, "-m", "benchmarks.stress", "description"]
    names = ("examples", "seed", "minutes", "schemathesis")
    again += [f"--{name}={getattr(options, name)}" for name in names]
    inside = os.environ | {_INSIDE: "1", "no_proxy": "127.0.0.1"}
    signal.alarm(0)  # It keeps its own time. Killed from here, it would leave its server behind.
    inner = subprocess.run(again, env=inside, check=False)
    bench.check(inner.returncode == 0, "all of that, in a network namespace")


def _examine(bench, server, program):
    options = bench.options
    command = [program, "run", f"{server.url}/openapi.json", "--exclude-path", "/quit"]
    command += ["--checks", "not_a_server_error", "--phases", "coverage,fuzzing"]
    command += [f"--max-examples={options.examples}", f"--seed={options.seed}"]
    command += ["--suppress-health-check=all", "--warnings=off", "--max-redirects=0"]
    command += ["--request-timeout=120", "--generation-database=none", "--no-shrink"]
    ran = subprocess.run(command, cwd=bench.folder, check=False)
    bench.check(ran.returncode == 0, "schemathesis found nothing")
    # These include streams that failed after their 200.
    statuses = _statuses(server.http.get("/metrics").text)
    bench.check(max(statuses) < "500", f"the server counted {dict(sorted(statuses.items()))}")
    _, _, traceback = server.log.partition("Traceback")
    bench.check(not traceback, f"its log has no traceback{traceback[:4000]}")


def _statuses(metrics):
    statuses = Counter()
    for family in text_string_to_metric_families(metrics):
        for sample in family.samples:
            if sample.name == "ingle_requests_total":
                statuses[sample.labels["status"]] += int(sample.value)
    return statuses
