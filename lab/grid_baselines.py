"""Central models that see the whole matrix, to measure the grid against."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from peermf.data.interactions import Interactions
from peermf.data.splits import random_split
from peermf.grid import kernels
from peermf.grid.completion import Completion
from peermf.grid.survey import group
from peermf.grid.talk import SIDES
from peermf.protocol.errors import UserError

RIDGES = (1e-6, 0.1, 3.0, 6.0, 10.0, 14.0, 20.0, 40.0)
"""In units where the ratings have a variance of one."""
ALS_SWEEPS = 20
SVD_STEPS = (0.005, 0.01, 0.015, 0.02, 0.03)
SVD_MOST_EPOCHS = 32


def central_als(train: Interactions, rank: int, seed: int = 0) -> Completion:
    """ALS with biases and one ridge, which a tenth of the training entries choose."""
    fitting, validation = random_split(train, 0.1, seed)
    if not len(validation):
        validation = fitting
    ridge = min(RIDGES, key=lambda ridge: _als(fitting, rank, ridge, seed).rmse(validation))
    return _als(train, rank, ridge, seed)


def _als(train: Interactions, rank: int, ridge: float, seed: int) -> Completion:
    values, ids = train.values.astype(np.float64), [train.users, train.items]
    mean, scale = float(values.mean()), float(values.std()) or 1.0
    rows, width, unit = group(train, ids, mean, scale), kernels.sums_width(rank), len(train) / 2.0**50
    # Beliefs with no variance make the grid's loops plain least squares.
    sides = [np.zeros((len(names), 2, rank + 1)) for names in ids]
    sides[1][:, 0, :rank] = np.random.default_rng(seed).normal(0, 0.3, (len(train.items), rank))
    for side in SIDES * ALS_SWEEPS:
        moments = np.empty((len(sides[1 - side]), width + rank + 2))
        sums = np.zeros((len(sides[side]), width), np.int64)
        kernels.fill_moments(sides[1 - side], moments)
        kernels.add_sums(*rows[side], moments, unit, sums)
        kernels.solve(sums, unit, np.zeros(rank + 1), np.full(rank + 1, ridge), 0.0, sides[side])
    units = np.r_[np.full(rank, np.sqrt(scale)), scale]
    users, items = (np.vstack([side[:, 0] * units, np.zeros(rank + 1)]) for side in sides)
    return Completion(train.users, train.items, users, items, mean, (values.min(), values.max()))


@dataclass(frozen=True)
class Attempt:
    passes: int
    rmse: float
    cpu_seconds: float


def first_to_reach(target: float, attempt: Callable[[int], Attempt], most: int) -> Attempt | None:
    """The attempt with the fewest passes that reaches `target`, found by doubling and then halving."""
    attempt = cache(attempt)
    short, enough = 0, min(4, most)
    while attempt(enough).rmse > target:
        if enough == most:
            return None
        short, enough = enough, min(2 * enough, most)
    while enough - short > 1:
        middle = (short + enough) // 2
        short, enough = (middle, enough) if attempt(middle).rmse > target else (short, middle)
    return attempt(enough)


def surprise_svd(
    train: Interactions, test: Interactions, rank: int, target: float
) -> dict[float, Attempt | None]:
    """By learning rate, the shortest scikit-surprise SVD that reaches `target`. Only `fit` is timed."""
    try:
        import surprise
    except ImportError:
        raise UserError("scikit-surprise is missing: install the `bench` extra") from None
    bounds = float(train.values.min()), float(train.values.max())
    columns = (column.tolist() for column in (train.user_index, train.item_index, train.values))
    dataset = surprise.Dataset(surprise.Reader(rating_scale=bounds))
    trainset = dataset.construct_trainset([(*row, None) for row in zip(*columns, strict=True)])
    users = [train.users[trainset.to_raw_uid(user)] for user in trainset.all_users()]
    items = [train.items[trainset.to_raw_iid(item)] for item in trainset.all_items()]

    def fitter(step: float) -> Callable[[int], Attempt]:
        def fit(epochs: int) -> Attempt:
            started = time.process_time()
            svd = surprise.SVD(n_factors=rank, n_epochs=epochs, lr_all=step, random_state=0).fit(trainset)
            seconds = time.process_time() - started
            u, w = (
                np.vstack([np.c_[f, b], np.zeros(rank + 1)]) for f, b in ((svd.pu, svd.bu), (svd.qi, svd.bi))
            )
            return Attempt(
                epochs, Completion(users, items, u, w, trainset.global_mean, bounds).rmse(test), seconds
            )

        return fit

    return {step: first_to_reach(target, fitter(step), SVD_MOST_EPOCHS) for step in SVD_STEPS}
