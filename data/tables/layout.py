"""Where a table starts in a text file, and what separates its cells."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from peermf.data.tables.columns import KNOWN, plain_name

SEPARATORS = ("::", "\t", ";", ",", "|")
UNIT_SEPARATOR = "\x1f"
"""Stands in for "::", as parsers take one character, and for the separator of a single column."""

_HEAD_BYTES = 1 << 16
_HEAD_LINES = 60
_NUMBER = re.compile(r"[+-]?(\d[\d.,\s]*(e[+-]?\d+)?|\.\d+|nan|inf|infinity)", re.IGNORECASE)
_JSON_START = re.compile(rb'\s*(```\w*\s*|//.*\s*)?(\[\s*[\[{\]]|\{\s*["}])')
NETFLIX_MOVIE = re.compile(r"\d+:")


class Layout(NamedTuple):
    separator: str
    width: int
    skip: int
    """Lines above the first row of data."""
    header: list[str]
    """Empty if there is none."""
    sample: list[list[str]]
    """The first rows of data."""


def is_json(text: bytes) -> bool:
    return bool(_JSON_START.match(text[:4096]))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def mostly_numbers(rows: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in rows if len(row) > column and row[column]]
    return 2 * sum(map(is_number, cells)) > len(cells)


def find_layout(text: bytes) -> Layout:
    """The header is the line with the most known names. Without one, rows must agree on a separator."""
    if is_json(text):
        return Layout(UNIT_SEPARATOR, 1, 0, [], [])
    lines = [
        line.rstrip("\r") for line in text[:_HEAD_BYTES].decode(errors="ignore").split("\n")[:_HEAD_LINES]
    ]
    splits = {separator: [_cells(line, separator) for line in lines] for separator in SEPARATORS}
    named = [
        (_known(row), -at, separator) for separator, rows in splits.items() for at, row in enumerate(rows)
    ]
    known, above, separator = max(named)
    if known >= 2:
        rows = splits[separator]
        return Layout(separator, len(rows[-above]), 1 - above, rows[-above], _filled(rows[1 - above :]))

    separator = max(SEPARATORS, key=lambda candidate: _agreement(splits[candidate]))
    rows = splits[separator]
    if _agreement(rows)[0] <= 0.5:
        rows = [line.split() for line in lines]
        spaced = _agreement(rows)[0] > 0.8 and mostly_numbers(rows, min(2, _usual_width(rows) - 1))
        separator = " " if spaced else UNIT_SEPARATOR
        rows = rows if spaced else [[line.strip()] for line in lines]
    width = _usual_width(rows) if separator != UNIT_SEPARATOR else 1
    start = _preamble(rows, width)
    first, *rest = _filled(rows[start:]) or [[]]
    if _is_header(first, rest):
        return Layout(separator, len(first), start + 1, first, rest)
    return Layout(separator, width, start, [], _filled(rows[start:]))


def _cells(line: str, separator: str) -> list[str]:
    if separator == "::":
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _filled(rows: list[list[str]]) -> list[list[str]]:
    return [row for row in rows if any(row)]


def _known(row: list[str]) -> int:
    known = len(KNOWN.intersection(map(plain_name, row)))
    # A row of data may hold a song called "Time", but then it holds numbers too.
    return 0 if known < 3 and any(cell[:1].isdigit() for cell in row) else known


def _widths(rows: list[list[str]]) -> Counter[int]:
    return Counter(len(row) for row in _filled(rows) if len(row) > 1 or not _is_aside(row[0]))


def _is_aside(cell: str) -> bool:
    return cell.startswith(("#", "%", "```", "sep=")) or bool(NETFLIX_MOVIE.fullmatch(cell))


def _usual_width(rows: list[list[str]]) -> int:
    widths = _widths(rows)
    return max(widths, key=lambda width: (width > 1, widths[width], width), default=1)


def _agreement(rows: list[list[str]]) -> tuple[float, int]:
    """The share of rows that the separator splits, then the usual number of cells."""
    widths = _widths(rows)
    return 1 - widths[1] / widths.total() if widths else 0, _usual_width(rows)


def _preamble(rows: list[list[str]], width: int) -> int:
    """The number of lines of titles, comments or notes above the table."""
    start = 0
    for at, row in enumerate(rows):
        cells = [cell for cell in row if cell]
        if cells and (cells[0].startswith(("# ", "```", "sep=")) and not _known(row)):
            start = at + 1
        elif cells and (len(cells) >= min(width, 3) or cells[0][0].isdigit()):
            break
        # Notes of two cells could be data, unless an empty line sets them apart.
        elif not cells or (len(cells) == 1 and start == at):
            start = at + 1
    return start


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    if any(is_number(cell) or cell[:1].isdigit() for cell in first):
        return False
    if any(cell and cell == below for row in rest for cell, below in zip(first, row, strict=False)):
        return False
    above_numbers = any(cell and mostly_numbers(rest, column) for column, cell in enumerate(first))
    return above_numbers or (_known(first) > 0 and all(first[1:]))
