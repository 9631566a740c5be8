"""A package index on loopback, with small stand-ins for the engine's wheels and NVIDIA's.

A stand-in is a shared library that links to the real engine, so Ingle loads and runs it. One for a
GPU differs in two functions, by which the CPU passes for a card.
"""

import functools
import subprocess
import sys
import sysconfig
import threading
import zipfile
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

GPU_CODE = "void ggml_backend_cuda_reg(void) {}"
CARD = """
struct props { const char *name, *description; unsigned long free, total; int type; };
void ggml_backend_dev_get_props(void *device, struct props *props) {
    *props = (struct props){"GPU0", "Test card", 1 << 30, 1 << 30, 1};
}
"""


def shared_library(path, source, *needed):
    """Each needed library is found by its own name if it has one, and otherwise by its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".c").write_text(source)
    compiler = sys.executable, "-m", "ziglang", "cc", "-shared", "-nostdlib", "-O1"
    linking = f"-Wl,-soname,{path.name}", "-Wl,--no-as-needed", *needed
    subprocess.run([*compiler, path.with_suffix(".c"), *linking, "-o", path], check=True)
    return path


def publish(index, name, version, files, metadata="", scripts="", tag="py3-none"):
    tag += "-" + sysconfig.get_platform().replace("-", "_")
    stem = f"{name.replace('-', '_')}-{version}"
    files = files | {
        f"{stem}.dist-info/METADATA": (
            f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"
        ),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        f"{stem}.dist-info/entry_points.txt": f"[console_scripts]\n{scripts}\n",
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(f"{file},,\n" for file in (*files, record))
    (index / name).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(index / name / f"{stem}-{tag}.whl", "w") as wheel:
        for file, content in files.items():
            wheel.writestr(file, content)


class _Listing(SimpleHTTPRequestHandler):
    """A folder's listing is a valid page of an index."""

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(_Listing, directory=folder)
    ) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{http.server_port}"
        finally:
            http.shutdown()


def nvidia_smi(folder, driver, cards):
    """A program that answers as NVIDIA's does, for cards of these compute capabilities."""
    rows = "".join(f"Test card, {card}\\n" for card in cards)
    program = folder / "nvidia-smi"
    program.write_text(f'#!/bin/sh\n[ $# = 0 ] && echo "| {driver}    |" || printf "{rows}"\n')
    program.chmod(0o755)
    return program
