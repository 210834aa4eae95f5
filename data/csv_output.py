"""The one CSV writer: text stays text when a spreadsheet opens the file."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")

Rows = Iterable[Iterable[object]]


def write_csv(path: Path, header: Sequence[str], rows: Rows) -> None:
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        _write(file, header, rows)


def csv_text(header: Sequence[str], rows: Rows) -> str:
    buffer = io.StringIO()
    _write(buffer, header, rows)
    return buffer.getvalue()


def unguarded(cell: str) -> str:
    """The text that a cell held before it was written."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _write(file: TextIO, header: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_guarded, header))
    writer.writerows(map(_guarded, row) for row in rows)


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)
