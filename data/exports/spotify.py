"""Spotify: the account data (a year, names only) and the extended streaming history."""

import re
from collections.abc import Iterable
from datetime import datetime

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, TypeAdapter

from peermf.data.exports.entry import Entry
from peermf.data.exports.plays import Play, add_up
from peermf.data.exports.records import has_key, records
from peermf.data.sources import Source, as_utf8
from peermf.data.tables.table import Table
from peermf.data.tables.times import seconds_of

NAME = "spotify"
# Spotify itself counts a stream from here.
_SHORTEST_PLAY_MS = 30_000
_HISTORY_FILE = re.compile(r"(streaminghistory(_music_)?\d*|streaming_history_audio.*|endsong(_\d+)?)\.json")


class _Stream(BaseModel):
    end: datetime = Field(validation_alias=AliasChoices("ts", "endTime"))
    played_ms: FiniteFloat | None = Field(validation_alias=AliasChoices("ms_played", "msPlayed"))
    artist: str | None = Field(
        None, validation_alias=AliasChoices("master_metadata_album_artist_name", "artistName")
    )
    track: str | None = Field(None, validation_alias=AliasChoices("master_metadata_track_name", "trackName"))
    spotify_track_uri: str | None = None
    incognito_mode: bool | None = None


_STREAMS = TypeAdapter(list[_Stream])


def recognises(table: Table) -> bool:
    no_plays = re.fullmatch(rb"\s*\[\s*\]\s*", table.text[:64])
    return bool(no_plays) or has_key(table.text, "msPlayed", "ms_played", "trackName", "spotify_track_uri")


def read(table: Table) -> list[Entry]:
    return _read([(table.source, table.text)])


def read_bundle(sources: list[Source]) -> list[Entry] | None:
    histories = [source for source in sources if _HISTORY_FILE.fullmatch(source.name)]
    return _read((source, as_utf8(source.read())) for source in histories) if histories else None


def _read(files: Iterable[tuple[Source, bytes]]) -> list[Entry]:
    extended: list[Play] = []
    account: list[Play] = []
    covered = 0.0
    for source, text in files:
        is_extended = has_key(text, "ms_played")
        for stream in records(source, text, _STREAMS):
            end = seconds_of(stream.end)
            covered = max(covered, end) if is_extended else covered
            if (stream.played_ms or 0) >= _SHORTEST_PLAY_MS and not stream.incognito_mode:
                play = Play(stream.artist, stream.track, end, spotify=stream.spotify_track_uri)
                (extended if is_extended else account).append(play)
    # The account data repeats the extended history, without saying which plays were private.
    return add_up(extended + [play for play in account if (play.time or 0) > covered])
