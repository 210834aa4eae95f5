"""Data sets from objects in memory, checked as a file would be."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import polars as pl

from peermf.data.collect import Roles
from peermf.data.errors import DataError
from peermf.data.formats import plain
from peermf.data.interactions import Interactions
from peermf.data.sources import Source
from peermf.data.tables.table import Table, frame_table

_ROLES = ("user", "item", "rating", "count", "time")


def from_frame(frame: Any, names: Mapping[str, str]) -> Interactions:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not hasattr(frame, "columns"):
        raise DataError(f"expected a pandas or polars DataFrame, not {type(frame).__name__}")
    if not isinstance(frame, pl.DataFrame):
        if len(set(map(str, frame.columns))) < len(frame.columns):
            raise DataError("the DataFrame has two columns with one name")
        frame = pl.DataFrame([_from_pandas(frame[name]).alias(str(name)) for name in frame.columns])
    table = frame_table(Source(PurePath("DataFrame"), bytes), frame, "dataframe")
    given = {}
    for role, name in names.items():
        if role not in _ROLES:
            raise DataError(f"a column's role is one of {', '.join(_ROLES)}, not {role!r}")
        if str(name) not in frame.columns:
            raise table.missing(name)
        given[role] = str(frame.columns.index(str(name)))
    roles = plain.find_roles(table, given.get("user"), given.get("item"))
    roles = roles._replace(time=given.get("time", roles.time))
    if "rating" in given:
        roles = roles._replace(value=given["rating"], kind="rating")
    elif "count" in given:
        roles = roles._replace(value=given["count"], kind="count")
    return _read(table, roles)


def from_sparse(matrix: Any) -> Interactions:
    """Every row and column keeps its position, empty or not. A stored zero is no interaction."""
    if not hasattr(matrix, "tocsr") or matrix.ndim != 2:
        raise DataError(f"expected a scipy sparse matrix, not {type(matrix).__name__}")
    entries = matrix.tocsr(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    entries = entries.tocoo()
    frame = pl.DataFrame({"user": entries.row, "item": entries.col, "value": entries.data})
    data = _read(
        frame_table(Source(PurePath("the matrix's entries"), bytes), frame, "sparse"), Roles("0", "1", "2")
    )
    users, items = (list(map(str, range(size))) for size in matrix.shape)
    return replace(
        data,
        users=users,
        items=items,
        user_index=entries.row.astype("int32"),
        item_index=entries.col.astype("int32"),
    )


def _read(table: Table, roles: Roles) -> Interactions:
    data = plain.read(table, roles)
    if data is None:
        raise table.source.error("there are no ratings in it")
    return data


def _from_pandas(column: Any) -> pl.Series:
    """polars' own conversion needs pyarrow for text."""
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[ms]"))
    values = column.to_numpy()
    if values.dtype.kind in "biuf" and (column.dtype == values.dtype or not column.hasnans):
        return pl.Series(values)
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series([None if absent else str(cell) for cell, absent in cells], dtype=pl.String)
