"""Data sets: ratings, edge lists and pairs."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from peermf.data.interactions import Interactions
from peermf.data.splits import positions_in
from peermf.data.strength import scale_of


def _rows(path: Path) -> list[list[str]]:
    lines = Path(path).read_text().replace("::", ",").replace("\t", ",").split()
    return [line.split(",") for line in lines[lines[0].lower().startswith("user") :]]


def read_interactions(path: Path) -> Interactions:
    rows = list({(row[0], row[1]): row for row in _rows(path)}.values())
    users, items = ([row[column] for row in rows] for column in (0, 1))
    user_ids, item_ids = list(dict.fromkeys(users)), list(dict.fromkeys(items))
    values = np.array([row[2] for row in rows], np.float32)
    times = np.array([row[3] for row in rows], np.float64) if len(rows[0]) > 3 else None
    indices = positions_in(user_ids, users), positions_in(item_ids, items)
    kind = "count" if values.max() > 100 else "rating"
    return Interactions(user_ids, item_ids, *indices, values, times, kind, scale=scale_of(values))


def read_pairs(path: Path) -> list[tuple[str, str]]:
    return [(row[0], row[1]) for row in _rows(path)]


def read_edges(path: Path, users: list[str]) -> NDArray[np.int32]:
    edges = np.stack([positions_in(users, list(side)) for side in zip(*read_pairs(path), strict=True)], 1)
    return np.unique(np.sort(edges[(edges >= 0).all(1) & (edges[:, 0] != edges[:, 1])], 1), axis=0)
