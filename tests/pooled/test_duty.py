"""Large swarms, in which half of the members give their pools away and wait for the sums."""

from collections import Counter

import pytest

from peermf.agent.pooled import duty
from peermf.lab.faults.scenarios import usual_cycle
from peermf.lab.simulator import Faults
from peermf.protocol import codec
from peermf.protocol.errors import Refusal
from peermf.protocol.pooled import PooledMessage
from support.pooled import REQUEST_ID, precision, simulate, tastes

MEMBERS = 170
EVERYONE = range(MEMBERS)


def swarm(rounds, **options):
    return simulate(tastes(MEMBERS), rounds, **options)


def waiting(simulation):
    return [agent for agent in simulation.agents if agent.core.cycle and agent.core.cycle.waiting]


@pytest.fixture(scope="module")
def without_carriers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(duty, "FEWEST_MEMBERS", MEMBERS * 10)
        simulation = swarm(120)
    return usual_cycle(simulation, EVERYONE), precision(simulation.cores, tastes(MEMBERS))


def test_carriers_close_more_cycles_in_as_many_rounds(without_carriers):
    simulation = swarm(120)
    assert usual_cycle(simulation, EVERYONE) > without_carriers[0]
    assert precision(simulation.cores, tastes(MEMBERS)) > 0.97 * without_carriers[1]
    assert min(each.progress().contributions for each in simulation.cores) >= without_carriers[0]


def test_the_halves_take_turns_and_wait_only_with_all_shares_out():
    simulation = swarm(13)
    first = waiting(simulation)
    assert all(agent.core.cycle.shares.all_out and agent.core.may_stop for agent in first)
    while usual_cycle(simulation, EVERYONE) == 0:
        simulation.run_until(simulation.rounds + 1)
    simulation.run_until(simulation.rounds + 13)
    second = waiting(simulation)
    assert min(len(first), len(second)) > MEMBERS / 3
    assert not set(first) & set(second)


@pytest.mark.parametrize(
    "faults", [Faults(drop=0.1, repeat=0.1, delay=0.1), Faults(dial_out_only=0.8), Faults(crash=0.001)]
)
def test_it_learns_despite(faults, without_carriers):
    assert precision(swarm(130, faults=faults).cores, tastes(MEMBERS)) > 0.92 * without_carriers[1]


def test_a_carrier_that_all_must_call_does_not_close_early():
    simulation = swarm(50, faults=Faults(dial_out_only=0.88))
    assert usual_cycle(simulation, EVERYONE) >= 1
    assert max(each.holding.model.variance for each in simulation.cores) < 10


def test_those_who_wait_go_on_when_every_carrier_vanishes(without_carriers):
    simulation = swarm(13)
    left = {agent.index for agent in waiting(simulation)}
    simulation.stop(set(EVERYONE) - left)
    simulation.run_until(300)
    standings = [simulation.cores[index].holding.standing for index in left]
    assert usual_cycle(simulation, left) >= 3
    assert Counter(standing.line for standing in standings).most_common(1)[0][1] > len(left) / 2


def forged_sums(simulation, victim, **changes):
    liar = next(agent for agent in simulation.agents if agent.core.cycle.weight > 1 and agent is not victim)
    message = PooledMessage(
        standing=victim.core.holding.standing.model_copy(update={"cycle": 1}),
        settled=liar.core.cycle.result().model_copy(update=changes),
        follow_up=True,
    )
    victim.core.answer(liar.peer, REQUEST_ID + codec.encode(message), 0.0)
    return victim.core.progress().cycle


def test_only_an_agent_that_waits_takes_sums_from_another():
    simulation = swarm(13)
    carrier = next(agent for agent in simulation.agents if not agent.core.cycle.waiting)
    first, second, third = waiting(simulation)[:3]
    assert forged_sums(simulation, carrier) == 0
    assert forged_sums(simulation, first, weight=0.0) == 0
    with pytest.raises(Refusal, match="malformed"):
        forged_sums(simulation, second, values=b"short")
    assert second.core.cycle.waiting
    assert forged_sums(simulation, third) == 1
