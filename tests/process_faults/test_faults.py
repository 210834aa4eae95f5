"""Each kind of fault with a process for each agent. `make test-slow` prints the figures.

Clean runs of so small a swarm differ by about a tenth, so the bound on precision is wider than the
simulator's. Popularity gets under a fifth of a clean run's precision.
"""

import os
import signal
import time
from functools import partial
from random import Random
from typing import NamedTuple

import pytest

from peermf.lab.metrics import Ranking, accuracy
from peermf.lab.simulator import Simulation
from peermf.lab.soak.daemons import BOOTSTRAP
from peermf.protocol.settings import ModelSettings
from support.faulty_swarm import AGENTS, FEW, FaultySwarm, SwarmOnHosts, first_users, lose_messages, misbehave
from support.namespaces import Network

pytestmark = pytest.mark.slow

ENOUGH = 0.8
EVERYONE, THE_FEW = range(AGENTS), range(FEW)
ROUNDS_DOWN = 20


class Clean(NamedTuple):
    """The simulator's run of 200 rounds with no fault."""

    snapshots: list[bytes]
    rankings: list[Ranking]

    def compare(self, swarm, among=None):
        """Precision over that of the same agents after the clean run."""
        among, held_out = among or swarm.everyone, swarm.population.split.held_out
        usual = accuracy([self.rankings[agent] for agent in among], [held_out[agent] for agent in among])
        return swarm.precision(among) / usual.precision

    def watch(self, swarm, among, rounds=80, each_second=lambda: None):
        first, ratios = swarm.cycle(among), []
        for _ in range(rounds // 20):
            swarm.run(20, each_second)
            ratios.append(self.compare(swarm, among))
        return {"lowest": min(ratios), "cycles": swarm.cycle(among) - first}


@pytest.fixture(scope="module")
def clean():
    split = first_users(AGENTS).split
    simulation = Simulation(split.histories, split.items, ModelSettings(), 0)
    simulation.run_until(200)
    rankings = [Ranking(*core.recommend(10)) for core in simulation.cores]
    precision = accuracy(rankings, split.held_out).precision
    print(f"clean: precision {precision:.3f}")
    assert precision > 0.2
    return Clean([core.snapshot() for core in simulation.cores], rankings)


@pytest.fixture
def fresh(tmp_path):
    with FaultySwarm(tmp_path) as swarm:
        yield swarm


@pytest.fixture
def trained(tmp_path, clean):
    with FaultySwarm(tmp_path, FEW, clean.snapshots) as swarm:
        yield swarm


def check(swarm, **measures):
    print(", ".join(f"{name} {value:.3g}" for name, value in measures.items()))
    assert measures.get("lowest", measures.get("precision")) >= ENOUGH
    assert measures.get("cycles", 1) >= 1
    assert swarm.errors_logged() == []


class Crashes:
    def __init__(self, swarm, chance):
        self.count = 0
        self._swarm, self._chance, self._random = swarm, chance, Random(0)
        self._last, self._back_at = 0.0, {}

    def __call__(self):
        now = self._swarm.rounds
        due = [agent for agent, back_at in self._back_at.items() if back_at <= now]
        up = [agent for agent in self._swarm.everyone if agent not in self._back_at]
        victims = [agent for agent in up if self._random.random() < self._chance * (now - self._last)]
        self._swarm.kill(victims)
        self._swarm.start(due)
        self._back_at = {agent: at for agent, at in self._back_at.items() if at > now}
        self._back_at |= dict.fromkeys(victims, now + ROUNDS_DOWN)
        self._last, self.count = now, self.count + len(victims)


def test_lost_delayed_and_repeated_messages(fresh, clean):
    fresh.preparations = dict.fromkeys(EVERYONE, lose_messages)
    fresh.start_all()
    fresh.run(200)
    check(fresh, precision=clean.compare(fresh))


@pytest.mark.parametrize("chance, rounds", [(0.001, 400), (0.01, 800)])
def test_crashes_from_the_start(fresh, clean, chance, rounds):
    fresh.start_all()
    fresh.run(rounds, crashes := Crashes(fresh, chance))
    check(fresh, precision=clean.compare(fresh), crashes=crashes.count)
    assert crashes.count > chance * rounds * AGENTS / 3


def test_crashes_once_trained(trained, clean):
    trained.start_all()
    check(trained, **clean.watch(trained, THE_FEW, each_second=Crashes(trained, 0.01)))


@pytest.mark.parametrize("cleanly", [False, True], ids=["vanish", "leave"])
def test_half_go_at_once(trained, clean, cleanly):
    trained.start_all()
    trained.run(5)
    if cleanly:
        leaving = [trained.processes.pop(agent) for agent in THE_FEW[1::2]]
        for process in leaving:
            process.terminate()
        assert {process.wait() for process in leaving} == {0}
    else:
        trained.kill(THE_FEW[1::2])
    check(trained, **clean.watch(trained, THE_FEW[::2]))


def test_a_split_network_heals(tmp_path, clean):
    def agreement():
        """The fraction of agents whose model someone in the other half holds too."""
        models = swarm.saved_models()
        return sum(model in models[1 - agent % 2 :: 2] for agent, model in enumerate(models)) / FEW

    with Network() as network, SwarmOnHosts(tmp_path, network, clean.snapshots) as swarm:
        half = [swarm.hosts[agent] for agent in THE_FEW[::2]]
        swarm.start_all()
        swarm.run(5)
        network.move(half, side=1)
        swarm.run(200)
        apart = clean.compare(swarm)
        assert agreement() < 0.1
        network.move(half, side=0)
        healed_at = swarm.rounds
        while agreement() < 0.9 and swarm.rounds < healed_at + 100:
            swarm.run(1)
        took, agreed = swarm.rounds - healed_at, agreement()
        check(swarm, apart=apart, precision=clean.compare(swarm), rounds_to_one_model=took)
        assert took <= 100, agreed


def test_most_can_only_dial_out(fresh, clean):
    fresh.start([BOOTSTRAP, *EVERYONE[::5]])
    fresh.start([agent for agent in EVERYONE if agent % 5], "--dial-out-only")
    # Rounds must be counted on a fair sample, not on the few whom everyone calls.
    fresh.everyone = [*EVERYONE[1::5], *EVERYONE[2::5], *EVERYONE[3::5], *EVERYONE[4::5], *EVERYONE[::5]]
    fresh.run(300)
    check(fresh, precision=clean.compare(fresh))


def test_the_bootstrap_service_dies_and_restarts_empty(tmp_path, clean):
    *founders, through_member, through_service = THE_FEW
    with FaultySwarm(tmp_path, FEW, clean.snapshots[: len(founders)]) as swarm:
        swarm.everyone = founders
        swarm.start_all()
        swarm.kill([BOOTSTRAP])
        without = clean.watch(swarm, founders)
        swarm.start([through_member], f"--join={swarm.ask(7, 'status')['address']}")
        swarm.wait_until(lambda: swarm.cycle([through_member]) >= swarm.cycle(founders[:3]), 120)
        swarm.start([BOOTSTRAP, through_service])
        swarm.wait_until(lambda: swarm.cycle([through_service]) >= swarm.cycle(founders[:3]), 240)
        check(swarm, **without)


@pytest.mark.parametrize("kind", ["random-model", "later-cycle", "noise", "reversed"])
def test_bad_members(trained, clean, kind):
    trained.preparations = dict.fromkeys(THE_FEW[1::20], partial(misbehave, kind))
    trained.start_all()
    check(trained, **clean.watch(trained, [agent for agent in THE_FEW if agent not in trained.preparations]))


def test_an_agent_catches_up_after_sleeping_through_100_cycles(tmp_path):
    with FaultySwarm(tmp_path, agents=14, interval=0.05) as swarm:
        sleeper, others = 13, range(3)
        swarm.start_all()
        swarm.wait_until(lambda: swarm.cycle([sleeper]) >= 1, 120)
        os.kill(swarm.processes[sleeper].pid, signal.SIGSTOP)
        wake = swarm.cycle(others) + 101
        swarm.wait_until(lambda: swarm.cycle(others) >= wake, 1800, pause=2)
        os.kill(swarm.processes[sleeper].pid, signal.SIGCONT)
        woke = time.monotonic()
        swarm.wait_until(lambda: swarm.cycle([sleeper]) >= wake, 120)
        print(f"seconds to catch up {time.monotonic() - woke:.1f}")
        assert swarm.errors_logged() == []
