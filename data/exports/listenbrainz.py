"""ListenBrainz: one array of listens (older), or a line for each listen in monthly files (newer)."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import BaseModel, FiniteFloat, TypeAdapter

from peermf.data.exports.entry import Entry
from peermf.data.exports.plays import Play, add_up
from peermf.data.exports.records import has_key, records
from peermf.data.links import link
from peermf.data.sources import Source, as_utf8
from peermf.data.strength import DISLIKED, LOVED
from peermf.data.tables.table import Table

NAME = "listenbrainz"


class _Ids(BaseModel):
    recording_mbid: str | None = None
    artist_mbids: list[str | None] | None = None
    spotify_id: str | None = None


class _Track(BaseModel):
    artist_name: str | None
    track_name: str | None
    mbid_mapping: _Ids | None = None
    additional_info: _Ids | None = None


class _Listen(BaseModel):
    listened_at: FiniteFloat | None = None
    track_metadata: _Track


class _Feedback(BaseModel):
    score: int
    recording_mbid: str | None = None


_LISTENS = TypeAdapter(list[_Listen])
_FEEDBACK = TypeAdapter(list[_Feedback])
_NO_IDS = _Ids()


def recognises(table: Table) -> bool:
    return has_key(table.text, "track_metadata", "listened_at")


def read(table: Table) -> list[Entry]:
    return add_up(_plays(table.source, table.text))


def read_bundle(sources: list[Source]) -> list[Entry] | None:
    months = [
        source for source in sources if source.name.endswith(".jsonl") and source.path.stem.isdigit()
    ] or [source for source in sources if source.name == "listens.jsonl"]
    if not months:
        return None
    entries = add_up(play for source in months for play in _plays(source, as_utf8(source.read())))
    opinions = {
        link("mbid", feedback.recording_mbid): LOVED if feedback.score > 0 else DISLIKED
        for source in sources
        if source.name == "feedback.jsonl"
        for feedback in records(source, as_utf8(source.read()), _FEEDBACK)
        if feedback.score and feedback.recording_mbid
    }
    return [_with_opinion(entry, opinions) for entry in entries]


def _with_opinion(entry: Entry, opinions: dict[str, float]) -> Entry:
    opinion = next((opinions[name] for name in entry.links.split() if name in opinions), None)
    if opinion is None:
        return entry
    return replace(entry, strength=opinion if opinion < 0 else max(opinion, entry.strength))


def _plays(source: Source, text: bytes) -> Iterator[Play]:
    for listen in records(source, text, _LISTENS):
        track = listen.track_metadata
        mapped, sent = track.mbid_mapping or _NO_IDS, track.additional_info or _NO_IDS
        artist = (mapped.artist_mbids or sent.artist_mbids or [None])[0]
        mbid = mapped.recording_mbid or sent.recording_mbid
        yield Play(track.artist_name, track.track_name, listen.listened_at, mbid, artist, sent.spotify_id)
