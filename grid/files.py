"""Ratings in, cut into blocks; predictions and factors out."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from peermf.data.csv_output import write_csv
from peermf.data.errors import DataError
from peermf.data.generated import synthetic
from peermf.data.interactions import Interactions
from peermf.grid.completion import Completion
from peermf.protocol.errors import UserError
from peermf.protocol.grid import GridSettings, Position

NO_ENTRIES = Interactions([], [], np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))


def read_ratings(path: Path) -> Interactions:
    from peermf.data.datasets import read_interactions

    return rated(read_interactions(path))


def read_block(path: Path) -> Interactions:
    return NO_ENTRIES if _is_empty(path) else read_ratings(path)


def ratings_to_cut(path: Path | None, or_generate: bool) -> Interactions | None:
    if or_generate and (path is None or _is_empty(path)):
        return synthetic(users=2000, items=500, per_user=50)
    return None if path is None else read_ratings(path)


def _is_empty(path: Path) -> bool:
    # A pipe has no size either, but may have content.
    return not path.stat().st_size and (path.is_file() or path.is_char_device())


def rated(data: Interactions) -> Interactions:
    """Without the rows that have no value."""
    missing = np.isnan(data.values)
    if len(data) and missing.all():
        raise DataError("completing a matrix needs ratings, and no row has one")
    return data.select(~missing) if missing.any() else data


def cut(data: Interactions, settings: GridSettings) -> dict[Position, Interactions]:
    """Deal users to rows and items to columns in turn, which spreads the popular ones evenly."""
    data = replace(rated(data), times=None)
    rows = (np.arange(len(data.users)) % settings.rows * settings.columns).astype(np.uint16)
    columns = (np.arange(len(data.items)) % settings.columns).astype(np.uint16)
    numbers = rows[data.user_index] + columns[data.item_index]
    ends = np.cumsum(np.bincount(numbers, minlength=settings.rows * settings.columns))
    parts = np.split(np.argsort(numbers, kind="stable"), ends[:-1])
    return {position: data.select(part) for position, part in zip(settings.positions(), parts, strict=True)}


class Outputs:
    """Reads the pairs at once, so that a mistake in them shows before the fit."""

    def __init__(self, pairs: Path | None, predictions: Path | None, factors: Path | None) -> None:
        from peermf.data.datasets import read_pairs

        if (pairs is None) != (predictions is None):
            raise UserError("--predict PAIRS and --predictions OUT go together")
        self._pairs = [] if pairs is None else read_pairs(pairs)
        self._predictions = predictions
        self._factors = factors

    def write(self, completion: Completion) -> None:
        if self._predictions is not None:
            values = completion.predict(self._pairs).tolist()
            rows = ((*pair, value) for pair, value in zip(self._pairs, values, strict=True))
            write_csv(self._predictions, ("user", "item", "prediction"), rows)
        if self._factors is not None:
            completion.save(self._factors)
