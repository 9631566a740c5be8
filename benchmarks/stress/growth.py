"""Jobs at a usual size and at ten times that, on a model that costs nothing."""

import secrets

from benchmarks.stress.gauges import cpu_seconds, forget_peak, peak_mib, processes_of, resident_mib
from tests.support.server.process import CHAT, user

MOST_GROWTH = 15
"""Ten, and room for noise. A quadratic cost would give a hundred."""
NOISE_MIB = 16
_ROUNDS = 3
_RESPONSES = "/v1/responses"


def _text(tokens):
    """Never cached."""
    return secrets.token_hex(tokens // 2)


def _turns(count):
    return [{"role": ("assistant", "user")[n % 2], "content": _text(16)} for n in range(count)]


def _tools(server, count):
    def tool(name):
        properties = {_text(6): {"type": kind} for kind in ("string", "integer", "boolean")}
        return {"function": {"name": name, "parameters": {"properties": properties}}}

    tools = [tool(_text(12)) for _ in range(count)]
    server.reply(messages=user("Hi"), tools=tools, tool_choice="required")


def _one_turn(server, count):
    thought = {"type": "reasoning", "content": [{"text": _text(16)}]}
    call = {"type": "function_call", "name": "f", "arguments": "{}"}
    server.reply(_RESPONSES, input=[*user(_text(16)), *[thought, call] * (count // 2 - 1)])


def _results(server, count):
    calls = [{"function": {"name": _text(8)}} for _ in range(count - 2)]
    results = [{"role": "tool", "tool_name": call["function"]["name"]} for call in calls]
    messages = [*user(_text(16)), {"role": "assistant", "tool_calls": calls}, *results[::-1]]
    server.reply("/api/chat", messages=messages, stream=False, options={"num_predict": 1})


def _conversations(server, count):
    for _ in range(count):
        server.reply(messages=user(_text(600)), max_tokens=1)


def _stored(server, count):
    for _ in range(count):
        server.reply(_RESPONSES, input=_text(100), max_output_tokens=1)


def _sending(path, body):
    return lambda server, size: server.reply(path, **body(size))


# (the usual size, the work, how often it is timed)
JOBS = {
    "prompt tokens": (50_000, _sending(CHAT, lambda n: {"messages": user(_text(n))}), _ROUNDS),
    "reply tokens": (
        3000,
        _sending(CHAT, lambda n: {"messages": user(_text(16)), "max_tokens": n}),
        _ROUNDS,
    ),
    "chat messages": (1000, _sending(CHAT, lambda n: {"messages": _turns(n)}), _ROUNDS),
    "Anthropic messages": (
        1000,
        _sending("/v1/messages", lambda n: {"messages": _turns(n)}),
        _ROUNDS,
    ),
    "Responses items in one turn": (1000, _one_turn, _ROUNDS),
    "Ollama tool results": (1000, _results, _ROUNDS),
    "tools": (100, _tools, _ROUNDS),
    "cached conversations": (200, _conversations, 1),
    "stored responses": (100, _stored, 1),
}


def run(bench):
    for what, (usual, work, rounds) in JOBS.items():
        # A server for each, or memory that an earlier job freed would hide this one's.
        with bench.scripted("--context", 2**21, blank=True) as server:
            server.http.timeout = None  # --minutes is the limit
            work(server, 4)
            processes = processes_of(server)
            forget_peak(processes)
            idle, seconds, rises = resident_mib(processes), [], []
            for size in (usual, 10 * usual):
                seconds.append(min(_timed(work, server, size) for _ in range(rounds)))
                rises.append(peak_mib(processes) - idle)
        growth = seconds[1] / seconds[0]
        bench.check(
            growth <= MOST_GROWTH and rises[1] <= MOST_GROWTH * rises[0] + NOISE_MIB,
            f"{usual:,} and {10 * usual:,} {what}: {seconds[0]:.2f} and {seconds[1]:.2f} CPU s "
            f"({growth:.1f} times), {rises[0]:.0f} and {rises[1]:.0f} MiB",
        )


def _timed(work, server, size):
    processes = processes_of(server)
    began = cpu_seconds(processes)
    work(server, size)
    return cpu_seconds(processes) - began
