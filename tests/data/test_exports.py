import json
import shutil
from dataclasses import asdict

import pytest

from peermf.data.errors import DataError
from peermf.data.exports import Entry, read_export
from peermf.data.exports.entry import latest

LISTEN = {"listened_at": 9, "track_metadata": {"artist_name": "A", "track_name": "T"}}
SCROBBLE = {"artist": {"#text": "A", "mbid": ""}, "name": "T", "date": {"uts": "9"}}
PLAYING = {"artist": {"#text": "A"}, "name": "Now", "@attr": {"nowplaying": "true"}}


def values(entries):
    return {entry.key: entry.value for entry in entries}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '"position","const","created","Title","Title type","You rated","IMDb Rating","Year"\n'
            '"1","tt0113277","Sat Jan  4 00:00:00 2014","Heat","Feature Film","9","8.3","1995"\n',
            {"tt0113277": 9},
        ),
        ("Const,Your Rating,Title\ntt0211915,9,Amélie\n".encode("cp1252"), {"tt0211915": 9}),
        ("Book Id,Title,My Rating,Average Rating,Exclusive Shelf\n5,Emma,2,4.01,gave-up\n", {"5": 2}),
        (json.dumps([LISTEN, LISTEN], indent=1), {"A / T": 2}),
        pytest.param(json.dumps([LISTEN] * 2000), {"A / T": 2000}, id="one long line"),
        ("ABBA,350000\nCan,1\n", {"ABBA": 350000, "Can": 1}),
        (json.dumps([{"track": [PLAYING, SCROBBLE]}, {"track": [SCROBBLE]}]), {"A / T": 2}),
        (json.dumps({"recenttracks": {"track": [SCROBBLE]}}), {"A / T": 1}),
        ("Pink Floyd,Pulse,Time,\nPink Floyd,Pulse,Time,01 Mar 2025 15:05\n", {"Pink Floyd / Time": 1}),
        ("title,year,rating\nHeat,1995,2\nHeat,1995,5\nRan,,\n", {"Heat (1995)": 5, "Ran": None}),
        ("artist,plays\nABBA,2\nABBA,5\n", {"ABBA": 7}),
        ("movieId,rating\n007,4\n", {"007": 4}),
        ("imdb id,rating\ntt0113277,4\n", {"tt0113277": 4}),
        ("Heat\nI, Robot\nRan\n", {"Heat": None, "I, Robot": None, "Ran": None}),
        ("Toy Story,4\n1917,2\n", {"Toy Story": 4, "1917": 2}),
        ("Toy Story\nRocky 2\n1917\n", {"Toy Story": None, "Rocky 2": None, "1917": None}),
        ("title,rating\nHeat,4/5\nRan,★★★½\n", {"Heat": 4, "Ran": 3.5}),
    ],
)
def test_older_layouts_and_plain_tables(write, text, expected):
    assert values(read_export(write(text))) == expected


@pytest.mark.parametrize(
    ("text", "scale", "likes"),
    [
        ("item,rating\nx,1\n", None, [False]),
        ("item,rating\nx,4\ny,9\n", None, [False, True]),
        ("item,rating\nx,4\n", 10, [False]),
        ("item,rating\nx,4/10\n", None, [False]),
        ("item,rating\nx,1\ny,0\n", None, [True, False]),
        ("item,rating,strength\nx,,-1\ny,5,\n", None, [False, True]),
    ],
)
def test_a_plain_table_s_low_ratings_are_dislikes(write, text, scale, likes):
    assert [entry.strength > 0 for entry in read_export(write(text), scale)] == likes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Const,Title,IMDb Rating\ntt0113277,Heat,8.3\n", "'Your Rating' is missing"),
        (
            "Date,Name,Letterboxd URI,Rating\n2025-01-01,Heat,https://boxd.it/a,9\n",
            "line 2.*outside the scale",
        ),
        ("user,item,rating\na,x,1\nb,x,1\n", "line 3.*second user"),
        ("title,rating\nHeat,nan\n", "line 2.*not a finite"),
        ('[{"endTime": "2025-03-01 10:05", "trackName": "T"}]', "record 1: ms_played"),
        (json.dumps(LISTEN) + "\n{broken\n", "line 2: Invalid JSON"),
        ('{"playlists": []}', "no listening history"),
    ],
)
def test_a_bad_export_is_refused_with_the_cause(write, text, message):
    with pytest.raises(DataError, match=message):
        read_export(write(text))


def test_both_kinds_of_spotify_history_do_not_double(samples, tmp_path):
    for file in (samples / "spotify").glob("*.json"):
        shutil.copy(file, tmp_path)
    apart = [entry for file in sorted(tmp_path.iterdir()) for entry in read_export(file)]
    assert values(read_export(tmp_path)) == values(latest(apart))
    assert values(latest(apart))["Björk / Jóga"] == 2


def test_a_sighting_does_not_erase_a_rating(samples):
    ratings, watched = (read_export(samples / "letterboxd" / name) for name in ("ratings.csv", "watched.csv"))
    assert values(latest(ratings + watched))["zQb"] == 0.5


def test_a_hated_track_is_a_dislike(samples):
    entries = read_export(next((samples / "listenbrainz").glob("*.zip")))
    assert [entry.creator for entry in entries if entry.strength < 0] == ["!!!"]


def test_entries_are_plain_and_hold_nothing_private(samples):
    paths = [*samples.glob("*/*.zip"), *samples.glob("goodreads/*")]
    entries = [entry for path in paths for entry in read_export(path)]
    stored = json.dumps(list(map(asdict, entries)))
    assert [Entry(**fields) for fields in json.loads(stored)] == entries
    assert not any(secret in stored for secret in ("192.0.2.1", "@", "strange", "ABBA", "sampleperson"))
