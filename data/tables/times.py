"""Cells as seconds since 1970. A time without a zone is taken as UTC."""

from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from peermf.data.errors import DataError
from peermf.data.tables.table import Table

_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y", "%d.%m.%Y")
_AMBIGUOUS_DAYS = ("%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %I:%M %p", " %I:%M:%S %p")
_OLD_IMDB = "%a %b %d %H:%M:%S %Y"
_SPREADSHEET_DAY_OF_1970 = 25_569


def times(table: Table, rows: pl.DataFrame, column: str | None) -> pl.Series:
    if column is None:
        return pl.repeat(None, len(rows), dtype=pl.Float64, eager=True)
    cells = rows[column]
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("ms") / 1000
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count():
        table.refuse(rows, ~values.is_finite(), column, "is not a time")
        return _from_number(values, is_date=bool(table.names) and "date" in table.names[int(column)])
    cells = cells.cast(pl.String)
    distinct = cells.drop_nulls().unique(maintain_order=True)
    tidy = (
        distinct.str.replace(r"(\d)T(\d)", "$1 $2").str.replace_all(r",?\s+", " ").str.replace(" UTC$", "Z")
    )
    grouped = distinct.str.extract(r"^(\d{1,3}(?:[,.\s]\d{3}){2,})$").str.replace_all(r"\D", "")
    seconds = _from_number(grouped.fill_null(distinct).cast(pl.Float64, strict=False), is_date=False)
    for pattern in [*(day + clock for day in _DAYS for clock in _CLOCKS), _OLD_IMDB]:
        if seconds.null_count():
            seconds = seconds.fill_null(_from_text(tidy, pattern))
    if seconds.null_count():
        # One order of day and month must explain every remaining cell.
        readings = [seconds.fill_null(_from_days(tidy, day)) for day in _AMBIGUOUS_DAYS]
        seconds = min(readings, key=pl.Series.null_count)
        for other in readings:
            if not other.null_count():
                unsure = cells.is_in(distinct.filter(other != seconds).implode())
                table.refuse(rows, unsure, column, "could be day or month first; write dates as 2024-01-31")
    values = cells.replace_strict(distinct, seconds, default=None)
    table.refuse(
        rows, values.is_null() & cells.is_not_null(), column, "is not a time; write it as 2024-01-31"
    )
    return values


def times_if_clear(
    table: Table, rows: pl.DataFrame, column: str | None, keys: Sequence[str] = ()
) -> pl.Series:
    """Unclear times stop a reader only if they must decide between two rows with one key."""
    try:
        return times(table, rows, column)
    except DataError:
        if len(set(keys)) < len(keys):
            raise
        return times(table, rows, None)


def seconds_of(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _from_number(values: pl.Series, *, is_date: bool) -> pl.Series:
    if not values.is_finite().all():
        values = values.set(~values.is_finite().fill_null(True), None)
    if is_date and values.is_between(20_000, 80_000).all():
        return (values - _SPREADSHEET_DAY_OF_1970) * 86_400
    # No rating was made after the year 5000: these are milli-, micro- or nanoseconds.
    while (large := values > 1e11).any():
        values = (values / 1000).zip_with(large.fill_null(False), values)
    return values


def _from_days(cells: pl.Series, day: str) -> pl.Series:
    return pl.select(pl.coalesce(_from_text(cells, day + clock) for clock in _CLOCKS)).to_series()


def _from_text(cells: pl.Series, pattern: str) -> pl.Series:
    moments = cells.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False)
    seconds = moments.dt.epoch("ms") / 1000
    # %Y also takes "31", which would turn 31/01/24 into a day of the year 31.
    return seconds.set((seconds < -3e9).fill_null(False), None)
