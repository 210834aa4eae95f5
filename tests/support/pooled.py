"""Pooled cores driven by hand, and small simulated swarms."""

from functools import cache

import numpy as np

from peermf.agent.pooled import PooledCore
from peermf.agent.pooled.safeguards import Safeguards
from peermf.data.generated import taste_groups
from peermf.lab.datasets import split_data
from peermf.lab.metrics import Ranking, accuracy
from peermf.lab.simulator import Simulation
from peermf.learning.history import History
from peermf.protocol import codec
from peermf.protocol.peer import Peer
from peermf.protocol.pooled import PooledMessage
from peermf.protocol.settings import ModelSettings

ITEMS = 30
SETTINGS = ModelSettings(rank=4)
REQUEST_ID = bytes(8)


def peer(index):
    return Peer(f"peer{index}", index + 1)


def likes(*items):
    return History(np.array(items, np.intp), np.ones(len(items), np.float32))


def core(index, *, knows=12, settings=SETTINGS, history=None, rest=0.0, **safeguards):
    history = likes(index % ITEMS, (index + 7) % ITEMS) if history is None else history
    secret = index.to_bytes(32)
    made = PooledCore(settings, ITEMS, history, secret, rest=rest, safeguards=Safeguards(**safeguards))
    for other in range(knows):
        if other != index:
            made.meet(peer(other))
    return made


def exchange(cores, caller, callee, now=0.0):
    request = cores[caller].call(peer(callee), now)
    try:
        while request is not None:
            request = cores[caller].hear(cores[callee].answer(peer(caller), request, now), now)
    finally:
        cores[caller].abandon()


def read_request(request):
    return codec.decode(PooledMessage, request[len(REQUEST_ID) :])


@cache
def tastes(users=80):
    return split_data(taste_groups(users, 0)[0], holdout=0.2, seed=0)


def simulate(split, rounds, seed=0, settings=None, **options):
    simulation = Simulation(split.histories, split.items, settings or ModelSettings(rank=8), seed, **options)
    simulation.run_until(rounds)
    return simulation


def precision(cores, split):
    return accuracy([Ranking(*each.recommend(10)) for each in cores], split.held_out).precision
