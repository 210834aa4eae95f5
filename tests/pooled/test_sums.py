"""Whatever the network does, the pools of a swarm add up to what was put in."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peermf.agent.pooled import duty
from peermf.agent.pooled.cycle import Cycle
from peermf.learning import census
from peermf.learning.model import affordable_rank
from peermf.learning.pool import contribute
from peermf.protocol.errors import Refusal
from support.pooled import core, exchange, peer

AGENTS = 10


@pytest.fixture(autouse=True, scope="module")
def cycles_stay_open():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cycle, "settled", lambda *_: False)
        yield


def swarm():
    return [core(index, knows=AGENTS, lasting_noise=False) for index in range(AGENTS)]


def contribution(each, fraction=1.0):
    pool = np.zeros_like(each.cycle.pool)
    model = each.holding.model.with_live_rank(affordable_rank(AGENTS))
    contribute(model, each.loss, each.history, each.safeguards.bounds).add_to(pool, fraction)
    return pool


def imbalance(cores):
    total = 0
    for each in cores:
        if each.cycle:
            total = total + each.cycle.pool
            if shares := each.cycle.shares:
                total = total - contribution(each, shares.added / each.safeguards.shares)
                total = total - (0 if shares.owed is None else shares.owed)
    return np.abs(total).max()


steps = st.lists(
    st.tuples(st.integers(0, AGENTS - 1), st.integers(1, AGENTS - 1), st.booleans()), max_size=120
)


def overlapping_exchanges(cores, steps):
    """Checks the sums at the end, and returns who waited at some time."""
    calls, waited = {}, set()

    def deliver(caller, reply_arrives):
        callee, request = calls[caller]
        try:
            reply = cores[callee].answer(peer(caller), request, 0.0)
        except Refusal:
            cores[caller].abandon()
        else:
            if not reply_arrives:
                return
            assert cores[caller].hear(reply, 0.0) is None
            assert cores[callee].answer(peer(caller), request, 0.0) == reply
        del calls[caller]
        waited.update(index for index, each in enumerate(cores) if each.cycle and each.cycle.waiting)

    for caller, offset, reply_arrives in steps:
        if caller in calls:
            deliver(caller, reply_arrives)
        else:
            callee = (caller + offset) % AGENTS
            calls[caller] = (callee, cores[caller].call(peer(callee), 0.0))
    for caller in list(calls):
        deliver(caller, True)
    assert imbalance(cores) < 1e-4
    contributors = sum(bool(each.cycle and each.cycle.shares) for each in cores)
    assert sum(each.cycle.weight for each in cores if each.cycle) == pytest.approx(contributors)
    return waited


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(steps)
def test_the_sum_survives_overlaps_losses_and_repeats(steps):
    overlapping_exchanges(swarm(), steps)


def test_the_sum_survives_pools_that_are_given_away_amid_overlaps(monkeypatch):
    monkeypatch.setattr(duty, "FEWEST_MEMBERS", 1)
    cores, random = swarm(), np.random.default_rng(0)
    for index, each in enumerate(cores):
        each.identify(peer(index).id)
    steps = random.integers((0, 1, 0), (AGENTS, AGENTS, 4), (600, 3)).tolist()
    assert len(overlapping_exchanges(cores, steps)) >= 3
    assert all(np.abs(each.cycle.pool).max() < 1e-3 for each in cores if each.cycle.waiting)


def test_a_reply_that_is_never_recovered_does_break_the_sum():
    cores = swarm()
    cores[1].answer(peer(0), cores[0].call(peer(1), 0.0), 0.0)
    assert imbalance(cores) > 0.1


def test_masks_cancel_and_every_pool_settles_on_the_mean():
    cores, random = swarm(), np.random.default_rng(0)
    for _ in range(700):
        with suppress(Refusal):
            exchange(cores, *map(int, random.choice(AGENTS, 2, replace=False)))
    mean = np.mean([contribution(each) for each in cores], axis=0)
    assert np.abs(mean).max() > 0.1
    for each in cores:
        np.testing.assert_allclose(each.cycle.pool, mean, atol=0.02)


def test_a_request_repeated_after_its_reply_is_forgotten_is_not_merged_again():
    cores = swarm()
    cores[1].kept_reply_bytes = 0
    request = cores[0].call(peer(1), 0.0)
    cores[1].answer(peer(0), request, 0.0)
    with pytest.raises(Refusal, match="expired"):
        cores[1].answer(peer(0), request, 0.0)
    assert cores[1].cycle.merges == 1


@pytest.mark.parametrize("members", [10, 3000])
def test_the_census_counts_contributors(members):
    random = np.random.default_rng(members)
    minima = np.min([census.own_draws(random.bytes(1024)) for _ in range(members)], axis=0)
    assert census.count(minima) == pytest.approx(members, rel=0.15)
