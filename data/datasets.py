"""Data sets from files: ratings, pairs to predict and edge lists."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from peermf.data.formats import matrix_market, netflix, plain
from peermf.data.interactions import Interactions
from peermf.data.limits import MAX_DATA_SET_BYTES, MAX_ROWS
from peermf.data.sources import Source, open_sources, pick
from peermf.data.splits import positions_in
from peermf.data.tables import cells
from peermf.data.tables.layout import is_json
from peermf.data.tables.table import Table, open_table

RATINGS_FILES = (
    *("u.data", "ratings.csv", "ratings.dat", "user_artists.dat", "user_ratedmovies-timestamps.dat"),
    *("*.inter", "*.mtx", "combined_data_*.txt", "mv_*.txt"),
)


def read_interactions(path: Path) -> Interactions:
    """A file of ratings, or the archive or folder that a known data set comes in."""
    with open_sources(path, MAX_DATA_SET_BYTES) as sources:
        first, *others = pick(sources, RATINGS_FILES, path, "the ratings")
        return interactions_of(open_table(first), others)


def interactions_of(table: Table, others: Sequence[Source] = ()) -> Interactions:
    if netflix.recognises(table):
        data = netflix.read(chain([table], map(open_table, others)))
    elif others:
        raise table.source.error(f"{others[0].path.name} beside it holds ratings too; name one of them")
    elif matrix_market.recognises(table):
        data = matrix_market.read(table)
    elif is_json(table.text):
        raise table.source.error("this is JSON; a data set is a table of users, items and ratings")
    else:
        data = plain.read(table)
    if data is None:
        raise table.source.error("there are no ratings in it")
    return data


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """The (user, item) of each row, in order and with repeats."""
    table = _only_table(path, (), "the pairs")
    roles = plain.find_roles(table)
    return list(zip(*_id_columns(table, roles.user, roles.item), strict=True))


def read_edges(path: Path, users: list[str]) -> NDArray[np.int32]:
    """Distinct undirected edges as pairs of positions in `users`. Edges to anyone else are left out."""
    table = _only_table(path, ("user_friends.dat", "*.net"), "the edges")
    ends = [str(at) for at in range(table.layout.width) if not table.names or table.names[at]][:2]
    if table.find("source") and table.find("target"):
        ends = [table.require("source"), table.require("target")]
    if len(ends) < 2:
        raise table.source.error("an edge list needs two columns of users")
    edges = np.stack([positions_in(users, side) for side in _id_columns(table, *ends)], axis=1)
    edges.sort(axis=1)
    edges = edges[(edges[:, 0] >= 0) & (edges[:, 0] != edges[:, 1])]
    if not len(edges):
        raise table.source.error("no edge joins two users of the data set")
    return np.unique(edges, axis=0)


def _only_table(path: Path, patterns: Sequence[str], wanted: str) -> Table:
    with open_sources(path, MAX_DATA_SET_BYTES) as sources:
        return open_table(pick(sources, patterns, path, wanted)[0])


def _id_columns(table: Table, *columns: str) -> list[list[str]]:
    rows = table.rows(MAX_ROWS)
    return [cells.without_points(cells.ids(table, rows, column)).to_list() for column in columns]
