"""What the readers make of a file, whichever kind it is."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from peermf.data.catalogue import Catalogue
from peermf.data.catalogue_files import CATALOGUE_FILES, catalogue_of, is_netflix_titles, read_catalogue
from peermf.data.datasets import RATINGS_FILES, interactions_of, read_interactions
from peermf.data.exports import reader
from peermf.data.formats import matrix_market, netflix, plain
from peermf.data.interactions import Interactions
from peermf.data.limits import MAX_DATA_SET_BYTES
from peermf.data.sources import open_sources, pick
from peermf.data.tables import columns
from peermf.data.tables.layout import is_number, mostly_numbers
from peermf.data.tables.table import Table, open_table

Content = Literal["data-set", "history", "catalogue"]
_ROWS_AT_A_TIME = 200_000


class Inspection(NamedTuple):
    format: str
    content: Content
    summary: dict[str, Any]
    rows: pl.DataFrame
    """At least `user`, `item` and `value`."""

    def json_pieces(self) -> Iterator[str]:
        """One JSON object, in pieces so that millions of rows need no second copy."""
        head = json.dumps({"format": self.format, "content": self.content, **self.summary})
        yield f'{head[:-1]}, "rows": ['
        for number, rows in enumerate(self.rows.iter_slices(_ROWS_AT_A_TIME)):
            yield ("," if number else "") + _escaped(rows.write_json()[1:-1])
        yield "]}\n"


def _escaped(text: str) -> str:
    """ASCII reads the same in every locale, and holds nothing that a terminal acts on."""
    return (
        text if text.isascii() else re.sub(r"[^\x00-\x7e]+", lambda found: json.dumps(found[0])[1:-1], text)
    )


def inspect_file(path: Path, content: Content | None = None) -> Inspection:
    if content == "history":
        return _of_history(reader.read(path))
    if content == "catalogue":
        return _of_catalogue(read_catalogue(path), "catalogue")
    if content == "data-set":
        return _of_data_set(read_interactions(path))
    with open_sources(path, MAX_DATA_SET_BYTES) as sources:
        if len(sources) > 1 and (export := reader.from_bundle(sources)):
            return _of_history(export)
        first, *others = pick(sources, (*RATINGS_FILES, *CATALOGUE_FILES, "*.csv"), path, "the data")
        table = open_table(first)
        if not others and (export := reader.from_service(table)):
            return _of_history(export)
        content = "data-set" if others else _content_of(table)
        if content == "data-set":
            return _of_data_set(interactions_of(table, others))
        if content == "history":
            return _of_history(reader.from_plain_table(table))
        return _of_catalogue(catalogue_of(table, sources), table.format)


def _content_of(table: Table) -> Content:
    sample, width = table.layout.sample, table.layout.width
    if netflix.recognises(table) or matrix_market.recognises(table) or plain.user_column(table):
        return "data-set"
    if table.names:
        valued = table.find(*columns.RATING, *columns.COUNT, *columns.VALUE, "strength")
        if (
            width > 2
            and table.names[0] not in columns.KNOWN
            and not table.find(*columns.TITLE, "id", "artist")
        ):
            return "data-set"
        return (
            "catalogue"
            if not valued and table.find("id", *columns.ITEM_ID, *columns.OUTSIDE_ID)
            else "history"
        )
    if width == 1 or (width == 2 and mostly_numbers(sample, 1) and any(" " in row[0] for row in sample)):
        return "history"
    titled = any(" " in row[1] and not is_number(row[1]) for row in sample if len(row) > 1)
    return (
        "catalogue" if is_netflix_titles(table) or (titled and not mostly_numbers(sample, 2)) else "data-set"
    )


def _of_data_set(data: Interactions) -> Inspection:
    rows = pl.DataFrame(
        {
            "user": pl.Series(data.users).gather(data.user_index),
            "item": pl.Series(data.items).gather(data.item_index),
            "value": pl.Series(data.values, nan_to_null=True),
        }
    )
    summary = {"users": len(data.users), "items": len(data.items), "kind": data.kind}
    return Inspection(
        data.format, "data-set", summary | {"timed": data.times is not None, "notes": data.notes}, rows
    )


def _of_history(export: reader.Export) -> Inspection:
    schema = {
        "user": str,
        "item": str,
        "value": float,
        "strength": float,
        "title": str,
        "year": int,
        "creator": str,
    }
    rows = [
        (None, entry.key, entry.value, round(entry.strength, 3), entry.title, entry.year, entry.creator)
        for entry in export.entries
    ]
    return Inspection(
        export.format, "history", {"items": len(rows)}, pl.DataFrame(rows, schema, orient="row")
    )


def _of_catalogue(catalogue: Catalogue, format: str) -> Inspection:
    schema = {
        "user": str,
        "item": str,
        "value": float,
        "title": str,
        "year": int,
        "creator": str,
        "links": str,
    }
    rows = [(None, item.id, None, *item[1:]) for item in catalogue]
    return Inspection(format, "catalogue", {"items": len(rows)}, pl.DataFrame(rows, schema, orient="row"))
