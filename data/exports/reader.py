"""Finds the service that an export came from."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from peermf.data import limits
from peermf.data.errors import DataError
from peermf.data.exports import goodreads, imdb, lastfm, letterboxd, listenbrainz, plain, spotify
from peermf.data.exports.entry import Entry, latest
from peermf.data.sources import Source, open_sources
from peermf.data.tables.layout import is_json
from peermf.data.tables.table import Table, open_table


class Service(Protocol):
    NAME: str

    def recognises(self, table: Table) -> bool: ...
    def read(self, table: Table) -> list[Entry]: ...


class Export(NamedTuple):
    format: str
    entries: list[Entry]


SERVICES: tuple[Service, ...] = (spotify, listenbrainz, letterboxd, imdb, goodreads, lastfm)
BUNDLES: dict[str, Callable[[list[Source]], list[Entry] | None]] = {
    letterboxd.NAME: letterboxd.read_bundle,
    spotify.NAME: spotify.read_bundle,
    listenbrainz.NAME: listenbrainz.read_bundle,
}
"""Services whose export is several files. Each reader gives None for files that are not its own."""


def read(path: Path, scale: float | None = None) -> Export:
    if scale is not None and not 0 < scale < math.inf:
        raise DataError(f"the scale is the top rating, such as 5 or 10, not {scale}")
    with open_sources(path, limits.MAX_EXPORT_BYTES) as sources:
        if len(sources) > 1 and (export := from_bundle(sources)):
            return export
        tables = [source for source in sources if source.name.endswith((".csv", ".tsv", ".json", ".jsonl"))]
        if len(sources) != 1 and len(tables) != 1:
            raise DataError(
                f"{path}: found no history among its {len(sources)} files; name the one to import"
            )
        table = open_table((tables or sources)[0])
        return from_service(table) or from_plain_table(table, scale)


def from_bundle(sources: list[Source]) -> Export | None:
    found = ((name, read_bundle(sources)) for name, read_bundle in BUNDLES.items())
    return next((_export(name, entries) for name, entries in found if entries is not None), None)


def from_service(table: Table) -> Export | None:
    for service in SERVICES:
        if service.recognises(table):
            return _export(service.NAME, service.read(table))
    if is_json(table.text):
        raise table.source.error("this JSON is no listening history from Spotify, Last.fm or ListenBrainz")
    return None


def from_plain_table(table: Table, scale: float | None = None) -> Export:
    return _export(plain.NAME, plain.read(table, scale))


def _export(format: str, entries: list[Entry]) -> Export:
    entries = latest(entries)
    if len(entries) > limits.MAX_ENTRIES:
        raise DataError(f"a history holds at most {limits.MAX_ENTRIES:,} items, not {len(entries):,}")
    return Export(format, entries)
