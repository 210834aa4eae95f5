"""A table from any source, with columns found by name and errors that give the line."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from peermf.data import limits
from peermf.data.errors import DataError
from peermf.data.sources import Source, as_utf8, unpacked_limit
from peermf.data.tables.columns import plain_name
from peermf.data.tables.delimited import LINE, read_batches
from peermf.data.tables.layout import Layout, find_layout
from peermf.data.text import quoted

_BATCH_ROWS = 1 << 20
_FORMATS = {"\t": "tsv", "::": "movielens", " ": "text"}


@dataclass(frozen=True)
class Table:
    source: Source
    layout: Layout
    batches: Callable[[], Iterator[pl.DataFrame]]
    """Columns are named by position, "0", "1" and so on, beside `LINE`."""
    format: str
    text: bytes = b""
    """Empty unless the table came from text."""

    @cached_property
    def names(self) -> list[str]:
        return [plain_name(name) for name in self.layout.header]

    def find(self, *names: str) -> str | None:
        """The column with the first of these plain names that any has."""
        return next((str(self.names.index(name)) for name in names if name in self.names), None)

    def require(self, label: str, *other_names: str) -> str:
        column = self.find(plain_name(label), *other_names)
        if column is None:
            raise self.missing(label)
        return column

    def missing(self, label: str) -> DataError:
        found = ", ".join(quoted(name) for name in self.layout.header[:12]) or "no header"
        found += " and more" * (len(self.names) > 12)
        return self.source.error(f"the column {quoted(label)} is missing; the file has {found}")

    def label(self, column: str) -> str:
        return quoted(self.layout.header[int(column)]) if self.layout.header else str(int(column) + 1)

    def rows(self, limit: int = limits.MAX_ENTRIES) -> pl.DataFrame:
        batches, total = [], 0
        for batch in self.batches():
            batches.append(batch)
            if (total := total + len(batch)) > limit:
                raise self.source.error(f"over the limit of {limit:,} rows")
        schema = {str(column): pl.String for column in range(self.layout.width)}
        return pl.concat(batches or [pl.DataFrame(schema=schema).with_row_index(LINE)])

    def error(self, line: int, problem: str) -> DataError:
        return self.source.error(problem, f"{'line' if self.text else 'row'} {line}")

    def refuse(self, rows: pl.DataFrame, bad: pl.Series, column: str, problem: str) -> None:
        """Raise for the first row that is `bad`, if any."""
        if bad.any():
            line, cell = rows.select(LINE, column).row(bad.arg_true()[0])
            shown = "the cell" if cell is None else quoted(cell)
            raise self.error(line, f"{shown} in column {self.label(column)} {problem}")


def open_table(source: Source) -> Table:
    raw = source.read()
    return (
        _parquet_table(source, raw)
        if raw.startswith(b"PAR1")
        else text_table(source, plain_text(source, raw))
    )


def plain_text(source: Source, raw: bytes) -> bytes:
    text = as_utf8(raw)
    if text[:4096].count(b"\0") > 8 or raw.startswith(
        (b"%PDF", b"\x89PNG", b"\xd0\xcf\x11\xe0", b"\x80\x04")
    ):
        raise source.error("this is neither text nor Parquet; save it as CSV in UTF-8")
    if b"\r" in text and text.count(b"\r") != text.count(b"\r\n"):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not text or text.isspace():
        raise source.error("the file is empty")
    return text.replace(b"\0", b"")


def text_table(source: Source, text: bytes, layout: Layout | None = None) -> Table:
    layout = layout or find_layout(text)
    _check_size(source, 0, layout.width)
    batches = partial(read_batches, source, text, layout, quoting=layout.separator != "::")
    recbole = any(name.endswith(":token") for name in layout.header)
    return Table(
        source, layout, batches, "recbole" if recbole else _FORMATS.get(layout.separator, "csv"), text
    )


def frame_table(source: Source, frame: pl.DataFrame, format: str) -> Table:
    layout = Layout("", frame.width, 0, frame.columns, [])
    numbered = frame.rename({name: str(at) for at, name in enumerate(frame.columns)}).with_row_index(LINE, 1)
    # Lists and other nested values have no role, and could not be shown as text.
    nested = [name for name, kind in numbered.schema.items() if kind.is_nested() or kind == pl.Object]
    numbered = numbered.with_columns(pl.lit(None, pl.String).alias(name) for name in nested)
    return Table(source, layout, partial(numbered.iter_slices, _BATCH_ROWS), format)


def _parquet_table(source: Source, raw: bytes) -> Table:
    try:
        scan = pl.scan_parquet(io.BytesIO(raw))
        rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        _check_size(source, rows, columns)
        # Parquet can pack any number of equal cells into a few bytes.
        if rows * columns > (limit := unpacked_limit(len(raw), limits.MAX_PARQUET_CELLS)):
            raise source.error(f"over the limit of {limit:,} cells for a Parquet file of its size")
        return frame_table(source, scan.collect(), "parquet")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise source.error(f"the Parquet file is damaged ({error})") from None


def _check_size(source: Source, rows: int, columns: int) -> None:
    if rows > limits.MAX_ROWS or columns > limits.MAX_COLUMNS:
        raise source.error(f"over the limit of {limits.MAX_ROWS:,} rows or {limits.MAX_COLUMNS:,} columns")
