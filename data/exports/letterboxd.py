"""Letterboxd: ratings.csv, watched.csv and diary.csv, alone or in the account's archive."""

from peermf.data.catalogue import Item
from peermf.data.exports.entry import Entry
from peermf.data.links import link
from peermf.data.sources import Source
from peermf.data.strength import personal_strength
from peermf.data.tables import cells
from peermf.data.tables.table import Table, open_table
from peermf.data.tables.times import times_if_clear

NAME = "letterboxd"
_TOP = 5


def recognises(table: Table) -> bool:
    return bool(table.find("letterboxduri") and table.find("date", "watcheddate", "rating"))


def read(table: Table) -> list[Entry]:
    # Only its name tells the films that one means to see from those seen.
    if "watchlist" in table.source.name:
        return []
    rows = table.rows()
    titles = cells.texts(rows, table.require("Name", "title")).to_list()
    years = cells.years(rows, table.find("year")).to_list()
    rating = table.require("Rating") if table.source.name == "ratings.csv" else table.find("rating")
    # In the diary and the reviews the address names the entry, not the film.
    if table.find("watcheddate", "rewatch"):
        cells.ids(table, rows, table.require("Name", "title"))
        links = [""] * len(rows)
        keys = [Item("", title, year).label for title, year in zip(titles, years, strict=True)]
    else:
        links = [link(NAME, address) for address in cells.ids(table, rows, table.require("Letterboxd URI"))]
        keys = [name.partition(":")[2] for name in links]
    values = cells.ratings(table, rows, rating, _TOP)
    times = times_if_clear(table, rows, table.find("date", "watcheddate"), keys)
    return [
        Entry(NAME, key, value or None, personal_strength(value or None, _TOP), time, title, year, links=name)
        for key, value, time, title, year, name in zip(keys, values, times, titles, years, links, strict=True)
    ]


def read_bundle(sources: list[Source]) -> list[Entry] | None:
    """The archive's own folders hold lists, likes and deleted entries under the same names."""
    if not any(source.name in ("watched.csv", "diary.csv", "watchlist.csv") for source in sources):
        return None
    files = [source for source in sources if source.name in ("ratings.csv", "watched.csv")]
    depth = min((len(source.path.parts) for source in files), default=0)
    tables = [open_table(source) for source in files if len(source.path.parts) == depth]
    if not tables or not all(map(recognises, tables)):
        return None
    return [entry for table in tables for entry in read(table)]
