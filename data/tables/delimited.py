"""Delimited text as batches of cells, each row with its line number."""

import csv
import io
import re
from collections.abc import Iterator

import polars as pl

from peermf.data.sources import Source
from peermf.data.tables.layout import UNIT_SEPARATOR, Layout
from peermf.data.text import quoted

LINE = "line"
# Text takes several times its size while it is parsed, so a large file goes through in pieces.
BATCH_BYTES = 8 << 20
_ASIDE = r"^(#|%|```)"
_TOTAL = r"(?i)^(grand )?totals?:?$"


def read_batches(source: Source, text: bytes, layout: Layout, *, quoting: bool) -> Iterator[pl.DataFrame]:
    """Columns are named "0", "1" and so on. Cells are trimmed, and null if empty."""
    start, line = 0, layout.skip + 1
    for _ in range(layout.skip):
        start = text.find(b"\n", start) + 1 or len(text)
    while start < len(text):
        end = _batch_end(text, start, quoting)
        piece = text[start:end]
        cells = _parse(source, piece, layout, line, quoting and b'"' in piece)
        if _may_be_padded(piece, layout.separator):
            trimmed = pl.exclude(LINE).str.strip_chars()
            cells = cells.with_columns(pl.when(trimmed != "").then(trimmed).name.keep())
        yield _tidy(source, cells, layout, last=end == len(text))
        start, line = end, line + piece.count(b"\n")


def _batch_end(text: bytes, start: int, quoting: bool) -> int:
    end = text.find(b"\n", start + BATCH_BYTES) + 1 or len(text)
    quotes = text.count(b'"', start, end) if quoting and text.find(b'"', start, end) >= 0 else 0
    while quotes % 2 and (closing := text.find(b'"', end)) >= 0:
        end = text.find(b"\n", closing) + 1 or len(text)
        quotes += text.count(b'"', closing, end)
    return end


def _parse(source: Source, piece: bytes, layout: Layout, line: int, quoting: bool) -> pl.DataFrame:
    """One column more than the table has, to catch rows that are too long."""
    separator = layout.separator
    if separator == "::":
        piece, separator = piece.replace(b"::", UNIT_SEPARATOR.encode()), UNIT_SEPARATOR
    elif separator == " " and any(gap in b"\n" + piece for gap in (b"  ", b"\t", b"\n ")):
        piece = re.sub(rb"(?m)^ ", b"", re.sub(rb"[ \t]{2,}|\t", b" ", piece))
    schema = {str(column): pl.String for column in range(layout.width + 1)}
    if not (quoting and f'{separator} "'.encode() in piece):
        try:
            return _parse_regular(piece, separator, schema, line, quoting)
        except pl.exceptions.PolarsError:
            pass
    # polars takes only strictly regular quoting, and does not say on which line it is not.
    reader = csv.reader(
        io.StringIO(piece.decode(), newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows, lines = [], [line]
    try:
        for row in reader:
            rows.append((row + [""] * len(schema))[: len(schema)])
            lines.append(line + reader.line_num)
    except csv.Error as error:
        # Tab-separated files such as HetRec's write quotation marks as ordinary characters.
        if separator not in ",;":
            return _parse_regular(piece, separator, schema, line, quoting=False)
        raise source.error(f"a quotation mark is out of place ({error})", f"line {lines[-1]}") from None
    return pl.DataFrame(rows, schema, orient="row").with_columns(pl.Series(LINE, lines[:-1], pl.UInt32))


def _parse_regular(
    piece: bytes, separator: str, schema: dict[str, type[pl.String]], line: int, quoting: bool
) -> pl.DataFrame:
    # The first line sets the width, and keeps polars from taking the bytes for a compressed file.
    cells = pl.read_csv(
        (separator * (len(schema) - 1) + "\n").encode() + piece,
        has_header=False,
        separator=separator,
        quote_char='"' if quoting else None,
        schema=schema,
        truncate_ragged_lines=True,
    )[1:].with_row_index(LINE, line)
    if not quoting:
        return cells
    breaks = pl.sum_horizontal(pl.exclude(LINE).str.count_matches("\n", literal=True))
    return cells.with_columns(pl.col(LINE) + breaks.cum_sum() - breaks)


def _may_be_padded(piece: bytes, separator: str) -> bool:
    """Trimming costs as much as parsing, and files that a program wrote rarely need it."""
    return not piece.isascii() or any(mark.encode() in piece for mark in ' \t"' if mark != separator)


def _tidy(source: Source, cells: pl.DataFrame, layout: Layout, *, last: bool) -> pl.DataFrame:
    first, others = pl.col("0"), pl.exclude(LINE, "0")
    noise = first.is_null() | first.str.contains(_ASIDE if layout.width > 1 else "^```")
    if cells["1"].null_count():
        cells = cells.filter(~(pl.all_horizontal(others.is_null()) & noise))
    if len(layout.header) > 1:
        # Files joined end to end repeat their header.
        repeated = first.eq_missing(layout.header[0] or None) & pl.col("1").eq_missing(layout.header[1])
        cells = cells.filter(~repeated)
    if last and layout.width > 2 and len(cells) and re.match(_TOTAL, cells["0"][-1] or ""):
        cells = cells[:-1]
    spare = str(layout.width)
    if cells[spare].null_count() < len(cells):
        line, cell = cells.drop_nulls(spare).select(LINE, spare).row(0)
        raise source.error(
            f"{quoted(cell)} lies beyond the table's {layout.width} columns;"
            f" put quotes around any value that holds {layout.separator!r}",
            f"line {line}",
        )
    return cells.drop(spare)
