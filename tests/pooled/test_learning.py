from functools import cache

import numpy as np
import pytest

from peermf.agent.pooled import PooledCore
from peermf.agent.pooled.rest import DOUBLINGS
from peermf.data.generated import taste_groups
from peermf.lab.baselines import popularity
from peermf.lab.datasets import split_data
from peermf.lab.metrics import Ranking, accuracy
from peermf.lab.simulator import Faults, Simulation
from peermf.lab.start import train_start
from peermf.learning.history import NO_HISTORY
from peermf.learning.noise import TRAINING_CYCLES
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings
from support.pooled import likes, peer, precision, simulate, tastes


@cache
def trained():
    return simulate(tastes(), 200)


def popular(split):
    return accuracy(popularity(split), split.held_out).precision


@pytest.mark.parametrize("loss", ["wmf", "bpr"])
def test_a_swarm_finds_planted_tastes(loss):
    simulation = simulate(tastes(), 130, settings=ModelSettings(rank=8, loss=loss))
    assert precision(simulation.cores, tastes()) > 2 * popular(tastes())


def test_the_seed_fixes_the_result():
    first, again, other = (simulate(tastes(), 30, seed, faults=Faults(drop=0.05)) for seed in (1, 1, 2))
    assert np.array_equal(first.cores[0].factors, again.cores[0].factors)
    assert first.bytes_per_agent == again.bytes_per_agent
    assert not np.array_equal(first.cores[0].factors, other.cores[0].factors)


def test_a_newcomer_has_the_model_after_one_exchange_in_either_role():
    member = trained().cores[0]
    for newcomer_calls in (True, False):
        newcomer = PooledCore(member.settings, member.items, member.history, bytes([newcomer_calls]) * 32)
        old = PooledCore(member.settings, member.items, member.history, bytes([9]) * 32)
        old.restore(member.snapshot())
        caller, callee = (newcomer, old) if newcomer_calls else (old, newcomer)
        request = caller.call(peer(90), 0.0)
        while request is not None:
            request = caller.hear(callee.answer(peer(91), request, 0.0), 0.0)
        assert newcomer.exchanges == 1
        assert list(newcomer.recommend(10)[0]) == list(member.recommend(10)[0])


def test_a_longer_catalogue_keeps_what_was_learned():
    member = trained().cores[0]
    grown = PooledCore(member.settings, member.items + 5, member.history, bytes(32))
    grown.restore(member.snapshot())
    grown.grow(member.items + 9)
    assert grown.factors.shape[0] == member.items + 9
    assert list(grown.recommend(10)[0]) == list(member.recommend(10)[0])


def test_a_trained_swarm_rests_and_wakes_by_the_clock():
    split, settings = tastes(), trained().cores[0].settings

    pause, next_cycle = 80, max(each.holding.model.cycles for each in trained().cores) + 1

    def make(index, history, secret):
        made = PooledCore(
            settings,
            split.items,
            history,
            secret,
            rest=pause * 2.0 ** max(TRAINING_CYCLES + DOUBLINGS - next_cycle, 0),
        )
        made.restore(trained().cores[index].snapshot())
        return made

    simulation = simulate(split, 5, core_maker=make)
    network = simulation.network
    while not all(each.resting(network.now) for each in simulation.cores):
        assert network.advance() and network.now < pause
    cycle, sent, rested = simulation.cores[0].progress().cycle, simulation.bytes_per_agent, network.now
    simulation.cores[0].set_history(likes(1, 2, 3))
    while network.now < rested + 0.8 * pause:
        network.advance()
    assert simulation.cores[0].progress().cycle == cycle
    assert simulation.bytes_per_agent - sent < 2000  # a pool alone is more
    while network.now < rested + 2 * pause:
        network.advance()
    assert simulation.cores[0].progress().cycle == cycle + 1


def test_a_swarm_whose_members_import_late_still_learns():
    split = tastes()
    simulation = Simulation(
        [*split.histories[:12], *[NO_HISTORY] * 68], split.items, ModelSettings(rank=8), 0
    )
    simulation.run_until(250)
    for each, history in zip(simulation.cores, split.histories, strict=True):
        each.set_history(history)
    simulation.run_until(450)
    assert precision(simulation.cores, split) > 2 * popular(split)


def test_members_online_a_third_of_the_time_still_learn():
    split, random = tastes(), np.random.default_rng(0)
    simulation = Simulation(split.histories, split.items, ModelSettings(rank=8), 0)
    phases = random.integers(12, size=len(split.histories))
    for hour in range(24):
        online = (phases + hour) % 12 < 4
        simulation.leave(
            index for index, agent in enumerate(simulation.agents) if agent.up and not online[index]
        )
        for index in np.flatnonzero(online):
            if not simulation.agents[index].up or hour == 0:
                simulation.stop([index])
                simulation.reboot(index, simulation.cores[index].snapshot())
                simulation.resume([index])
        simulation.run_until(simulation.rounds + 40)
    assert precision(simulation.cores, split) > 1.5 * popular(split)


def test_a_club_is_served_from_the_start_and_loses_nothing():
    (public, catalogue), settings = taste_groups(200, 0), ModelSettings(rank=8)
    club = split_data(public.select(public.user_index < 20), holdout=0.2, seed=0)
    start = train_start(public.select(public.user_index >= 20), catalogue, settings)
    assert catalogue.ids == public.items
    simulation = Simulation(club.histories[:20], club.items, settings, 0, start=start)

    def measured():
        return accuracy(
            [Ranking(*each.recommend(10)) for each in simulation.cores], club.held_out[:20]
        ).precision

    first = measured()
    simulation.run_until(300)
    assert first > 2 * popular(tastes())
    assert simulation.cores[0].progress().cycle > 5
    assert measured() >= 0.97 * first


@pytest.mark.parametrize(("users", "items", "rank", "rounds"), [(10, 10, 15, 600), (3, 3, 20, 5000)])
def test_tiny_swarms_stay_finite(users, items, rank, rounds):
    simulation = Simulation([likes(user) for user in range(users)], items, ModelSettings(rank=rank), 0)
    simulation.run_until(rounds)
    assert all(np.isfinite(each.recommend(3)[1]).all() for each in simulation.cores)


def test_a_run_that_cannot_fit_is_refused_with_the_estimate():
    with pytest.raises(UserError, match=r"need about [\d,.]+ GB"):
        Simulation([likes(0)] * 100_000, 1_000_000, ModelSettings(), 0)


def test_a_swarm_of_ten_goes_on_closing_cycles():
    simulation = Simulation(tastes().histories[:10], tastes().items, ModelSettings(rank=2), 0)
    while simulation.network.now < 500:
        simulation.network.advance()
    assert min(each.progress().cycle for each in simulation.cores) >= 15
