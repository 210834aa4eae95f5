"""Last.fm has no export of its own. These are the layouts of the usual tools: CSV, and the API's pages."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, Field, FiniteFloat, TypeAdapter

from peermf.data.exports.entry import Entry
from peermf.data.exports.plays import Play, add_up
from peermf.data.exports.records import has_key, parse
from peermf.data.tables import cells, columns
from peermf.data.tables.layout import mostly_numbers
from peermf.data.tables.table import Table
from peermf.data.tables.times import times_if_clear

NAME = "lastfm"
_TIME = ("uts", "utctime", *columns.TIME)
_DATE_AND_TIME = re.compile(r".*\d{4}.* \d\d?:\d\d.*")


class _Scrobble(BaseModel):
    name: str
    mbid: str | None = None
    artist: str = Field(
        validation_alias=AliasChoices(AliasPath("artist", "#text"), AliasPath("artist", "name"))
    )
    artist_mbid: str | None = Field(None, validation_alias=AliasPath("artist", "mbid"))
    time: FiniteFloat | None = Field(None, validation_alias=AliasPath("date", "uts"))


def _unpaged(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [scrobble for part in value for scrobble in _unpaged(part)]
    inner = value.get("recenttracks", value.get("track")) if isinstance(value, dict) else None
    return [value] if inner is None else _unpaged(inner)


_PAGES: TypeAdapter[list[_Scrobble]] = TypeAdapter(Annotated[list[_Scrobble], BeforeValidator(_unpaged)])


def recognises(table: Table) -> bool:
    if has_key(table.text, "uts", "recenttracks"):
        return True
    if table.names:
        others = table.find(*columns.RATING, *columns.COUNT, *columns.USER)
        dated_tracks = table.find("artist") and table.find("track") and table.find(*columns.TIME)
        return not others and bool(dated_tracks or table.find("uts", "utctime"))
    sample = table.layout.sample
    dated = sum(len(row) > 3 and bool(_DATE_AND_TIME.fullmatch(row[3])) for row in sample)
    return 2 * dated >= len(sample) > 0 and not mostly_numbers(sample, 2)


def read(table: Table) -> list[Entry]:
    if not has_key(table.text, "uts", "recenttracks"):
        return add_up(_table_plays(table))
    scrobbles = parse(table.source, table.text, _PAGES)
    return add_up(
        Play(one.artist, one.name, one.time, one.mbid, one.artist_mbid) for one in scrobbles if one.time
    )


def _table_plays(table: Table) -> Iterator[Play]:
    artist, track, time = "0", "2", "3"
    if table.names:
        artist, track = table.require("artist", "artistname"), table.require("track", "trackname", "title")
        time = table.require("uts", *_TIME)
    for rows in table.batches():
        # The track that was playing during the export has no time yet.
        rows = rows.drop_nulls(time)
        yield from map(
            Play,
            cells.texts(rows, artist).to_list(),
            cells.texts(rows, track).to_list(),
            times_if_clear(table, rows, time).to_list(),
            cells.texts(rows, table.find("trackmbid")).to_list(),
            cells.texts(rows, table.find("artistmbid")).to_list(),
        )
