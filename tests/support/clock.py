"""An event loop on a simulated clock, which jumps whenever all tasks are waiting for time.

Sockets on loopback deliver at once, so a server and its clients can share the loop, and the
clients' timeouts then run on the same clock.
"""

import asyncio
import selectors


class _JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        ready = super().select(None if timeout is None else min(timeout, 0.001))
        if not ready and timeout:
            self.now += timeout
        return ready


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _JumpingSelector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now

    def run_in_executor(self, executor, function, *arguments):
        """In line, or the clock would jump while a thread works."""
        future = self.create_future()
        future.set_result(function(*arguments))
        return future


def run_simulated(coroutine):
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(coroutine)
