"""Lets the step loop and an image encoder take turns on the CPU.

Each computes with a team of threads that spin while they wait, so two at once would both crawl.
"""

import threading
import time

_LONGEST_REST = 0.1


class _Cores:
    """A lock that goes to whoever was waiting for it."""

    def __init__(self) -> None:
        self._busy = threading.Lock()
        self._next = threading.Lock()
        self._turn_began = 0.0
        self._waited = 0.0

    def __enter__(self) -> None:
        asked = time.monotonic()
        with self._next:
            self._busy.acquire()
        self._turn_began = time.monotonic()
        self._waited = self._turn_began - asked

    def __exit__(self, *_: object) -> None:
        self._busy.release()

    def make_way(self) -> None:
        """Called by the holder between short pieces of work. Gives a waiter about half the time."""
        held = time.monotonic() - self._turn_began
        if self._next.locked() and held >= self._waited:
            self.__exit__()
            time.sleep(min(held, _LONGEST_REST))
            self.__enter__()


CORES = _Cores()
"""There is one for the process, since draft models use the same cores."""
