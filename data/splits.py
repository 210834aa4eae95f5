"""Training and test sets. Both halves always list the same users and items."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from peermf.data.errors import DataError
from peermf.data.interactions import Interactions

Split = tuple[Interactions, Interactions]


def random_split(data: Interactions, fraction: float, seed: int) -> Split:
    """Hold out `fraction` of all rows at random."""
    return _hold_out_last(data, np.random.default_rng(seed).permutation(len(data)), fraction)


def temporal_split(data: Interactions, fraction: float) -> Split:
    """Hold out the latest `fraction` of all rows. A row without a time counts as the oldest."""
    times = np.zeros(1) if data.times is None else np.nan_to_num(data.times, nan=-np.inf)
    if times.min() == times.max():
        raise DataError("; ".join(["a temporal split needs a time column whose values differ", *data.notes]))
    return _hold_out_last(data, np.argsort(times, kind="stable"), fraction)


def align(train: Interactions, test: Interactions) -> Split:
    """Give a training set and a separately read test set the same users and items.

    Items that only the test set has join the catalogue, so they count as misses as in a random split.
    Test rows are dropped if the training set lacks their user or already has their pair.
    """
    items = list(dict.fromkeys([*train.items, *test.items]))
    train = replace(train, items=items)
    test = replace(
        test,
        users=train.users,
        items=items,
        user_index=positions_in(train.users, test.users)[test.user_index],
        item_index=positions_in(items, test.items)[test.item_index],
    )
    usable = (test.user_index >= 0) & ~np.isin(test.pair_keys(), train.pair_keys())
    if not usable.any():
        raise DataError("the test file has no new rating by a user of the training file")
    return train, test.select(usable)


def positions_in(known: list[str], ids: list[str]) -> NDArray[np.int32]:
    """Where each of `ids` stands in `known`, or -1."""
    positions = {name: position for position, name in enumerate(known)}
    return np.array([positions.get(name, -1) for name in ids], np.int32)


def _hold_out_last(data: Interactions, order: NDArray[np.intp], fraction: float) -> Split:
    if not 0 <= fraction < 1:
        raise DataError(f"holdout must be at least 0 and below 1, not {fraction}")
    kept = max(1, len(data) - round(fraction * len(data)))
    held = np.zeros(len(data), bool)
    held[order[kept:]] = True
    return data.select(~held), data.select(held)
