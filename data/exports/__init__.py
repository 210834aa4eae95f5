"""Exports of a person's own history, one module for each service."""

from pathlib import Path

from peermf.data.exports.entry import Entry

__all__ = ["Entry", "read_export"]


def read_export(path: Path, scale: float | None = None) -> list[Entry]:
    """The history in a file, a zip archive or a folder. `scale` is the top rating of a plain table."""
    # A daemon holds entries but must not load the table library.
    from peermf.data.exports.reader import read

    return read(path, scale).entries
