"""Clients that read slowly or never, and a stop while they hold their connections."""

import time
from contextlib import ExitStack, closing

from benchmarks.stress.dialects import CHAT
from benchmarks.stress.gauges import have_ended, processes_of, resident_mib
from tests.support.server.process import user, wait_until

NEVER_READING = 8
TOKENS = 5000
# About 8 MB, which is more than the system buffers for a socket.
_LARGE = {"messages": user("Hi"), "max_tokens": TOKENS, "logprobs": True, "top_logprobs": 20}


def run(bench):
    with bench.scripted("--context", 2**16, blank=True) as server, ExitStack() as held:
        processes = processes_of(server)
        before = resident_mib(processes[:1])
        slow, *_ = (
            held.enter_context(closing(server.begin(**_LARGE, stream=True)))
            for _ in range(1 + NEVER_READING)
        )
        made = (1 + NEVER_READING) * TOKENS
        wait_until(lambda: server.metric("ingle_generated_tokens_total") >= made, 600)
        wait_until(lambda: not server.metric("ingle_running"))
        waiting = server.metric("ingle_open_requests") - 1
        bench.check(waiting, f"the model is free while {waiting:.0f} replies wait to be read")
        bench.note(f"they hold {resident_mib(processes[:1]) - before:.0f} MiB in the server")
        bench.check(server.post(messages=user("Hi")).status_code == 200, "another client is served")

        content, response = bytearray(), slow.getresponse()
        while piece := response.read(2**16):
            content += piece
            time.sleep(0.02)
        whole = CHAT.read(response.status, content, streamed=True) == ("a" * TOKENS, None)
        bench.check(whole, f"a slow reader gets all {len(content) / 1e6:.1f} MB")

        began = time.monotonic()
        server.process.terminate()
        status = server.process.wait(60)
        took = f"{time.monotonic() - began:.1f} s"
        is_clean = status == 0 and have_ended(processes)
        bench.check(is_clean, f"SIGTERM ends all processes in {took}, with status {status}")
