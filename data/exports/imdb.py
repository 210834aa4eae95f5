"""IMDb: ratings, and the rated rows of a watchlist or list, in the layouts of 2017, 2018 and 2024."""

import polars as pl

from peermf.data.exports.entry import Entry
from peermf.data.links import link
from peermf.data.strength import personal_strength
from peermf.data.tables import cells, columns
from peermf.data.tables.table import Table
from peermf.data.tables.times import times_if_clear

NAME = "imdb"
_TOP = 10


def recognises(table: Table) -> bool:
    marked = table.find("const") or (table.find("yourrating") and table.find("titletype"))
    return bool(marked) and not table.find(*columns.USER)


def read(table: Table) -> list[Entry]:
    const, rating = table.require("Const", "url"), table.require("Your Rating", "yourated")
    rows = table.rows()
    values = cells.ratings(table, rows, rating, _TOP)
    # An unrated row of a list is a wish; in the ratings themselves it was still seen.
    if table.find("position"):
        rows, values = rows.filter(values.is_not_null()), values.drop_nulls()
    links = [link(NAME, cell.lower()) for cell in cells.texts(rows, const)]
    table.refuse(rows, pl.Series([not name for name in links], dtype=pl.Boolean), const, "is not an IMDb id")
    keys = [name.partition(":")[2] for name in links]
    return [
        Entry(NAME, key, value, personal_strength(value, _TOP), time, title, year, "", name, original)
        for key, value, time, title, year, name, original in zip(
            keys,
            values,
            times_if_clear(table, rows, table.find("daterated", "created"), keys),
            cells.texts(rows, table.find("title")),
            cells.years(rows, table.find("year")),
            links,
            cells.texts(rows, table.find("originaltitle")),
            strict=True,
        )
    ]
