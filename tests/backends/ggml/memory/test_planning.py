"""Plans for full-size models: the real survey, fitting and budget, on made-up machines."""

import re
from dataclasses import replace

import pytest

from ingle.backends.contract import PHOTO_BYTES, InsufficientMemory
from ingle.backends.ggml.binding.devices import Gpu
from ingle.backends.ggml.memory.planning import Planner
from ingle.pool.memory_budget import Phase
from ingle.settings import ModelOptions
from ingle.types import Memory
from tests.support.backends.planning import GIB, MIB, Computer, Desk, mac, pc

AIM = 32768


@pytest.fixture
def desk(tmp_path, monkeypatch):
    return Desk(tmp_path, monkeypatch)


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
        (pc(available=7.5), None, "The first image will load it"),
    ],
)
def test_the_projector_goes_where_the_context_leaves_room(desk, caplog, computer, place, words):
    plan = desk.use(computer).plan("qwen3.5-9b", sees=True)
    assert (plan.projector, plan.layout.cells >= AIM) == (place, True)
    assert words in caplog.text if words else not caplog.text


@pytest.mark.parametrize(
    ("name", "computer"), [("qwen3.5-4b", mac(8, 4.5)), ("qwen3.5-9b", pc(available=8.3))]
)
def test_a_context_that_leaves_no_room_for_a_photo_is_shortened_once_there_is_one(
    desk, name, computer
):
    plan = desk.use(computer).plan(name, sees=True)
    assert plan.layout.cells >= AIM and desk.planner.postpones_projector(plan)
    plan = desk.use(computer).plan(name, sees=True, has_images=True)
    assert plan.projector and 8192 <= plan.layout.cells < AIM
    assert desk.budget.free().host >= PHOTO_BYTES


def test_a_context_that_was_asked_for_is_not_shortened_for_a_photo(desk):
    plan = desk.use(mac(8, 4.5)).plan("qwen3.5-4b", sees=True, context=AIM)
    assert not plan.projector
    assert not desk.planner.postpones_projector(plan), "another load would not help"


def test_a_plan_grows_only_as_far_as_a_photo_still_has_room(desk):
    for tenths in range(58, 72, 2):
        plan = desk.use(Computer(tenths / 10)).plan("qwen3.5-4b", sees=True, prompt_cache_size=0)
        assert desk.budget.free().host >= PHOTO_BYTES or not plan.projector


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
    with pytest.raises(
        InsufficientMemory, match=r"61 layers do not fit in .* and .*--gpu-layers 5\d"
    ):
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
    with pytest.raises(InsufficientMemory, match="GPU memory"):
        Planner(path, options, desk.worker_budget()).plan()
    planned = Planner(path, options, desk.worker_budget(), idle_gpus=True).plan()
    assert planned.plan.layout.cells > AIM


@pytest.mark.parametrize(
    ("name", "card", "cells", "gpu_layers"),
    [("phi-3-mini", 8, 12288, 33), ("qwen3-4b", 6, 17408, 37), ("qwen3-4b", 4, 8192, 29)],
)
def test_a_context_is_shortened_before_many_layers_leave(
    desk, caplog, name, card, cells, gpu_layers
):
    plan = desk.use(pc(card)).plan(name)
    assert (plan.layout.cells, plan.gpu_layers) == (cells, gpu_layers)
    fallen = re.search(r"--context 32768, with (\d+) of (\d+) layers on the CPU", caplog.text)
    assert desk.use(pc(card)).plan(name, context=AIM).gpu_layers == int(fallen[2]) - int(fallen[1])


def test_a_refusal_names_the_least_that_the_host_needs_beside_the_gpu(desk):
    with pytest.raises(
        InsufficientMemory, match=r"needs 10\.70 GiB of memory.* 11\.24 GiB of GPU memory"
    ):
        desk.use(pc(12, available=10)).plan("qwen3.6-35b-a3b")
    assert desk.use(pc(12, available=10.71)).plan("qwen3.6-35b-a3b").gpu_layers == 41


@pytest.mark.parametrize(
    ("name", "computer"),
    [("gemma-4-31b", mac(48, 20)), ("gemma-4-26b", mac(32, 12)), ("qwen3.5-4b", mac(8, 4.5))],
)
def test_ten_checkpoints_come_before_a_context_beyond_the_aim(desk, name, computer):
    layout = desk.use(computer).plan(name, sees=True).layout
    assert layout.cells >= AIM
    assert desk.budget.free().host >= 10 * desk.planner.footprint.checkpoint(layout) > 0


@pytest.mark.parametrize(
    ("chat", "card", "evicts"), [("gpt-oss-20b", 12, True), ("qwen3.5-9b", 8, False)]
)
def test_an_embedder_goes_to_the_cpu_and_leaves_a_chat_model_its_gpu(desk, chat, card, evicts):
    desk.use(pc(card))
    for name in [chat, "embedder"] * 3:
        desk.ask(name)
    [(_, cells), embedder] = desk.loads
    assert (cells >= AIM, embedder) == (True, ("embedder", 0))

    desk.use(pc(card))
    for name in ["embedder", chat] * 3:
        desk.ask(name)
    on_gpu, (_, cells), *again = desk.loads
    assert (on_gpu, cells >= AIM) == (("embedder", 7), True)
    assert again == [("embedder", 0)] * evicts


@pytest.mark.parametrize("computer", [Computer(10), pc(12)])
def test_two_models_that_take_turns_come_to_stay_and_the_first_keeps_its_aim(
    desk, caplog, computer
):
    desk.use(computer)
    for name in ["llama-3.2-3b", "other-3b"] * 5:
        desk.ask(name)
    *full, (_, second) = desk.loads
    assert [cells >= AIM for _, cells in full] == [True] * 3
    assert second >= 8192
    assert (
        "layers, which will run on the CPU" if computer.gpus else f"only {second} tokens"
    ) in caplog.text


def test_a_model_that_fills_a_mac_comes_to_leave_room_for_an_embedder(desk):
    desk.use(mac(32, 12))
    for name in ["qwen3.6-35b-a3b", "embedder"] * 4:
        desk.ask(name)
    assert (len(desk.loads), len(desk.loaded)) == (5, 2)


def test_no_context_is_cut_for_a_model_that_has_gone_out_of_use(desk):
    desk.use(Computer(10))
    for name in ("llama-3.2-3b", "other-3b", "llama-3.2-3b"):
        desk.ask(name)
    desk.tenant.last_used -= 600
    assert desk.plan("other-3b").layout.cells >= AIM
