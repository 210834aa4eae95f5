"""Catalogues from files."""

import re
from pathlib import Path

import polars as pl

from peermf.data.catalogue import Catalogue, Item
from peermf.data.limits import MAX_EXPORT_BYTES
from peermf.data.links import joined, link
from peermf.data.sources import Source, file_source, open_sources, pick
from peermf.data.tables import cells, columns, items
from peermf.data.tables.delimited import LINE
from peermf.data.tables.layout import UNIT_SEPARATOR, Layout, mostly_numbers
from peermf.data.tables.table import Table, open_table, text_table

CATALOGUE_FILES = ("movies.csv", "movies.dat", "u.item", "artists.dat", "movie_titles.*", "*.item")
_MAX_TITLE = 500


def read_catalogue(path: Path) -> Catalogue:
    """A table of items. MovieLens' movies.csv takes outside ids from a links.csv beside it."""
    with open_sources(path, MAX_EXPORT_BYTES) as sources:
        source = pick(sources, CATALOGUE_FILES, path, "the items")[0]
        return catalogue_of(open_table(source), sources)


def catalogue_of(table: Table, neighbours: list[Source]) -> Catalogue:
    catalogue = _read(table)
    links_file = _links_file(table, neighbours)
    if links_file is None:
        return catalogue
    links = {item.id: item.links for item in _read(open_table(links_file))}
    return Catalogue.from_items(
        item._replace(links=joined(item.links, links.get(item.id, ""))) for item in catalogue
    )


def _links_file(table: Table, neighbours: list[Source]) -> Source | None:
    beside = table.source.path.with_name("links.csv")
    if table.find("movieid") is None or table.source.name == beside.name:
        return None
    if Path(beside).is_file():
        return file_source(Path(beside), MAX_EXPORT_BYTES)
    return next((source for source in neighbours if source.path == beside), None)


def is_netflix_titles(table: Table) -> bool:
    sample = table.layout.sample
    dated = all(len(row) > 2 and re.fullmatch(r"(18|19|20)\d\d|NULL|", row[1]) for row in sample)
    return bool(sample) and dated and not table.layout.header and not mostly_numbers(sample, 2)


def _read(table: Table) -> Catalogue:
    if is_netflix_titles(table):
        rows = _netflix_titles(table)
        return _build(table, rows, "0", "2", None, cells.years(rows, "1"))
    if table.find(*columns.USER) or (not table.names and mostly_numbers(table.layout.sample, 1)):
        raise table.source.error("this looks like ratings; a catalogue has one row for each item")
    if not table.names:
        return _build(table, table.rows(), "0", "1" if table.layout.width > 1 else None, None)
    title, creator = items.title_and_creator(table)
    own_ids = [name for name in columns.ITEM_ID if not (creator and name.startswith("artist"))]
    key = table.find(*own_ids[:1], "id", *own_ids[1:]) or table.find(*columns.OUTSIDE_ID)
    lost_titles = (
        table.layout.width > 1 and table.find("movieid", "id") and not table.find(*columns.OUTSIDE_ID)
    )
    if title is None and (key is None or lost_titles):
        raise table.missing("title")
    return _build(table, table.rows(), key, title, creator)


def _netflix_titles(table: Table) -> pl.DataFrame:
    """Titles hold commas without quotes, so each line is split twice only."""
    lines = text_table(table.source, table.text, Layout(UNIT_SEPARATOR, 1, table.layout.skip, [], []))
    parts = pl.col("0").str.splitn(table.layout.separator, 3).struct.rename_fields(["0", "1", "2"])
    rows = lines.rows().select(LINE, parts.struct.unnest())
    cell = pl.exclude(LINE).str.strip_chars()
    unquoted = cell.str.replace(r'^"((?:[^"]|"")*)"$', "$1").str.replace_all('""', '"')
    return rows.with_columns(unquoted).filter(pl.col("0") != "")


def _build(
    table: Table,
    rows: pl.DataFrame,
    key: str | None,
    title: str | None,
    creator: str | None,
    years: pl.Series | None = None,
) -> Catalogue:
    if rows.is_empty():
        raise table.source.error("there are no items in it")
    titles = cells.texts(rows, title).str.head(_MAX_TITLE)
    frame = pl.DataFrame(
        {
            "title": titles,
            "year": items.years(table, rows, titles) if years is None else years,
            "creator": cells.texts(rows, creator).str.head(_MAX_TITLE),
            "links": pl.Series(items.links(table, rows), dtype=pl.String),
        }
    )
    column = key or title or "0"
    # A column of outside ids may have gaps; the title then names the item.
    if key is None or (title and table.names and table.names[int(key)] in columns.OUTSIDE_ID):
        labels = pl.Series([Item("", *row).label for row in frame.iter_rows()])
        rows = rows.with_columns(
            (rows[key].cast(pl.String).fill_null(labels) if key else labels).alias(column)
        )
    ids = cells.without_points(cells.ids(table, rows, column))
    # MovieTweetings numbers its films as IMDb does.
    if table.layout.separator == "::" and ids.str.contains(r"^\d{7,8}$").all():
        frame = frame.with_columns(links=pl.Series([link("imdb", item_id) for item_id in ids]))
    frame = frame.with_columns(id=ids, title=ids.zip_with(titles == "", titles))
    distinct = frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    table.refuse(rows, distinct & ~ids.is_first_distinct(), column, "already names another item")
    frame = frame.filter(distinct)
    return Catalogue(*(frame[name].to_list() for name in Item._fields))
