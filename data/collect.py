"""Rows of a table, gathered into `Interactions` with one entry for each pair."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from peermf.data import limits
from peermf.data.errors import DataError
from peermf.data.interactions import Interactions
from peermf.data.strength import HIGHEST_RATING, Kind, scale_of
from peermf.data.tables import cells
from peermf.data.tables.delimited import LINE
from peermf.data.tables.table import Table
from peermf.data.tables.times import times

# In a column with no telling name, larger whole numbers are more often counts than percentages.
_HIGHEST_UNNAMED_RATING = 20


class Roles(NamedTuple):
    """Which column holds what."""

    user: str
    item: str
    value: str | None = None
    time: str | None = None
    kind: Kind | None = None
    """None if only the numbers can tell ratings from counts."""


def collect(parts: Iterable[tuple[Table, pl.DataFrame]], roles: Roles, format: str) -> Interactions | None:
    """`parts` are batches of rows, each with the table that it came from. None if there is no row."""
    users, items = (pl.Categorical(pl.Categories.random()) for _ in range(2))
    batches, clocks, total = [], [], 0
    for table, rows in parts:
        total += len(rows)
        if total > limits.MAX_ROWS:
            raise table.source.error(f"over the limit of {limits.MAX_ROWS:,} rows")
        batches.append(
            pl.DataFrame(
                {
                    "user": cells.ids(table, rows, roles.user).cast(users),
                    "item": cells.ids(table, rows, roles.item).cast(items),
                    "value": cells.numbers(table, rows, roles.value, counts=roles.kind == "count").cast(
                        pl.Float32
                    ),
                }
            )
        )
        if roles.time is not None:
            clocks.append(_compact_times(rows.select(LINE, roles.time), roles.time))
    if not total:
        return None
    frame = pl.concat(batches)
    del batches
    user_ids, user_index = _in_order_of_appearance(frame.drop_in_place("user"))
    item_ids, item_index = _in_order_of_appearance(frame.drop_in_place("item"))
    values = frame.drop_in_place("value").to_numpy(writable=True)
    data = Interactions(user_ids, item_ids, user_index, item_index, values, format=format)
    keys = data.pair_keys()
    keys.sort()
    repeats = bool((keys[1:] == keys[:-1]).any())
    del keys
    kind = roles.kind or ("count" if _are_counts(values, _HIGHEST_UNNAMED_RATING) else "rating")
    if roles.value is None:
        values[:] = 1
        kind = "count" if repeats else "binary"
    if clocks:
        try:
            moments = times(table, pl.concat(clocks, how="vertical_relaxed"), roles.time)
            data = replace(data, times=None if moments.is_null().all() else moments.to_numpy())
        except DataError as error:
            if repeats and kind == "rating":
                raise
            data = replace(data, notes=(f"times are left out: {error}",))
    if repeats:
        data = _merge_repeats(data, add=kind == "count")
    if _are_counts(data.values, HIGHEST_RATING):
        kind = "count"
    return replace(data, kind=kind, scale=scale_of(data.values))


def _compact_times(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Dates wait as text until all are in, because any of them may show whether day or month comes first."""
    if rows[column].dtype != pl.String:
        return rows
    numbers = rows[column].cast(pl.Float64, strict=False)
    return rows.with_columns(numbers) if numbers.null_count() == rows[column].null_count() else rows


def _in_order_of_appearance(ids: pl.Series) -> tuple[list[str], NDArray[np.int32]]:
    distinct = ids.unique(maintain_order=True)
    codes = distinct.to_physical().to_numpy()
    positions = np.zeros(codes.max() + 1, np.int32)
    positions[codes] = np.arange(len(codes))
    return cells.without_points(distinct.cast(pl.String)).to_list(), positions[ids.to_physical().to_numpy()]


def _are_counts(values: NDArray[np.float32], highest_rating: float) -> bool:
    low, top = scale_of(values)
    return low == 0 and top > highest_rating and not (values % 1 > 0).any()


def _merge_repeats(data: Interactions, *, add: bool) -> Interactions:
    """Counts add up. Otherwise the latest rating wins, by time and then by place in the file."""
    keys = data.pair_keys()
    order = np.argsort(keys, kind="stable")
    new = np.diff(keys[order], prepend=-1) != 0
    starts = np.flatnonzero(new)
    if add:
        values = np.add.reduceat(np.nan_to_num(data.values[order], nan=1), starts, dtype=np.float64)
        values = np.minimum(values, np.finfo(np.float32).max).astype(np.float32)
        moments = None if data.times is None else np.fmax.reduceat(data.times[order], starts)
    else:
        ages = np.zeros(len(data)) if data.times is None else np.nan_to_num(data.times[order], nan=-1e300)
        ages[np.isnan(data.values[order])] = -np.inf
        latest = ages == np.maximum.reduceat(ages, starts)[np.cumsum(new) - 1]
        winners = np.maximum.reduceat(np.where(latest, order, -1), starts)
        values, moments = data.values[winners], None if data.times is None else data.times[winners]
    as_in_file = np.argsort(order[starts])
    merged = replace(data.select(order[starts]), values=values, times=moments)
    return merged.select(as_in_file)
