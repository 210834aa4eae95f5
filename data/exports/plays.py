"""Single plays, added up for each track. All listening services share one source, so none doubles another."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from peermf.data.exports.entry import MUSIC, Entry
from peermf.data.links import ARTIST_LINK, joined, link
from peermf.data.strength import count_strengths
from peermf.data.text import fold, tidy

_PLACEHOLDERS = {"", "unknown artist", "unknown track"}


class Play(NamedTuple):
    artist: str | None
    track: str | None
    time: float | None
    mbid: str | None = None
    artist_mbid: str | None = None
    spotify: str | None = None


def add_up(plays: Iterable[Play]) -> list[Entry]:
    folded = cache(fold)
    counts: Counter[tuple[str, str]] = Counter()
    tracks: dict[tuple[str, str], Play] = {}
    for play in plays:
        key = folded(play.artist or ""), folded(play.track or "")
        if key[0] in _PLACEHOLDERS or key[1] in _PLACEHOLDERS:
            continue
        counts[key] += 1
        known = tracks.get(key)
        tracks[key] = play if known is None else _combined(known, play)
    strengths = count_strengths(list(counts.values())).tolist()
    return list(map(_entry, tracks.values(), counts.values(), strengths))


def _combined(known: Play, play: Play) -> Play:
    return Play(
        known.artist,
        known.track,
        max(known.time or 0, play.time or 0) or None,
        known.mbid or play.mbid,
        known.artist_mbid or play.artist_mbid,
        known.spotify or play.spotify,
    )


def _entry(play: Play, count: int, strength: float) -> Entry:
    artist, track = tidy(play.artist or ""), tidy(play.track or "")
    artist_link = link("mbid", play.artist_mbid or "")
    links = joined(
        link("mbid", play.mbid or ""),
        link("spotify", play.spotify or ""),
        artist_link and ARTIST_LINK + artist_link,
    )
    return Entry(
        MUSIC, f"{artist} / {track}", count, strength, play.time, track, None, artist, links, counted=True
    )
