"""Noise that a crash takes out of one cycle comes back in a later one."""

from contextlib import suppress
from dataclasses import replace

import msgpack
import numpy as np
import pytest

from peermf.agent.pooled import debt
from peermf.agent.pooled.cycle import Cycle
from peermf.agent.pooled.packing import Snapshot
from peermf.learning.pool import canaries
from peermf.protocol import codec
from peermf.protocol.errors import Refusal, UserError
from support.pooled import ITEMS, SETTINGS, core, exchange

AGENTS = 12


@pytest.fixture(autouse=True)
def cycles_stay_open(monkeypatch):
    monkeypatch.setattr(Cycle, "settled", lambda *_: False)


def swarm(cycle=5, variance=20.0, maturity=4.0, members=300, **options):
    cores = [core(index, lasting_noise=False, **options) for index in range(AGENTS)]
    for each in cores:
        model = replace(each.holding.model, cycles=5, maturity=maturity, variance=variance, members=members)
        each.holding.take(model, cycle, 1)
    return cores


def gossip(cores, turns):
    for each in cores:
        each._enter(age=0)  # or the last in line would come too late to contribute
    for step in range(turns):
        for caller in range(AGENTS):
            with suppress(Refusal):
                exchange(cores, caller, (caller + 1 + step % (AGENTS - 1)) % AGENTS)


def noise_in_sums(cores):
    return sum(canaries(each.cycle.pool + each.cycle.shares.unsent_noise()) for each in cores)


def saved_debt(each):
    return codec.decode(Snapshot, each.snapshot()).debt


def crashed():
    cores = swarm()
    gossip(cores, 2)
    return cores[0].snapshot(), noise_in_sums(cores[1:])


def restarted_among(cores, snapshot):
    model, standing = cores[0].holding.model, cores[0].holding.standing
    cores[0].restore(snapshot)
    cores[0].holding.take(model, standing.cycle, standing.line)
    return cores


def size(noise):
    return float(np.sqrt(np.mean(noise**2)))


def test_a_later_cycle_gets_what_the_crashed_one_lacked():
    snapshot, lacked = crashed()
    cores = restarted_among(swarm(cycle=7), snapshot)
    gossip(cores, 30)
    assert all(each.cycle.shares.all_out for each in cores)
    assert size(lacked) > 1
    assert size(lacked + sum(canaries(each.cycle.pool) for each in cores)) < 0.15 * size(lacked)
    assert saved_debt(cores[0]) is None


def test_a_second_crash_keeps_what_is_still_unpaid():
    snapshot, lacked = crashed()
    cores = restarted_among(swarm(cycle=7), snapshot)
    assert saved_debt(cores[0]) == codec.decode(Snapshot, snapshot).debt
    gossip(cores, 1)
    unpaid = canaries(debt.amount(saved_debt(cores[0]), SETTINGS.rank))
    assert size(lacked + noise_in_sums(cores[1:]) + unpaid) < 0.25 * size(lacked)


def test_one_share_shows_only_a_sixth_of_the_old_mask():
    snapshot, lacked = crashed()
    paying, free = restarted_among(swarm(cycle=7), snapshot), swarm(cycle=7)
    free[0].contributor.contributions = paying[0].contributor.contributions
    for cores in (paying, free):
        exchange(cores, 0, 1)
    shown = sum(canaries(paying[at].cycle.pool - free[at].cycle.pool) for at in (0, 1))
    assert size(shown) == pytest.approx(size(lacked) / 6, rel=0.15)


@pytest.mark.parametrize("later", [{"cycle": 10}, {"cycle": 7, "maturity": 7.0}])
def test_a_model_that_has_moved_on_is_not_repaid(later):
    cores = restarted_among(swarm(**later), crashed()[0])
    gossip(cores, 2)
    assert size(noise_in_sums(cores)) < 1e-3


def test_a_catalogue_that_grew_cancels_the_debt():
    grown = core(0)
    grown.grow(ITEMS + 1)
    grown.restore(crashed()[0])
    assert debt.due(saved_debt(grown), 5, grown.holding.model) is None


@pytest.mark.parametrize(
    ("options", "saves"),
    [
        ({}, True),
        ({"variance": 1.0}, False),
        ({"maturity": 7.0}, False),
        ({"members": 100}, False),
        ({"settings": SETTINGS.model_copy(update={"epsilon": 8.0})}, False),
    ],
)
def test_only_a_large_noisy_untrained_swarm_saves_after_an_exchange(options, saves):
    cores = swarm(**options)
    gossip(cores, 1)
    assert (saved_debt(cores[0]) is not None) == saves
    exchange(cores, 0, 5)
    assert cores[0].must_save == saves


def test_a_snapshot_from_before_debts_opens_and_a_damaged_debt_is_named():
    fields = msgpack.unpackb(crashed()[0])
    fields["debt"]["values"] = b"short"
    with pytest.raises(UserError, match="damaged"):
        core(0).restore(msgpack.packb(fields))
    del fields["debt"]
    opened = core(0)
    opened.restore(msgpack.packb(fields))
    assert (opened.progress().cycle, opened.progress().contributions) == (5, 1)
