"""Claims memory on several nodes for a model that fits none, and connects to them."""

from dataclasses import dataclass, replace
from itertools import groupby

from ingle.backends.contract import LEAST_CONTEXT, ClusterBudget, InsufficientMemory
from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.memory.fitting import Capacity, Fitting
from ingle.backends.ggml.memory.footprint import Footprint, MemoryPlan
from ingle.backends.ggml.rpc.partition import Partition, cut, part_of
from ingle.errors import NO_OTHER_NODE, LoadError
from ingle.machine import size_text
from ingle.types import Loan, Memory, Offer, Share

_BUILD = "a build of llama.cpp with RPC: run `make native` in Ingle's folder"


@dataclass(frozen=True, slots=True)
class Split:
    plan: MemoryPlan
    shares: tuple[Share, ...]
    """The leader's first."""
    loans: tuple[Loan, ...]
    """One for each further share."""

    def connect(self, blocks: int) -> list[tuple[int, int]]:
        """Each lender's device, with its count of layers.

        llama.cpp counts all the file's `blocks`, also those at the end that it does not load.
        """
        lib, remote = library(), []
        for share, loan in zip(self.shares[1:], self.loans, strict=True):
            # It is never freed, and so ggml keeps the one connection that the tunnel takes.
            if not (backend := lib.ggml_backend_rpc_init(loan.endpoint.encode(), 0)):
                raise LoadError(f"Cannot use the node {share.node}: {lib.take_error()}")
            end = max(blocks, share.end) if share is self.shares[-1] else share.end
            remote.append((lib.ggml_backend_get_device(backend), end - share.start))
        return remote

    def kernels(self, own: str) -> list[tuple[str, int]]:
        """How each run of layers is computed. Among like nodes, the cut changes no logit."""
        kinds = own, *(loan.kernels for loan in self.loans)
        layers = [
            kind
            for kind, share in zip(kinds, self.shares, strict=True)
            for _ in range(share.start, share.end)
        ]
        return [(kind, len(list(run))) for kind, run in groupby(layers)]


def split(fitting: Fitting, budget: ClusterBudget, alone: InsufficientMemory) -> Split:
    """Raises `alone`, this node's refusal, with the reason why the cluster is no help."""
    if not (offers := budget.offers()):
        raise alone
    if not library().has_rpc:
        raise _refusal(alone, f"To split it over the cluster, this node needs {_BUILD}.")
    if fitting.options.gpu_layers:
        raise _refusal(alone, "A split model runs on CPUs: leave out --gpu-layers to split it.")
    whole, on_cpus = fitting.footprint, MemoryPlan(fitting.wanted.layout, projector="host")
    fitting = replace(fitting, wanted=on_cpus)
    able = [offers[0], *(offer for offer in offers[1:] if offer.can_rpc)]
    for least in (*map(fitting.sized, fitting.contexts), fitting.smallest):
        # As on one node, a long context leaves a quarter of what was spare.
        cells = least.layout.cells
        cells += 0 if cells in fitting.small_contexts else (cells - LEAST_CONTEXT) // 3
        if parts := cut(whole, least.resized(cells=cells), able):
            return _claim(least, fitting, parts, budget)
    raise _refusal(alone, _shortage(whole, least, offers) if len(offers) > 1 else NO_OTHER_NODE)


def _claim(
    least: MemoryPlan, fitting: Fitting, parts: list[Partition], budget: ClusterBudget
) -> Split:
    leader, loans, held, plan = parts[0], {}, Memory(), fitting.wanted
    # All leaders go through the nodes in this one order, so no two can wait for each other.
    for part in sorted(parts, key=lambda part: part.offer.node):
        if part is leader:
            granted = held = budget.claim(part.footprint.of(least), part.footprint.of(plan))
        else:
            loans[part.start] = budget.borrow(part.share(least), part.share(plan).size)
            granted = Memory(loans[part.start].granted)
        plan = Fitting(plan, part.footprint, fitting.options).grow(least, Capacity(granted))
    budget.release(held - leader.footprint.of(plan))
    shares = tuple(part.share(plan) for part in parts)
    return Split(plan, shares, tuple(loans[part.start] for part in parts[1:]))


def _refusal(alone: InsufficientMemory, reason: str) -> InsufficientMemory:
    advice, lacks_nodes = f"{reason} {alone.advice}", reason == NO_OTHER_NODE
    return InsufficientMemory(alone.shortage, alone.most, advice, lacks_nodes=lacks_nodes)


def _shortage(whole: Footprint, plan: MemoryPlan, offers: tuple[Offer, ...]) -> str:
    own, *others = offers
    layers = len(whole.layers) - 1
    base = part_of(whole, own, 0, 0, leads=True).share(plan).size
    rest = part_of(whole, others[0], 0, layers, leads=False).share(plan).size
    rooms = [f"{own.node} has {size_text(max(0, own.most))}"] + [
        f"{each.node} has {size_text(each.most)}" if each.can_rpc else f"{each.node} needs {_BUILD}"
        for each in others
    ]
    return (
        f"Split in whole layers, it needs at least {size_text(base + rest)}, of which "
        f"{size_text(base)} on this node. But {', and '.join(rooms)}."
    )
