"""Small swarms to audit."""

from peermf.data.generated import synthetic
from peermf.lab.audit.plan import Plan
from peermf.lab.datasets import split_data
from peermf.protocol.settings import ModelSettings


def plan(users, *without, rounds=60, cycles=20, **settings):
    split = split_data(synthetic(users, 300, 25), holdout=0)
    chosen = ModelSettings(rank=6, **settings)
    return Plan(split.histories, split.items, chosen, 0, rounds, cycles, frozenset(without))
