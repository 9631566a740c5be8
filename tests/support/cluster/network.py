"""Machines on a switch, made of network namespaces. The host's own network is never touched.

    with network(3) as (a, b, c), node(tmp_path / "a", machine=a) as server:
        with a.captured(tmp_path / "a.pcap"): ...
        with a.cut_off(): ...

The bridge has a namespace of its own. Use a node's `http`, `post`, `reply` and `chunks`, which
connect from inside its namespace and so work during a partition too.
"""

import ctypes
import os
import re
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import pytest

from tests.support.server.process import wait_until

_NETWORK_NAMESPACE = 0x40000000
_DROP = """table inet cut {{
    chain in {{ type filter hook input priority 0; iifname "eth0" {to_port} drop; }}
    chain out {{ type filter hook output priority 0; oifname "eth0" {from_port} drop; }}
}}"""


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{' '.join(command)}: {done.stderr}"


class Machine:
    def __init__(self, namespace, address):
        self.namespace = namespace
        self.address = address
        self.prefix = ("ip", "netns", "exec", namespace)
        """Runs a command there, as the same process."""

    @contextmanager
    def inside(self):
        """Sockets that this thread makes meanwhile belong to the machine."""
        own, there = Path("/proc/thread-self/ns/net"), Path("/run/netns", self.namespace)
        with own.open() as before, there.open() as after:
            _enter(after)
            try:
                yield
            finally:
                _enter(before)

    def client(self, url):
        machine = self

        class Transport(httpx2.HTTPTransport):
            def handle_request(self, request):
                with machine.inside():
                    return super().handle_request(request)

        return httpx2.Client(base_url=url, timeout=120, trust_env=False, transport=Transport())

    @contextmanager
    def cut_off(self, port=None):
        """Packets vanish, and nobody is told: all of them, or those of one of its TCP ports."""
        to_port, from_port = (f"tcp dport {port}", f"tcp sport {port}") if port else ("", "")
        rules = _DROP.format(to_port=to_port, from_port=from_port)
        _run(*self.prefix, "nft", "-f", "-", input=rules)
        try:
            yield
        finally:
            _run(*self.prefix, "nft", "delete", "table", "inet", "cut")

    def busiest_port(self):
        """This end of the connection that has sent the most."""
        ss = ("ss", "-HOtin", "state", "established")
        listing = subprocess.check_output([*self.prefix, *ss], text=True)
        found = re.findall(rf" {self.address}:(\d+) +\S+:\d+ .* bytes_acked:(\d+)", listing)
        return max(found, key=lambda each: int(each[1]))[0]

    @contextmanager
    def captured(self, file):
        """Afterwards the file holds all that passed its cable."""
        log = file.with_suffix(".log")
        tcpdump = ("tcpdump", "-i", "eth0", "-n", "-U", "--immediate-mode", "-w", "-")
        with file.open("wb") as packets, log.open("w") as messages:
            process = subprocess.Popen([*self.prefix, *tcpdump], stdout=packets, stderr=messages)
        try:
            wait_until(lambda: "listening on" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.terminate()
            process.wait()


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _NETWORK_NAMESPACE):
        raise OSError(ctypes.get_errno(), "setns failed")


@contextmanager
def _namespace(name):
    made = subprocess.run(["ip", "netns", "add", name], capture_output=True, text=True)
    if made.returncode:
        pytest.skip(f"network namespaces cannot be made here: {made.stderr.strip()}")
    try:
        yield name
    finally:
        _run("ip", "netns", "delete", name)


@contextmanager
def network(count):
    if os.name != "posix" or os.geteuid():
        pytest.skip("network namespaces need root")
    if absent := [program for program in ("ip", "nft", "tcpdump") if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(absent)}")
    name = f"ingle-{secrets.token_hex(4)}"
    with ExitStack() as stack:
        switch = ("ip", "-n", stack.enter_context(_namespace(name)), "link")
        _run(*switch, "add", "switch", "up", "type", "bridge", "mcast_snooping", "0")
        machines = []
        for number in range(1, count + 1):
            namespace = stack.enter_context(_namespace(f"{name}-{number}"))
            machine, ip = Machine(namespace, f"10.77.0.{number}"), ("ip", "-n", namespace)
            cable = ("type", "veth", "peer", "name", "eth0", "netns", namespace)
            _run(*switch, "add", f"port{number}", "up", "master", "switch", *cable)
            _run(*ip, "address", "add", f"{machine.address}/24", "dev", "eth0")
            _run(*ip, "link", "set", "eth0", "up")
            _run(*ip, "link", "set", "lo", "up")
            machines.append(machine)
        yield machines
