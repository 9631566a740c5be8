"""The real survey, fitting and budget for full-size models, on made-up machines."""

import functools
import time
from dataclasses import dataclass, replace

from ingle import machine, wire
from ingle.backends.ggml.binding import devices
from ingle.backends.ggml.binding.devices import Gpu
from ingle.backends.ggml.embedding.embedder import MEAN
from ingle.backends.ggml.embedding.sizing import fit
from ingle.backends.ggml.memory import planning
from ingle.backends.ggml.memory.planning import Planner
from ingle.backends.ggml.model import outline_of
from ingle.fileformats.gguf_header import read_header
from ingle.pool.memory_budget import Phase, PoolBudget
from ingle.settings import ModelOptions
from ingle.types import Memory
from ingle.worker.cache_memory import ram_tier
from ingle.worker.memory_budget import WorkerBudget
from tests.pool.test_memory_budget import Tenant
from tests.support.backends.full_size import SKETCHES, hole

MIB, GIB = 2**20, 2**30


@dataclass(frozen=True)
class Computer:
    available: float
    """GiB of host memory, as psutil gives it."""
    gpus: tuple[Gpu, ...] = ()
    working_set: int | None = None


def pc(*cards, available=28):
    """A desktop takes 600 MiB of each card."""
    sizes = enumerate((int(size * GIB) for size in cards), 1)
    return Computer(available, tuple(Gpu("card", n - 600 * MIB, n, handle=at) for at, n in sizes))


def mac(memory, available):
    size = memory * GIB * 3 // 4 if memory > 36 else memory * GIB * 2 // 3
    return Computer(available, (Gpu("Apple", size, size, True, handle=1),), size)


class Desk:
    def __init__(self, folder, monkeypatch):
        self.files = functools.cache(lambda name: SKETCHES[name]().write(folder / f"{name}.gguf"))
        self._patch, self.projector = monkeypatch, hole(folder / "projector.gguf", 920_000_000)

    def use(self, computer, limit=None):
        self.budget, self.gpus = PoolBudget(limit), list(computer.gpus)
        self.loaded, self.loads = {}, []
        self._patch.setattr(machine, "free_memory", lambda: int(computer.available * GIB))
        self._patch.setattr(machine, "metal_working_set", lambda: computer.working_set)
        self._patch.setattr(devices, "gpus", lambda: self.gpus)
        # The made-up devices cannot hold an outline.
        self._patch.setattr(
            planning, "outline_of", lambda path, header, _: outline_of(path, header)
        )
        return self

    def worker_budget(self, name="model"):
        self.tenant = tenant = Tenant(self.budget, name)

        def send(report):
            if isinstance(report, wire.Claim):
                self.budget.ask(tenant, report, budget.receive)
                for other in [*self.loaded.values()]:
                    if other.told_to_go:
                        self._unload(other)
            elif isinstance(report, wire.Release):
                self.budget.release(tenant, report.memory)
            else:
                budget.receive(wire.Offers(()))

        budget = WorkerBudget(send)
        budget._process = 100 * MIB
        return budget

    def plan(self, name, sees=False, has_images=False, **options):
        projector = self.projector if sees else None
        self._budget = self.worker_budget(name)
        self.planner = Planner(
            self.files(name),
            ModelOptions(**options),
            self._budget,
            projector,
            has_images=has_images,
        )
        self.planned = self.planner.plan()
        self.planner.log_shortfalls(plan := self.planned.plan)
        assert self.budget.held(self.tenant) == self.planned.memory + Memory(100 * MIB)
        return plan

    def ask(self, name):
        """As a request does. `loads` gets the name and the context, or the embedder's layers."""
        if name not in self.loaded:
            if name == "embedder":
                header = read_header(self.files(name))
                outcome = fit(header, MEAN, ModelOptions(), self.worker_budget(name))[1].gpu_layers
            else:
                outcome = self.plan(name).layout.cells
                ram_tier(ModelOptions(), self._budget)
            self.loads.append((name, outcome))
            self.loaded[name] = self.tenant.becomes(Phase.IDLE)
            self._occupy(self.budget.held(self.tenant).gpu)
        self.loaded[name].last_used = time.time()

    def _unload(self, tenant):
        del self.loaded[tenant.name]
        self._occupy(-self.budget.held(tenant).gpu)
        self.budget.forget(tenant)

    def _occupy(self, size):
        self.gpus[:1] = [replace(gpu, free=gpu.free - size) for gpu in self.gpus[:1]]
