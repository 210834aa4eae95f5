"""Matrix Market: rows are users and columns are items, both numbered from 1."""

import io
from collections.abc import Iterator

import polars as pl

from peermf.data.collect import Roles, collect
from peermf.data.interactions import Interactions
from peermf.data.tables.delimited import LINE
from peermf.data.tables.layout import Layout
from peermf.data.tables.table import Table, text_table


def recognises(table: Table) -> bool:
    return table.text[:64].lstrip().lower().startswith(b"%%matrixmarket")


def read(table: Table) -> Interactions | None:
    lines = ((at, line.lower().split()) for at, line in enumerate(io.BytesIO(table.text), 1) if line.strip())
    banner = [word.decode() for word in next(lines)[1][2:]]
    if len(banner) != 3 or banner[0] != "coordinate" or banner[1] == "complex":
        raise table.error(1, 'only "matrix coordinate" files of real, integer or pattern values hold ratings')
    if banner[2] not in ("general", "symmetric"):
        raise table.error(1, "only general and symmetric matrices hold ratings")
    at, sizes = next(((at, words) for at, words in lines if not words[0].startswith(b"%")), (1, []))
    if len(sizes) != 3 or not all(size.isdigit() and len(size) < 19 for size in sizes):
        raise table.error(at, "expected the numbers of rows, columns and entries")
    pattern = banner[1] == "pattern"
    body = text_table(table.source, table.text, Layout(" ", 2 if pattern else 3, at, [], []))
    parts = _parts(body, [int(size) for size in sizes], symmetric=banner[2] == "symmetric")
    return collect(parts, Roles("0", "1", None if pattern else "2"), "matrix-market")


def _parts(table: Table, sizes: list[int], *, symmetric: bool) -> Iterator[tuple[Table, pl.DataFrame]]:
    entries = 0
    for rows in table.batches():
        entries += len(rows)
        for column, size in zip("01", sizes, strict=False):
            index = rows[column].cast(pl.Int64, strict=False)
            table.refuse(
                rows, ~index.is_between(1, size).fill_null(False), column, f"is not from 1 to {size}"
            )
            rows = rows.with_columns(index)
        if symmetric:
            mirrored = rows.filter(pl.col("0") != pl.col("1")).rename({"0": "1", "1": "0"})
            rows = pl.concat([rows, mirrored.select(rows.columns)]).sort(LINE, maintain_order=True)
        yield table, rows
    if entries != sizes[2]:
        raise table.error(
            table.layout.skip, f"{sizes[2]:,} entries are announced, but the file has {entries:,}"
        )
