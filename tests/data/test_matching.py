import pytest

from peermf.data.catalogue import Catalogue, Item
from peermf.data.catalogue_files import read_catalogue
from peermf.data.exports import read_export
from peermf.data.matching import match

SHELF = Catalogue.from_items(
    [
        Item("1", "Usual Suspects, The (1995)", 1995),
        Item("2", "Seven (a.k.a. Se7en) (1995)", 1995, links="imdb:tt0114369"),
        Item("3", "Dune", 1984),
        Item("4", "Dune", 2021),
        Item("5", "Emma", 2003, "Austen, Jane"),
        Item("6", "Emma", 2002, "Kaoru Mori"),
        Item("7", "Optics", links="isbn:9780306406157"),
        Item("tt0113277", "Heat", 1995),
        Item("a b", "WALL·E", 2008),
    ]
)


def found(entries, catalogue):
    return {catalogue.ids[one.position]: one.value for one in match(entries, catalogue).matched}


@pytest.mark.parametrize(
    ("table", "item"),
    [
        ("title,year\nThe Usual Suspects,1995", "1"),
        ("title,year\nthe usual suspects,1996", "1"),
        ("title,year\nThe Usual Suspects,1997", None),
        ("title,year\nSe7en,1995", "2"),
        ("title,year\nSeven,1995", "2"),
        ("title,imdb\nSieben,tt0114369", "2"),
        ("title,imdb\nSeven,tt0000001", None),
        ("title,imdb\nHitze,https://www.imdb.com/title/tt0113277/", "tt0113277"),
        ("item,rating\nDune (2021),4", "4"),
        ("id,title\n4,Dune", "4"),
        ("id,title\n1,Stalker", None),
        ('title,author,year\n"Emma (Classics, #2)",Jane Austen,1815', "5"),
        ("title,author\nEmma,Jane Eyre", None),
        ("title,isbn\nOptik,0306406152", "7"),
        ("title,year\nWall-E,2008", "a b"),
        ("item,rating\na b,4", "a b"),
    ],
)
def test_an_entry_finds_its_item_or_none(write, table, item):
    assert list(found(read_export(write(table)), SHELF)) == ([item] if item else [])


def test_namesakes_are_listed_and_never_guessed(write):
    matched, unmatched = match(read_export(write("title,rating\nDune,4\nStalker,5\n")), SHELF)
    assert not matched
    assert "Dune (1984) [3]; Dune (2021) [4]" in unmatched[0].reason
    assert unmatched[1].reason == "not in the catalogue"


def test_the_latest_rating_wins_across_services(samples):
    entries = read_export(samples / "letterboxd/ratings.csv") + read_export(samples / "imdb/ratings.csv")
    films = Catalogue(["amelie"], ["Amelie"], [2001])
    later = read_export(samples / "letterboxd/diary.csv")
    assert found(entries, films) == {"amelie": 9}
    assert found(later + entries, films) == {"amelie": 4.5}


def test_an_artist_s_tracks_add_up(samples, write):
    plays = write("artist,track,plays\nBjork,Hunter,3\nBjörk,Jóga,2\n311,Amber,1\n")
    assert found(read_export(plays), read_catalogue(samples / "hetrec-lastfm/artists.dat")) == {
        "7": 5,
        "11": 1,
    }


def test_two_logs_of_the_same_plays_count_once(samples):
    entries = [entry for path in (samples / "lastfm").iterdir() for entry in read_export(path)]
    assert found(entries, read_catalogue(samples / "hetrec-lastfm")) == {"7": 2, "12": 1, "11": 1}


def test_a_track_needs_its_artist_and_is_no_film(samples):
    items = [
        Item("song", "Joga", None, "Bjork"),
        Item("cover", "Jóga", None, "Another Band"),
        Item("joint", "!!! - Must Be the Moon"),
        Item("film", "Amber", 2010),
        Item("namesake", "311", 2011),
    ]
    entries = read_export(samples / "spotify/my_spotify_data.zip")
    assert found(entries, Catalogue.from_items(items)) == {"song": 2, "joint": 1}


def test_a_hated_track_does_not_recommend_its_artist(samples):
    entries = read_export(next((samples / "listenbrainz").glob("*.zip")))
    assert [one.strength for one in match(entries, Catalogue(["a"], ["!!!"])).matched] == [-1]
