"""The workload for the work around a step, which shows on a model that is nearly free to run."""

from prometheus_client.parser import text_string_to_metric_families

from ingle.bench.figures import Metric
from ingle.bench.servers import Ingle
from ingle.bench.workloads import Attempt, Figures, throughput

SAMPLING = "sampling"
STREAMS = 32
_TOKENS = 64
_GREEDY = "greedy"
# In full, since the servers' defaults differ.
_UNFILTERED = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}
_SETTINGS = {
    # Without a `top_k`, llama-server computes a softmax of the whole vocabulary even for this.
    _GREEDY: _UNFILTERED | {"temperature": 0, "top_k": 1},
    "temperature 1": _UNFILTERED,
    "top_k 40": _UNFILTERED | {"top_k": 40},
}


def sampling(turn: Attempt) -> Figures:
    before = _counters(turn)
    rates = {name: throughput(turn, STREAMS, _TOKENS, **sent) for name, sent in _SETTINGS.items()}
    after = _counters(turn)
    figures = {
        Metric(f"sampling: {name}", "tokens/s", better="higher", floor=1): rate
        for name, rate in rates.items()
    }
    greedy = rates.pop(_GREEDY)
    for name, rate in rates.items():
        figures[Metric(f"sampling: {name} / greedy", "", better=None, minimum=0.85)] = rate / greedy
    if after:
        idle, steps = (after[name] - before[name] for name in ("ingle_idle_seconds", "ingle_steps"))
        figures[Metric("sampling: idle", "ms/step", better=None, ceiling=2)] = 1000 * idle / steps
    return figures


def _counters(turn: Attempt) -> dict[str, float]:
    """Ingle's metrics, each summed over its models. Empty for any other server."""
    if not (isinstance(turn.server, Ingle) if turn.server else turn.encode):
        return {}
    families = text_string_to_metric_families(turn.client.text("/metrics"))
    return {family.name: sum(sample.value for sample in family.samples) for family in families}
