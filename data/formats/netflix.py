"""The Netflix Prize: a line "N:" names a movie, and the rows under it are user, rating, date."""

from collections.abc import Iterable, Iterator

import polars as pl

from peermf.data.collect import Roles, collect
from peermf.data.interactions import Interactions
from peermf.data.tables.layout import NETFLIX_MOVIE
from peermf.data.tables.table import Table
from peermf.data.tables.times import times

_MOVIE = "movie"


def recognises(table: Table) -> bool:
    sample = table.layout.sample
    return bool(sample and not table.layout.header and NETFLIX_MOVIE.fullmatch(sample[0][0]))


def read(tables: Iterable[Table]) -> Interactions | None:
    parts = (part for table in tables for part in _parts(table))
    return collect(parts, Roles("0", _MOVIE, "1", "2", "rating"), "netflix")


def _parts(table: Table) -> Iterator[tuple[Table, pl.DataFrame]]:
    if not recognises(table) or table.layout.width < 3:
        raise table.source.error('expected a line such as "1:", then rows of user, rating and date')
    movie = None
    names_movie = pl.col("0").str.ends_with(":").fill_null(False)
    for rows in table.batches():
        movies = pl.when(names_movie).then(pl.col("0").str.strip_suffix(":")).forward_fill()
        rows = rows.with_columns(movies.fill_null(pl.lit(movie, pl.String)).alias(_MOVIE))
        movie = rows[_MOVIE][-1] if len(rows) else movie
        rows = rows.filter(~names_movie)
        yield table, rows.with_columns(times(table, rows, "2").alias("2"))
