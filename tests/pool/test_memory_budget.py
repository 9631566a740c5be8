"""The policy of the memory budget, on numbers."""

from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingle import machine, wire
from ingle.pool.memory_budget import Phase, PoolBudget
from ingle.types import Memory

MIB = 2**20
_CLOCK = count()


@dataclass(eq=False)
class Tenant:
    budget: PoolBudget
    name: str = "model"
    phase: Phase = Phase.LOADING
    private_bytes: int = 0
    spans_nodes: bool = False
    last_used: int = field(default_factory=lambda: next(_CLOCK))
    told_to_go: bool = False
    answer: wire.Grant | wire.Refusal | None = None

    def make_way(self, needed):
        self.told_to_go = needed

    def claim(self, least, wanted=None, *, gpu=0, gpu_free=None):
        self.answer = None
        amounts = (Memory(size * MIB, gpu * MIB) for size in (least, wanted or least))
        claim = wire.Claim(*amounts, gpu_free and gpu_free * MIB)
        self.budget.ask(self, claim, lambda answer: setattr(self, "answer", answer))
        return self

    def becomes(self, phase):
        self.phase = phase
        self.budget.review()
        return self

    @property
    def granted(self):
        return self.answer.memory.host // MIB if isinstance(self.answer, wire.Grant) else None


@pytest.fixture(autouse=True, scope="module")
def plenty():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine, "free_memory", lambda: 10_000 * MIB)
        yield


def loaded(budget, size, phase=Phase.IDLE, **gpu):
    tenant = Tenant(budget).claim(size, **gpu)
    assert tenant.granted == size
    return tenant.becomes(phase)


def test_the_first_model_leaves_room_for_a_second():
    budget = PoolBudget(1000 * MIB)
    first = Tenant(budget).claim(100, 5000)
    assert first.granted == 400
    assert first.claim(0, 5000).granted == 200
    first.becomes(Phase.IDLE)
    assert Tenant(budget).claim(400).granted == 400
    assert not first.told_to_go


def test_only_idle_models_make_way_for_a_loan():
    budget, answers = PoolBudget(1000 * MIB), []
    own, busy = loaded(budget, 300, Phase.BUSY), loaded(budget, 300, Phase.BUSY)
    idle = loaded(budget, 300)
    for size in (401, 400):
        assert not idle.told_to_go
        loan = Memory(size * MIB)
        budget.ask(own, wire.Claim(loan, loan, spare_only=True), answers.append)
    assert (idle.told_to_go, busy.told_to_go) == (True, False)
    budget.forget(idle)
    assert [type(answer) for answer in answers] == [wire.Refusal, wire.Grant]


def test_a_later_claim_waits_for_no_split_model_that_may_wait_on_another_node():
    budget = PoolBudget(1000 * MIB)
    own, split = loaded(budget, 300, Phase.BUSY), loaded(budget, 600, Phase.BUSY)
    split.spans_nodes = True
    assert isinstance(own.claim(200).answer, wire.Refusal)
    split.becomes(Phase.IDLE)
    assert own.claim(200).answer is None
    assert split.told_to_go


def test_idle_models_go_least_recently_used_first_and_no_more_than_needed():
    budget = PoolBudget(1000 * MIB)
    busy, oldest, older, newest = [loaded(budget, 250) for _ in range(4)]
    busy.becomes(Phase.BUSY)
    newcomer = Tenant(budget).claim(400)
    assert [each.told_to_go for each in (busy, oldest, older, newest)] == [False, True, True, False]
    budget.forget(oldest)
    assert newcomer.answer is None
    budget.forget(older)
    assert newcomer.granted == 400


def test_an_idle_model_stays_if_a_busy_one_must_go_anyway():
    budget = PoolBudget(1000 * MIB)
    small, large = loaded(budget, 100), loaded(budget, 800, Phase.BUSY)
    Tenant(budget).claim(700)
    assert (small.told_to_go, large.told_to_go) == (False, True)


def test_a_busy_model_is_let_off_when_another_falls_idle_or_the_claimant_leaves():
    budget = PoolBudget(1000 * MIB)
    first, second = [loaded(budget, 400, Phase.BUSY) for _ in range(2)]
    newcomer = Tenant(budget).claim(400)
    assert (first.told_to_go, second.told_to_go) == (True, False)
    first.becomes(Phase.DRAINING)
    second.becomes(Phase.IDLE)
    assert (first.told_to_go, second.told_to_go) == (False, True)
    budget.forget(newcomer)
    assert not second.told_to_go


def test_a_model_that_can_never_fit_is_refused_at_once_and_evicts_nobody():
    budget = PoolBudget(1000 * MIB)
    idle = loaded(budget, 300)
    Tenant(budget).claim(300)
    assert Tenant(budget, "huge").claim(2048).answer == wire.Refusal(
        "huge needs 2.00 GiB of memory, but --max-memory allows 1000 MiB.",
        most=Memory(1000 * MIB, 2**62),
        beside=Memory(1000 * MIB, 2**62),
        free=Memory(400 * MIB, 2**62),
    )
    assert not idle.told_to_go


def test_claims_are_served_in_turn_and_one_model_loads_at_a_time():
    budget = PoolBudget(1000 * MIB)
    busy = loaded(budget, 800, Phase.BUSY)
    large, small = Tenant(budget).claim(500), Tenant(budget).claim(100)
    assert (large.answer, small.answer) == (None, None)
    budget.forget(busy)
    assert (large.granted, small.granted) == (500, None)
    large.becomes(Phase.BUSY)
    assert small.granted == 100


def test_two_models_that_both_want_more_do_not_wait_for_each_other():
    budget = PoolBudget(1000 * MIB)
    first, second = [loaded(budget, 400, Phase.BUSY) for _ in range(2)]
    assert first.claim(300).answer is None
    assert (
        "a further 300 MiB of memory, but --max-memory allows 200"
        in second.claim(300).answer.shortage
    )
    assert second.told_to_go
    budget.forget(second)
    assert first.granted == 300
    budget.release(first, Memory(300 * MIB))
    assert budget.held(first) == Memory(400 * MIB)


def test_without_a_limit_the_budget_is_free_memory_and_what_the_models_use(monkeypatch):
    budget = PoolBudget(None)
    first = loaded(budget, 600)
    first.private_bytes = 500 * MIB
    monkeypatch.setattr(machine, "free_memory", lambda: 500 * MIB)
    assert "this machine has room for 1000 MiB" in Tenant(budget).claim(1001).answer.shortage
    assert loaded(budget, 400) and not first.told_to_go
    Tenant(budget).claim(1)
    assert first.told_to_go


def test_a_limit_above_free_memory_lets_a_lone_model_page_and_gives_it_no_more():
    budget = PoolBudget(50_000 * MIB)
    other = loaded(budget, 100)
    huge = Tenant(budget).claim(20_000, 30_000)
    assert other.told_to_go
    budget.forget(other)
    assert huge.granted == 20_000


def test_the_gpu_is_a_budget_of_its_own():
    budget = PoolBudget(1000 * MIB)
    on_cpu = loaded(budget, 100)
    on_gpu = loaded(budget, 100, gpu=6000, gpu_free=8000)
    refusal = Tenant(budget).claim(100, gpu=9000, gpu_free=2000).answer
    assert "8.79 GiB of GPU memory, but there is room for 7.81 GiB" in refusal.shortage
    assert not on_gpu.told_to_go
    newcomer = Tenant(budget).claim(100, gpu=4000, gpu_free=2000)
    assert (on_cpu.told_to_go, on_gpu.told_to_go) == (False, True)
    budget.forget(on_gpu)
    assert newcomer.answer == wire.Grant(Memory(100 * MIB, 4000 * MIB))


def test_a_mac_has_metals_working_set_however_little_is_free_and_whatever_a_worker_sees(
    monkeypatch,
):
    monkeypatch.setattr(machine, "free_memory", lambda: 1000 * MIB)
    monkeypatch.setattr(machine, "metal_working_set", lambda: 9000 * MIB)
    budget = PoolBudget(None)
    first = loaded(budget, 6000, gpu=6000, gpu_free=9000)
    assert budget.most() == Memory(9000 * MIB, 9000 * MIB)
    Tenant(budget).claim(100, gpu=4000, gpu_free=9000)
    assert first.told_to_go


def test_a_forecast_reserves_and_unloads_nothing():
    budget, claim = PoolBudget(1000 * MIB), wire.Claim(Memory(400 * MIB), Memory(900 * MIB))
    other = loaded(budget, 700)
    assert budget.foresee("model", claim, at_best=False) == wire.Grant(Memory(600 * MIB))
    assert (other.told_to_go, budget.free().host) == (False, 300 * MIB)


@settings(deadline=None)
@given(st.lists(st.lists(st.integers(0, 700), min_size=1, max_size=3), max_size=6), st.randoms())
def test_in_any_order_every_claim_is_answered_within_the_limit(plans, random):
    budget = PoolBudget(1000 * MIB)
    left = {Tenant(budget, answer=wire.Grant(Memory())): plan for plan in plans}
    while movable := [
        each
        for each in left
        if each.answer and (left[each] or each.phase is not Phase.IDLE or each.told_to_go)
    ]:
        tenant = random.choice(movable)
        if isinstance(tenant.answer, wire.Refusal) or tenant.phase is Phase.IDLE:
            del left[tenant]
            budget.forget(tenant)
        elif left[tenant]:
            tenant.claim(left[tenant].pop(), 900)
        else:
            tenant.becomes(Phase.IDLE)
        assert sum(budget.held(each).host for each in left) <= 1000 * MIB
    assert all(each.phase is Phase.IDLE for each in left)
