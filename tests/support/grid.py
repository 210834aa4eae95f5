"""Small matrices for the grid's tests."""

from dataclasses import replace

import numpy as np

from peermf.data.csv_output import write_csv
from peermf.data.splits import random_split
from peermf.lab.grid_studies import planted
from peermf.protocol.grid import GridSettings


def shape(rows, columns, rank=3, **more):
    return GridSettings(rows=rows, columns=columns, rank=rank, **more)


def noiseless(users=60, items=50, rank=3, entries=2000, seed=0):
    return random_split(planted(users, items, rank, entries, seed), 0.1, 0)


def stars(users=150, items=100, entries=6000):
    """Whole ratings from 1 to 5. The noise alone gives an RMSE of about 0.55."""
    data = planted(users, items, 3, entries)
    noise = np.random.default_rng(1).normal(0, 0.5, entries)
    values = np.clip(np.round(3.4 + 0.5 * data.values + noise), 1, 5).astype(np.float32)
    return random_split(replace(data, values=values), 0.2, 0)


def pairs_of(data):
    return [(data.users[u], data.items[i]) for u, i in zip(data.user_index, data.item_index, strict=True)]


def write_ratings(path, data):
    rows = ((*pair, value) for pair, value in zip(pairs_of(data), data.values, strict=True))
    write_csv(path, ("user", "item", "rating"), rows)
    return path
