"""Cells as ids, text, numbers and years."""

import polars as pl

from peermf.data import limits
from peermf.data.tables.table import Table

_NO_VALUE = ["", "na", "n/a", "null", "none", "\\n", "-"]
_THOUSANDS = r"^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_SPOILED = r"^(#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL)!)|\d([.,]\d+)?E\+\d\d)$"
_POINTS = r"^[1-9]\d{0,2}(\.\d{3})+$"


def texts(rows: pl.DataFrame, column: str | None) -> pl.Series:
    """Text with single spaces, and "" for an empty cell or an absent column."""
    if column is None:
        return pl.repeat("", len(rows), dtype=pl.String, eager=True)
    return rows[column].cast(pl.String).str.replace_all(r"\s+", " ").str.strip_chars().fill_null("")


def ids(table: Table, rows: pl.DataFrame, column: str) -> pl.Series:
    """Ids are text, so 007 and 7 differ."""
    cells = rows[column]
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    cells = cells.cast(pl.String)
    lengths = cells.str.len_bytes().fill_null(0)
    table.refuse(rows, lengths == 0, column, "is empty, but every row needs this id")
    table.refuse(
        rows, lengths > limits.MAX_ID_LENGTH, column, f"is over the limit of {limits.MAX_ID_LENGTH} bytes"
    )
    if (cells.str.starts_with("#") | cells.str.contains("E+", literal=True)).any():
        table.refuse(rows, cells.str.contains(_SPOILED), column, "is no id; a spreadsheet has overwritten it")
    return cells


def without_points(names: pl.Series) -> pl.Series:
    """A column of ids that all look like 12.0 went through a program that took them for numbers."""
    return names.str.strip_suffix(".0") if names.str.contains(r"^\d+\.0$").all() else names


def numbers(table: Table, rows: pl.DataFrame, column: str | None, *, counts: bool = False) -> pl.Series:
    """Finite numbers, and null for an empty cell or an absent column."""
    if column is None:
        return pl.repeat(None, len(rows), dtype=pl.Float64, eager=True)
    cells = rows[column]
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        cells = cells.cast(pl.String)
    if counts and cells.dtype == pl.String:
        dotted = cells.str.contains(".", literal=True)
        if not dotted.all() and cells.filter(dotted).str.contains(_POINTS).all():
            table.refuse(
                rows, dotted, column, "could be thousands or a fraction; remove thousands separators"
            )
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        values = _spelled_numbers(table, rows, column, counts)
    table.refuse(rows, ~values.cast(pl.Float32).is_finite(), column, "is not a finite number")
    if counts:
        table.refuse(rows, values < 0, column, "is negative, but this column holds counts")
    return values


def _spelled_numbers(table: Table, rows: pl.DataFrame, column: str, counts: bool) -> pl.Series:
    cells = rows[column].cast(pl.String).str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-")
    cells = cells.str.replace_all(r"[ '\u2019](\d{3})\b", "$1")
    grouped = cells.str.contains(_THOUSANDS).fill_null(False)
    if not counts:
        table.refuse(rows, grouped, column, "could be thousands or a fraction; write it as 1234 or 1.234")
    plain = cells.str.replace_all(",", "").zip_with(grouped, cells.str.replace(",", "."))
    values = plain.cast(pl.Float64, strict=False)
    table.refuse(
        rows, values.is_null() & ~cells.str.to_lowercase().is_in(_NO_VALUE), column, "is not a number"
    )
    return values


def ratings(table: Table, rows: pl.DataFrame, column: str | None, top: float) -> pl.Series:
    values = numbers(table, rows, column)
    if column is not None:
        table.refuse(rows, (values < 0) | (values > top), column, f"is outside the scale from 0 to {top:g}")
    return values


def years(rows: pl.DataFrame, column: str | None) -> pl.Series:
    """A year only helps to tell namesakes apart, so a cell without one is unknown rather than wrong."""
    cells = texts(rows, column).str.normalize("NFKC").str.replace(r"^(\d)[,. ](\d{3})$", "$1$2")
    return cells.str.extract(r"\b([12][0-9]{3})\b").cast(pl.Int16)
