"""The columns that describe an item, as catalogues and personal tables both have them."""

import polars as pl

from peermf.data.links import joined, link
from peermf.data.tables import cells, columns
from peermf.data.tables.table import Table

_YEAR_IN_TITLE = r"\(([12][0-9]{3})(?:[-\u2013][0-9]{0,4} ?)?\)$"


def title_and_creator(table: Table) -> tuple[str | None, str | None]:
    """In a table of artists, the artist is the title."""
    title = table.find(*(name for name in columns.TITLE if name != "item"))
    creator = table.find(*columns.CREATOR)
    if title is None and (artist := table.find("artist", "artistname")):
        return artist, None
    return title, creator


def years(table: Table, rows: pl.DataFrame, titles: pl.Series) -> pl.Series:
    """From a column, or else from the end of the title, as in "Heat (1995)"."""
    in_title = titles.str.extract(_YEAR_IN_TITLE).cast(pl.Int16)
    return cells.years(rows, table.find(*columns.YEAR)).fill_null(in_title)


def links(table: Table, rows: pl.DataFrame) -> list[str]:
    found = [
        [link(scheme, cell) for cell in cells.texts(rows, column)]
        for scheme, names in columns.LINKS.items()
        for name in names
        # Beside a title, the artist's id does not name the item.
        if (column := table.find(name)) and not (name == "artistmbid" and title_and_creator(table)[1])
    ]
    return [joined(*row) for row in zip(*found, strict=True)] if found else [""] * len(rows)
