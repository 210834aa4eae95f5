"""Goodreads: the library export."""

from peermf.data.exports.entry import Entry
from peermf.data.links import joined, link
from peermf.data.strength import personal_strength
from peermf.data.tables import cells, items
from peermf.data.tables.table import Table
from peermf.data.tables.times import times_if_clear

NAME = "goodreads"
_TOP = 5
_SEEN_SHELVES = ["read", "currentlyreading"]


def recognises(table: Table) -> bool:
    return bool(table.find("exclusiveshelf", "authorlf"))


def read(table: Table) -> list[Entry]:
    book, title = table.require("Book Id"), table.require("Title")
    rating, shelf = table.require("My Rating"), table.require("Exclusive Shelf")
    rows = table.rows()
    values = cells.ratings(table, rows, rating, _TOP).replace(0, None)
    shelves = cells.texts(rows, shelf).str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\W", "")
    # A book on a shelf of one's own counts only if it is rated.
    seen = shelves.is_in(_SEEN_SHELVES) | (values.is_not_null() & (shelves != "toread"))
    rows, values = rows.filter(seen), values.filter(seen)
    keys = cells.without_points(cells.ids(table, rows, book)).to_list()
    added = times_if_clear(table, rows, table.find("dateadded"))
    return [
        Entry(
            NAME,
            key,
            value,
            personal_strength(value, _TOP),
            time,
            name,
            year,
            author,
            joined(link(NAME, key), isbn),
        )
        for key, value, time, name, year, author, isbn in zip(
            keys,
            values,
            times_if_clear(table, rows, table.find("dateread")).fill_null(added),
            cells.texts(rows, title),
            cells.years(rows, table.find("originalpublicationyear", "yearpublished")),
            cells.texts(rows, table.find("author", "authorlf")),
            items.links(table, rows),
            strict=True,
        )
    ]
