"""`ingle serve` under the real `mlx.launch`, with two ranks on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.server.process import Server, command, environment, wait_until


def _free_ports(count):
    """The first of so many in a row. They lie below those that the system hands out by itself."""
    for first in range(20000 + os.getpid() % 1000 * 10, 32000, count):
        with suppress(OSError), ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return first
    raise AssertionError("no ports are free")


class Launched:
    def __init__(self, launcher, folder):
        self.launcher = launcher
        self.folder = folder
        self._seen = set()

    @property
    def log(self):
        return (self.folder / "server.log").read_text()

    def rank(self, number):
        children = psutil.Process(self.launcher.pid).children()
        return next(each for each in children if each.environ()["MLX_RANK"] == str(number))

    def running(self):
        """Whatever the launcher has started and still lives, orphans too."""
        with suppress(psutil.Error):
            self._seen.update(psutil.Process(self.launcher.pid).children(recursive=True))
        living = []
        for process in self._seen:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    living.append(process)
        return living

    def server(self):
        def is_ready():
            self.running()
            assert self.launcher.poll() is None, self.log
            return "Ready at" in self.log

        wait_until(is_ready, seconds=240)
        self.running()
        presence = self.folder / "home" / "servers" / f"{self.rank(0).pid}.json"
        return Server(self.rank(0), self.folder, json.loads(presence.read_text())["server"]["url"])

    def wait_for_the_end(self):
        wait_until(lambda: not self.running() and self.launcher.poll() is not None, seconds=240)


@contextmanager
def launched(folder, *flags, ranks=2):
    folder.mkdir(exist_ok=True)
    port = _free_ports(ranks + 1)
    launch = [Path(sys.executable).with_name("mlx.launch"), "--backend", "ring", "-n", ranks]
    serve = command("serve", "--port", 0, "--cluster-port", port + ranks, *flags)
    with (folder / "server.log").open("w") as output:
        launcher = subprocess.Popen(
            list(map(str, [*launch, "--hosts", "127.0.0.1", "-p", port, "--", *serve])),
            env=environment(folder),
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )
    run = Launched(launcher, folder)
    try:
        # The launcher polls without a pause. On two cores the ranks would hardly get a turn.
        wait_until(lambda: len(run.running()) >= ranks or launcher.poll() is not None)
        for thread in psutil.Process(launcher.pid).threads():
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, thread.id, 19)
        yield run
    finally:
        for process in run.running():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        launcher.kill()
        launcher.communicate()
