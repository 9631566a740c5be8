"""ggml's RPC server as a program, for one client: its parent. It ends when its input closes.

It prints its port and its kernels, and then the port of the client that it serves.
"""

import ctypes
import os
import sys
import threading
import time
from typing import Any

import psutil

from ingle.backends.ggml import kernels
from ingle.backends.ggml.binding.libllama import library
from ingle.errors import LoadError

_CPU = 0


def description() -> str:
    lib = library()
    return " ".join([lib.build, *lib.features, kernels.in_use().name])


def _socket(status: str) -> Any:
    """ggml tells nobody of its sockets."""
    while True:
        for socket in psutil.Process().net_connections("tcp4"):
            if socket.status == status:
                return socket
        time.sleep(0.001)


def _admit_one() -> None:
    listening = _socket(psutil.CONN_LISTEN)
    print(listening.laddr.port, description(), flush=True)
    client = _socket(psutil.CONN_ESTABLISHED)
    # The server trusts whoever connects. Without its listening socket, nobody else can.
    if sys.platform != "win32":
        os.dup2(os.open(os.devnull, os.O_RDONLY), listening.fd)
    print(client.raddr.port, flush=True)


def _end_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def main(threads: int, choice: str) -> None:
    try:
        lib = library()
    except LoadError as error:
        sys.exit(error.message)
    kernels.use(choice)
    for work in (_end_with_parent, _admit_one):
        threading.Thread(target=work, daemon=True).start()
    cpu = ctypes.c_void_p(lib.ggml_backend_dev_by_type(_CPU))
    lib.ggml_backend_rpc_start_server(b"127.0.0.1:0", None, threads, 1, ctypes.byref(cpu))
    print(f"ggml's RPC server stopped: {lib.take_error()}", file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
