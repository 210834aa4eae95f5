"""Any table of one person's items: ids or titles, with ratings, counts or neither."""

from collections import Counter
from dataclasses import replace

import polars as pl

from peermf.data.catalogue import Item
from peermf.data.csv_output import unguarded
from peermf.data.exports.entry import Entry
from peermf.data.formats.plain import user_column
from peermf.data.links import joined, link_by_shape, own_link
from peermf.data.strength import HIGHEST_RATING, count_strengths, personal_strength, scale_of
from peermf.data.tables import cells, columns, items
from peermf.data.tables.delimited import LINE
from peermf.data.tables.table import Table
from peermf.data.tables.times import times_if_clear

NAME = "table"
_OUT_OF = r" ?(?:/|out of) ?([1-9][0-9]*)$"


def read(table: Table, scale: float | None) -> list[Entry]:
    if not table.names:
        if table.layout.width > 2:
            raise table.source.error("add a first line that names the columns, such as title,year,rating")
        table = replace(table, layout=table.layout._replace(header=["item", "value"][: table.layout.width]))
    rows = table.rows()
    if (user := user_column(table)) and len(rows):
        table.refuse(
            rows, rows[user] != rows[user][0], user, "is a second user, but a history is one person's"
        )
    entries = _items(table, rows)
    keys = [entry.key for entry in entries]
    rating = table.find(*columns.RATING, *columns.VALUE)
    count = None if rating else table.find(*columns.COUNT)
    rows, stated_top = _without_marks(rows, rating)
    values = cells.numbers(table, rows, rating)
    if not (scale or table.find(*columns.RATING)) and (values > HIGHEST_RATING).any():
        rating, count = None, rating
    times = times_if_clear(table, rows, table.find(*columns.TIME), keys if rating else ())
    if count:
        totals: Counter[str] = Counter()
        for key, plays in zip(keys, cells.numbers(table, rows, count, counts=True).fill_null(1), strict=True):
            totals[key] += plays
        strengths = dict(zip(totals, count_strengths(list(totals.values())).tolist(), strict=True))
        return [
            replace(entry, value=totals[entry.key], strength=strengths[entry.key], time=time, counted=True)
            for entry, time in zip(entries, times, strict=True)
            if totals[entry.key]
        ]
    given = cells.numbers(table, rows, table.find("strength"))
    if column := table.find("strength"):
        table.refuse(rows, ~given.is_between(-1, 2), column, "is not from -1 to 2")
    top = scale or stated_top or _top(values)
    if rating and top > 1:
        cells.ratings(table, rows, rating, top)
    return [
        replace(
            entry,
            value=value,
            strength=personal_strength(value, top) if strength is None else strength,
            time=time,
        )
        for entry, value, strength, time in zip(entries, values, given, times, strict=True)
    ]


def _without_marks(rows: pl.DataFrame, column: str | None) -> tuple[pl.DataFrame, float | None]:
    """Ratings typed as 4/5 or as a row of stars become numbers. The first kind states its scale."""
    if column is None:
        return rows, None
    typed = cells.texts(rows, column)
    tops = typed.str.extract(_OUT_OF).drop_nulls().unique()
    stars = typed.str.count_matches("[★⭐*]") + typed.str.count_matches("½") / 2
    typed = stars.cast(pl.String).zip_with(typed.str.contains("^[★⭐*☆½\ufe0f ]+$"), typed)
    if len(tops) != 1:
        return rows.with_columns(typed.alias(column)), None
    return rows.with_columns(typed.str.replace(_OUT_OF, "").alias(column)), float(tops[0])


def _top(values: pl.Series) -> float:
    """Ratings of 1 alone are single stars; beside 0 or -1 they are thumbs up."""
    top = scale_of(values.to_numpy())[1]
    return 1 if top == 1 and (values <= 0).any() else min(max(top, 5), HIGHEST_RATING)


def _items(table: Table, rows: pl.DataFrame) -> list[Entry]:
    title, creator = items.title_and_creator(table)
    own_id = table.find(*columns.ITEM_ID) or (None if title else table.find("id"))
    if not (own_id or title or table.find(*columns.OUTSIDE_ID)):
        raise table.missing("title")
    # Beside a title, a bare "id" may only number the rows: it can choose among namesakes, no more.
    hints = cells.texts(rows, table.find("id") if title else None)
    ids, titles = cells.without_points(cells.texts(rows, own_id)), cells.texts(rows, title)
    if title is None and own_id == table.find("item"):
        titles = ids
    described = zip(
        rows[LINE],
        ids,
        titles,
        items.years(table, rows, titles),
        cells.texts(rows, creator),
        items.links(table, rows),
        hints,
        strict=True,
    )
    entries = []
    for line, item_id, name, year, maker, links, hint in described:
        item_id, name, maker = unguarded(item_id), unguarded(name), unguarded(maker)
        label = name and Item("", name, year, maker).label
        key = (label if item_id == name else item_id) or label or links.partition(" ")[0].partition(":")[2]
        if not key:
            raise table.error(line, "this row has neither a title nor an id")
        links = joined(own_link(item_id), link_by_shape(item_id), links, own_link(hint, "hint"))
        entries.append(Entry(NAME, key, None, 0, None, name, year, maker, links))
    return entries
