"""Plans for full-size models: the real survey, fitting and budget, on made-up machines."""

import functools
import re
from dataclasses import dataclass, replace

import pytest

from ingle import machine, wire
from ingle.backends.contract import NoRoom
from ingle.backends.ggml import devices, planning
from ingle.backends.ggml.devices import Gpu
from ingle.backends.ggml.model import outline_of
from ingle.backends.ggml.planning import Planner, plan_context
from ingle.models.budget import Budget, Phase
from ingle.settings import ModelOptions
from ingle.types import Memory
from ingle.worker.room import PoolRoom
from tests.models.test_budget import Tenant
from tests.support.full_size import SKETCHES, hole

MIB, GIB = 2**20, 2**30
AIM = 32768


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


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full_size")
    return functools.cache(lambda name: SKETCHES[name]().write(folder / f"{name}.gguf"))


@pytest.fixture
def desk(files, monkeypatch, tmp_path):
    return Desk(files, monkeypatch, hole(tmp_path / "projector.gguf", 920_000_000))


class Desk:
    def __init__(self, files, monkeypatch, projector):
        self.files, self._patch, self.projector = files, monkeypatch, projector

    def use(self, computer, limit=None):
        self.budget, self.gpus = Budget(limit), list(computer.gpus)
        self._patch.setattr(machine, "free_memory", lambda: int(computer.available * GIB))
        self._patch.setattr(machine, "metal_working_set", lambda: computer.working_set)
        self._patch.setattr(devices, "gpus", lambda: self.gpus)
        # The made-up devices cannot hold an outline.
        self._patch.setattr(
            planning, "outline_of", lambda path, header, _: outline_of(path, header)
        )
        return self

    def room(self):
        self.tenant = tenant = Tenant(self.budget)

        def send(report):
            if isinstance(report, wire.Claim):
                self.budget.ask(tenant, report, room.receive)
            elif isinstance(report, wire.Release):
                self.budget.release(tenant, report.memory)
            else:
                room.receive(wire.Offers(()))

        room = PoolRoom(send)
        room._process = 100 * MIB
        return room

    def plan(self, name, sees=False, **options):
        projector = self.projector if sees else None
        self.planner = Planner(self.files(name), ModelOptions(**options), self.room(), projector)
        self.planned = self.planner.plan()
        self.planner.log_shortfalls(plan := self.planned.plan)
        assert self.budget.held(self.tenant) == self.planned.memory + Memory(100 * MIB)
        return plan


@pytest.mark.parametrize(
    ("name", "computer", "host_experts"),
    [
        ("gpt-oss-20b", pc(12), 3),
        ("qwen3.6-35b-a3b", pc(12), 24),
        ("qwen3.6-35b-a3b", pc(24), 0),
        ("gemma-4-26b", pc(24), 0),
        ("gemma-4-31b", mac(64, available=30), 0),
        ("qwen3.5-9b", pc(8), 0),
        ("qwen3.5-4b", mac(16, available=4.5), 0),
        ("qwen3.5-4b", mac(8, available=4.5), 0),
        ("gemma-4-31b", pc(16, 12), 0),
    ],
)
def test_an_agent_has_its_context_and_every_layer_is_on_the_gpu(
    desk, caplog, name, computer, host_experts
):
    plan = desk.use(computer).plan(name, sees=name != "gpt-oss-20b")
    footprint = desk.planner.footprint
    assert plan.layout.cells >= AIM
    assert plan.layout.slots >= 4
    assert (plan.gpu_layers, plan.host_experts) == (len(footprint.layers), host_experts)
    for size, gpu in zip(footprint.on_each_gpu(plan), computer.gpus, strict=True):
        assert size <= gpu.free
    assert (f"no room for the experts of {host_experts} of" in caplog.text) == bool(host_experts)


def test_with_all_experts_on_the_host_gpt_oss_has_its_whole_context(desk, caplog):
    plan = desk.use(pc(12)).plan("gpt-oss-20b", cpu_moe=True)
    assert (plan.layout.cells, plan.host_experts, caplog.text) == (131072, 24, "")
    plan = desk.use(pc(12)).plan("gpt-oss-20b", context=131072)
    assert (plan.gpu_layers, plan.host_experts) == (25, 9)


@pytest.mark.parametrize(
    ("computer", "place", "words"),
    [
        (pc(24), "gpu", ""),
        (pc(8), "host", "encoded on the CPU"),
        (pc(available=12), "host", ""),
        (pc(available=7.5), None, "loaded for each image"),
    ],
)
def test_the_projector_goes_where_the_context_leaves_room(desk, caplog, computer, place, words):
    plan = desk.use(computer).plan("qwen3.5-9b", sees=True)
    assert (plan.projector, plan.layout.cells >= AIM) == (place, True)
    assert words in caplog.text if words else not caplog.text


def test_layers_that_fall_to_the_cpu_get_a_warning_that_names_the_way_back(desk, caplog):
    plan = desk.use(pc(6.5)).plan("qwen3.5-9b")
    [warning] = caplog.messages
    assert f"no room for {33 - plan.gpu_layers} of 33 layers" in warning
    context = int(re.search(r"--context (\d+)", warning)[1])
    assert desk.use(pc(6.5)).plan("qwen3.5-9b", context=context).gpu_layers == 33


def test_a_limit_above_the_machines_memory_does_not_page_for_the_aim(desk, caplog):
    plan = desk.use(pc(available=3), limit=64 * GIB).plan("qwen3.5-9b")
    assert plan.layout.cells == 4096
    assert "only 4096 tokens" in caplog.text


def test_a_second_model_goes_to_the_other_gpu(desk):
    desk.use(pc(24, 24)).plan("gpt-oss-20b")
    first, [(handle, _)] = desk.tenant.becomes(Phase.IDLE), desk.planned.gpus
    busy = desk.gpus[handle - 1]
    desk.gpus[handle - 1] = replace(busy, free=busy.free - desk.planned.memory.gpu)
    desk.plan("qwen3.5-9b", context=AIM)
    assert desk.planned.gpus == ((3 - handle, 33),)
    assert not first.told_to_go


def test_layers_that_fit_the_sum_of_the_gpus_but_not_each_are_refused(desk):
    with pytest.raises(NoRoom, match=r"61 layers do not fit in .* and .*--gpu-layers 5\d"):
        desk.use(pc(10.4, 10.4)).plan("gemma-4-31b", gpu_layers=61)


def test_after_a_failed_allocation_every_gpu_in_use_gets_less(desk):
    before = desk.use(pc(16, 12)).plan("gemma-4-31b")
    after = desk.planner.smaller(desk.planned, on_host=False)
    sizes = (desk.planner.footprint.on_each_gpu(plan) for plan in (before, after.plan))
    assert all(0 < now <= 0.8 * then for then, now in zip(*sizes, strict=True))
    assert after.plan.layout.cells >= AIM
    assert desk.budget.held(desk.tenant) == after.memory + Memory(100 * MIB)


def test_after_a_failed_allocation_another_gpu_may_take_a_part(desk):
    assert desk.use(pc(24, 12)).plan("qwen3.5-9b", context=AIM).split == (33, 0)
    after = desk.planner.smaller(desk.planned, on_host=False).plan
    assert (after.gpu_layers, all(after.split)) == (33, True)


def test_a_forecast_may_ignore_what_else_is_on_the_gpu(desk):
    desk.use(Computer(28, (Gpu("card", GIB, 24 * GIB, handle=1),)))
    path, options = desk.files("qwen3.5-9b"), ModelOptions(gpu_layers=33)
    with pytest.raises(NoRoom, match="GPU memory"):
        plan_context(path, options, desk.room())
    assert plan_context(path, options, desk.room(), idle_gpus=True) > AIM
