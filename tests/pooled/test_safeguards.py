import math
from contextlib import suppress

import numpy as np
import pytest
from pydantic import ValidationError

from peermf.agent.pooled.looks import Looks
from peermf.lab.simulator import Simulation
from peermf.learning import budget, noise
from peermf.learning.history import NO_HISTORY
from peermf.protocol.errors import Refusal
from peermf.protocol.settings import ModelSettings
from support.pooled import core, exchange, likes, peer, read_request, simulate, tastes


@pytest.mark.parametrize("members", [2, 3, 8])
def test_without_a_crowd_no_pool_is_ever_sent(members):
    cores = [core(index, knows=0) for index in range(members)]
    for turn in range(200):
        caller = turn % members
        callee = (caller + 1 + turn // members % (members - 1)) % members
        request = cores[caller].call(peer(callee), 0.0)
        assert read_request(request).pool is None
        cores[caller].hear(cores[callee].answer(peer(caller), request, 0.0), 0.0)
    assert cores[0].progress().contributions == 0
    assert f"{members - 1} of 8" in cores[0].progress().waiting_for


def test_members_without_ratings_are_no_crowd():
    cores = [core(0)] + [core(index, history=NO_HISTORY) for index in range(1, 12)]
    for caller in range(1, 12):
        exchange(cores, caller, 0)
    assert read_request(cores[0].call(peer(1), 0.0)).pool is None
    assert "0 of 8" in cores[0].progress().waiting_for
    assert cores[1].progress().waiting_for == "a first rating"


def test_callers_alone_never_get_all_the_shares():
    cores = [core(index, knows=30) for index in range(30)]
    for caller in range(1, 20):
        with suppress(Refusal):
            exchange(cores, caller, 0)
    assert cores[0].cycle.shares.added == 4
    exchange(cores, 0, 20)
    cores[0].call(peer(21), 0.0)
    assert cores[0].cycle.shares.added == 6
    with pytest.raises(Refusal, match="too-soon"):
        exchange([*cores, core(30)], 30, 0)


def test_a_peer_cannot_look_twice_in_a_row():
    cores = [core(index) for index in range(12)]
    exchange(cores, 1, 0)
    for between in (2, 3, 4):
        cores[1] = core(100 + between)  # a fresh core does not hold back as an honest one would
        with pytest.raises(Refusal, match="too-soon"):
            exchange(cores, 1, 0)
        assert not cores[0].wants(peer(1).id)
        exchange(cores, between, 0)
    assert cores[0].wants(peer(1).id)


def test_an_eager_callers_looks_are_rationed_across_restarts():
    stored, granted = Looks().to_bytes(), 0
    for contribution in range(1, 31):
        looks = Looks(stored)
        looks.begin(contribution)
        granted += sum(looks.take("eager", 24) for _ in range(5))
        assert looks.take(f"stranger {contribution}", 24)
        stored = looks.to_bytes()
    assert granted == 11
    assert len(stored) < 100


def test_shares_that_nobody_mixes_do_not_pile_up():
    caller, pools = core(0), set()
    for callee in range(1, 10):
        pools.add(read_request(caller.call(peer(callee), 0.0)).pool.values)
        caller.abandon()
    assert len(pools) == 1


def test_exposure_is_recorded_before_it_is_sent_and_masks_grow_with_it():
    first = core(0)
    first.call(peer(1), 0.0)
    assert first.must_save
    first.contributor.contributions = 99
    restarted = core(0)
    restarted.restore(first.snapshot())
    assert restarted.cycle is None
    restarted.call(peer(1), 0.0)
    assert restarted.progress().contributions == 100
    assert restarted.cycle.pool.std() > 5 * first.cycle.pool.std()


def test_a_lifetime_of_shares_has_bounded_exposure():
    exposure = np.cumsum([noise.mask_growth(count) ** -2 for count in range(1, 100_001)])
    assert exposure[-1] < 1.1 * exposure[999]


def test_a_snapshot_holds_nothing_of_the_history():
    assert core(0, history=likes(1)).snapshot() == core(0, history=likes(2, 5, 9)).snapshot()


def test_noise_is_gaussian_and_follows_the_secret():
    first, again, other = (noise.NoiseStream(bytes([key]) * 32).normal((100, 1000), 2.0) for key in (1, 1, 2))
    assert np.array_equal(first, again)
    assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.02
    assert first.std() == pytest.approx(2, rel=0.02)
    assert np.mean(np.abs(first) > 4) == pytest.approx(0.0455, rel=0.1)


@pytest.mark.parametrize("name", ["mask_noise", "epsilon", "delta"])
@pytest.mark.parametrize("value", [0, -1, math.nan])
def test_senseless_noise_settings_are_refused_by_name(name, value):
    with pytest.raises(ValidationError, match=name):
        ModelSettings(**{name: value})


def test_the_budget_matches_the_gaussian_mechanisms_closed_form():
    def cdf(x):
        return math.erfc(-x / 2**0.5) / 2

    in_sums = budget.Budget(8, 1e-5).noise(1000) * (budget.CONTRIBUTORS_COUNTED_ON * 1000) ** 0.5
    mu = budget.CONTRIBUTIONS**0.5 * budget.BOUNDS.total / in_sums
    assert cdf(mu / 2 - 8 / mu) - math.exp(8) * cdf(-mu / 2 - 8 / mu) == pytest.approx(1e-5, rel=0.01)


def test_under_epsilon_the_sums_carry_the_noise_and_a_spent_budget_stays_spent(monkeypatch):
    from peermf.agent.pooled import holding

    measured, step = [], holding.next_model
    monkeypatch.setattr(
        holding, "next_model", lambda m, sums, *rest: measured.append(sums.noise) or step(m, sums, *rest)
    )
    settings = ModelSettings(rank=4, epsilon=8)
    simulation = simulate(tastes(), 160, settings=settings)
    needed = budget.Budget(8, 1e-5).noise(1)
    assert needed < np.median(measured) < 1.6 * needed

    simulation.stop([0])
    simulation.reboot(0, simulation.cores[0].snapshot())
    simulation.resume([0])
    simulation.run_until(200)
    progress = simulation.cores[0].progress()
    assert progress.contributions == budget.CONTRIBUTIONS
    assert progress.epsilon_spent == pytest.approx(8, rel=1e-3)
    assert "budget is spent" in progress.waiting_for


@pytest.mark.parametrize(("members", "least", "most"), [(24, 1.1, 1.3), (60, 0.9, 1.1)])
def test_a_small_swarms_sums_hide_tastes_better_than_popularity(members, least, most):
    settings, items = ModelSettings(rank=4), 4000
    simulation = Simulation([likes(0, 1)] * members, items, settings, 0)
    total = np.zeros((settings.rank + 1, items - 2))
    while not all(each.cycle and each.cycle.shares and each.cycle.shares_out for each in simulation.cores):
        assert simulation.network.advance() and simulation.network.now < 100
    for each in simulation.cores:
        total += each.cycle.pool[:, 2:items]
    assert least < total[1].std() / total[0].std() < most
