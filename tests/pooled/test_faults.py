"""The scenarios of `peermf faults`, on a small swarm with planted tastes."""

from functools import cache

import pytest

from peermf.lab.faults import scenarios
from peermf.protocol.settings import ModelSettings
from support.pooled import tastes


@cache
def trial():
    return scenarios.Trial(tastes(), ModelSettings(rank=8), 0)


def play(name):
    return scenarios.SCENARIOS[name](trial())


@pytest.mark.parametrize("name", ["lossy", "crash-0.1%", "dial-out", "no-bootstrap"])
def test_it_learns_despite(name):
    assert min(play(name).values()) > 0.9


@pytest.mark.parametrize(
    "name",
    ["crash-1%-trained", "half-vanish", "half-leave"]
    + [f"{kind}-trained" for kind in ("random-model", "later-cycle", "noise", "reversed")],
)
def test_a_trained_model_holds_and_cycles_close_despite(name):
    measures = play(name)
    assert measures["lowest"] > 0.9
    assert measures["cycles"] >= 3


@pytest.mark.parametrize("name", ["split-trained", "split-untrained"])
def test_a_split_heals_into_one_model(name):
    measures = play(name)
    assert measures["agreement"] == 1
    assert measures["precision"] > 0.95 * measures["while apart"]


def test_a_sleeper_catches_up():
    measures = scenarios.SCENARIOS["sleeper"](scenarios.Trial(tastes(16), ModelSettings(rank=2), 0))
    assert measures["rounds to catch up"] < 15
