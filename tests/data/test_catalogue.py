import subprocess
import sys
import zlib

import msgpack
import pytest

from peermf.data.catalogue import Catalogue, Item
from peermf.data.catalogue_files import read_catalogue
from peermf.data.errors import DataError


def test_movies_pick_up_the_links_beside_them(samples):
    for path in ("movielens/ml-latest/movies.csv", "movielens/ml-latest"):
        assert read_catalogue(samples / path)[0] == Item(
            "10", "Misérables, Les (1995)", 1995, "", "imdb:tt0113828 tmdb:990010"
        )


@pytest.mark.parametrize(
    ("text", "item"),
    [
        (
            "Title;Author;Year\nEmma;Jane Austen;1815\n",
            ("Emma (1815) by Jane Austen", "Emma", 1815, "Jane Austen"),
        ),
        ("isbn,title\n0-306-40615-2,Optics\n", ("0-306-40615-2", "Optics", None, "", "isbn:9780306406157")),
        ("artist_id,artist\n7,Björk\n7,Björk\n", ("7", "Björk")),
        ("id,artist,track\n7,Björk,Jóga\n", ("7", "Jóga", None, "Björk")),
        ("item_id:token\tmovie_title:token_seq\trelease_year:token\n1\tHeat\t1995\n", ("1", "Heat", 1995)),
        ("0004936::The Bank (1915)::Short\n", ("0004936", "The Bank (1915)", 1915, "", "imdb:tt0004936")),
        ("title\nI, Robot\n", ("I, Robot", "I, Robot")),
    ],
)
def test_any_table_of_items_is_a_catalogue(write, text, item):
    assert list(read_catalogue(write(text))) == [Item(*item)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,title\n1,Heat\n1,Ran\n", "line 3.*already names"),
        ("user,item,rating\na,x,1\n", "looks like ratings"),
        ("movieId,genres\n1,Drama\n", "'title' is missing"),
    ],
)
def test_a_bad_catalogue_is_refused(write, text, message):
    with pytest.raises(DataError, match=message):
        read_catalogue(write(text))


def test_a_catalogue_survives_as_bytes(samples):
    catalogue = read_catalogue(samples / "movielens/ml-latest")
    assert list(Catalogue.from_bytes(catalogue.to_bytes())) == list(catalogue)


@pytest.mark.parametrize(
    "packed",
    [b"", b"text", Catalogue("abc").to_bytes()[:-9], zlib.compress(msgpack.packb({"version": 2, "ids": []}))],
)
def test_other_bytes_are_refused(packed):
    with pytest.raises(DataError):
        Catalogue.from_bytes(packed)


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"ids": [1]},
        {"ids": ["a", "a"]},
        {"ids": ["a"], "titles": ["b", "c"]},
        {"ids": ["a"], "years": [1 << 40]},
    ],
)
def test_malformed_columns_are_refused(columns):
    with pytest.raises(DataError):
        Catalogue.from_columns(columns)


def test_search_ignores_case_accents_and_word_order():
    catalogue = Catalogue("abcd", ["Heathers", "Misérables, Les", "Heat", "Wheat"])
    assert catalogue.search("HEAT") == [2, 0]
    assert catalogue.search("les miser") == [1]
    assert catalogue.search("d") == [3]
    assert catalogue.search(" ") == catalogue.search("heat", limit=0) == []


def test_an_id_may_be_given_as_a_number():
    catalogue = Catalogue.from_ids(["042", "42"])
    assert [catalogue.position(name) for name in (42, "42", "nope")] == [1, 1, None]


def test_a_longer_catalogue_keeps_old_positions():
    old, new = Catalogue("ab", ["A", "B"]), Catalogue("cb", ["C", "B again"])
    longer = old.extended(new)
    assert (longer.ids, list(longer.titles)) == (["a", "b", "c"], ["A", "B again", "C"])
    assert longer.extends(old)
    assert not new.extends(old)


def test_what_a_daemon_needs_leaves_the_table_library_unloaded():
    code = "import sys, peermf.data.matching, peermf.data.exports; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
