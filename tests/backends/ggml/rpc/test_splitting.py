"""The policy of splitting a model over nodes, on numbers."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingle.backends.contract import InsufficientMemory
from ingle.backends.ggml.memory.fitting import Fitting
from ingle.backends.ggml.memory.footprint import Footprint, MemoryPlan
from ingle.backends.ggml.rpc import splitting
from ingle.backends.ggml.rpc.partition import cut
from ingle.backends.ggml.runner import ContextLayout
from ingle.settings import ModelOptions
from ingle.types import Loan, Memory, Offer, Share

MIB = 2**20
LAYOUT = ContextLayout(
    cells=32768, slots=32, step_tokens=512, step_outputs=96, rollback=0, threads=1
)
SMALL = MemoryPlan(replace(LAYOUT, cells=768))
# Ten layers of 100 MiB, each with 10 MiB of state for the small plan. A lender adds 1 MiB to each.
MODEL = Footprint(
    layers=(*[100 * MIB] * 10, 50 * MIB),
    host_weights=50 * MIB,
    tied=50 * MIB,
    per_cell=100 * 1024,
    cell_layers=tuple(range(10)),
)
ALONE = InsufficientMemory("It is too large.", Memory(), "Choose a smaller model.")


def offer(node, spare, most=None, can_rpc=True, overhead=0):
    return Offer(node, can_rpc, spare * MIB, (most or spare) * MIB, overhead * MIB)


def layers(*offers, model=MODEL):
    parts = cut(model, SMALL, offers)
    return parts and {part.offer.node: part.end - part.start for part in parts}


def test_the_fewest_nodes_are_used_and_those_with_most_room():
    assert layers(offer("a", 400), offer("b", 300), offer("c", 800)) == {"a": 3, "c": 7}
    assert layers(offer("a", 400), offer("b", 300), offer("c", 700)) == {"a": 3, "b": 2, "c": 5}


def test_layers_go_by_free_memory():
    assert layers(offer("a", 500), offer("b", 1500)) == {"a": 2, "b": 8}


def test_a_leader_may_have_no_layers_but_needs_room_for_the_embedding():
    assert layers(offer("a", 60), offer("b", 2000)) == {"a": 0, "b": 10}
    assert layers(offer("a", 40), offer("b", 2000)) is None


def test_a_further_node_is_better_than_making_a_busy_model_go():
    busy = offer("b", 300, most=2000)
    assert layers(offer("a", 400), busy, offer("c", 700)).keys() == {"a", "b", "c"}
    assert layers(offer("a", 400), busy, offer("c", 200)).keys() == {"a", "b"}


def test_state_is_counted_where_its_layers_are():
    hybrid = replace(MODEL, cell_layers=(8, 9))
    leader, lender = cut(hybrid, SMALL, [offer("a", 560), offer("b", 640, overhead=30)])
    assert leader.share(SMALL) == Share("a", 0, 5, 550 * MIB)
    assert lender.share(SMALL) == Share("b", 5, 10, (505 + 100 + 30) * MIB)


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.integers(1, 300), min_size=3, max_size=12),
    st.lists(st.integers(0, 1500), min_size=2, max_size=5),
)
def test_each_layer_is_on_one_node_that_has_room_for_it(sizes, rooms):
    model = Footprint(tuple(size * MIB for size in sizes))
    parts = cut(model, SMALL, [offer(str(node), room) for node, room in enumerate(rooms)])
    if parts is None:
        assert rooms[0] < sizes[-1] or max(rooms[1:]) < sum(sizes[:-1]) + len(sizes)
        return
    assert (parts[0].offer.node, parts[0].start, parts[-1].end) == ("0", 0, len(sizes) - 1)
    assert all(before.end == after.start < after.end for before, after in pairwise(parts))
    assert all(part.share(SMALL).size <= part.offer.spare for part in parts)


class Cluster:
    """Grants each node's whole offer, if it is wanted."""

    def __init__(self, *offers):
        self._offers = offers
        self.asked = []
        self.held = Memory()

    def offers(self):
        return self._offers

    def claim(self, least, wanted, gpu_free=None):
        self.held = Memory(self._grant(self._offers[0].node, least.host, wanted.host))
        return self.held

    def borrow(self, least, wanted):
        return Loan(self._grant(least.node, least.size, wanted), "", "plain")

    def release(self, memory):
        self.held -= memory

    def _grant(self, node, least, wanted):
        self.asked.append(node)
        most = next(each.most for each in self._offers if each.node == node)
        assert least <= most
        return min(most, wanted)


@pytest.fixture(autouse=True)
def build(monkeypatch):
    build = SimpleNamespace(has_rpc=True)
    monkeypatch.setattr(splitting, "library", lambda: build)
    return build


def split(cluster, **options):
    wanted = MemoryPlan(replace(LAYOUT, cells=options.get("context", LAYOUT.cells)))
    return splitting.split(Fitting(wanted, MODEL, ModelOptions(**options)), cluster, ALONE)


def refusal(cluster, **options):
    with pytest.raises(InsufficientMemory) as raised:
        split(cluster, **options)
    assert not cluster.asked
    return raised.value.message


def test_every_leader_claims_in_the_order_of_the_nodes():
    offers = [offer(node, 600) for node in "abc"]
    for first in range(3):
        cluster = Cluster(*offers[first:], *offers[:first])
        split(cluster)
        assert cluster.asked == ["a", "b", "c"]


def test_the_context_is_what_the_tightest_node_allows_and_the_rest_is_given_back():
    cluster = Cluster(offer("a", 1200), offer("b", 1000))
    result = split(cluster)
    assert [(share.start, share.end) for share in result.shares] == [(0, 5), (5, 10)]
    assert result.plan.layout.cells == 9216
    assert cluster.held.host == result.shares[0].size < 1100 * MIB


def test_the_context_shrinks_before_a_model_is_refused():
    assert split(Cluster(offer("a", 620), offer("b", 570))).plan.layout.cells == 1024


def test_a_refusal_gives_the_sizes():
    cluster = Cluster(offer("a", 400), offer("b", 300), offer("c", 9000, can_rpc=False))
    assert refusal(cluster, context=768) == (
        "It is too large. Split in whole layers, it needs at least 1.13 GiB, of which 50 MiB on "
        "this node. But a has 400 MiB, and b has 300 MiB, and c needs a build of llama.cpp with "
        "RPC: run `make native` in Ingle's folder. Choose a smaller model."
    )


def test_other_refusals_name_their_cause(build):
    roomy = Cluster(offer("a", 900), offer("b", 900))
    assert refusal(Cluster()) == ALONE.message
    with pytest.raises(InsufficientMemory, match="No other node has joined") as lone:
        split(Cluster(offer("a", 400)))
    assert lone.value.lacks_nodes
    assert "leave out --gpu-layers" in refusal(roomy, gpu_layers=3)
    build.has_rpc = False
    assert "this node needs a build of llama.cpp with RPC: run `make native`" in refusal(roomy)


def test_the_cut_is_in_the_state_key_only_where_kernels_differ():
    even, uneven = (split(Cluster(offer("a", size), offer("b", 1000))) for size in (1000, 700))
    assert even.shares[0].end != uneven.shares[0].end
    assert even.kernels("plain") == uneven.kernels("plain")
    assert even.kernels("repacked") != uneven.kernels("repacked")
