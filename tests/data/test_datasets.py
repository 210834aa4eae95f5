import gzip
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse

from peermf.data.datasets import read_edges, read_interactions, read_pairs
from peermf.data.errors import DataError
from peermf.data.interactions import Interactions
from peermf.data.splits import temporal_split
from peermf.data.tables import delimited

CLEAN = "user,item,rating\nzoë,007,4.5\nzoë,7,1\nb,007,3\n"
ROWS = [("zoë", "007", 4.5), ("zoë", "7", 1), ("b", "007", 3)]
BODY = CLEAN.partition("\n")[2]


def rows(data):
    columns = zip(data.user_index, data.item_index, data.values.tolist(), strict=True)
    return [(data.users[user], data.items[item], value) for user, item, value in columns]


SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "decomposed": CLEAN.replace("ë", "e\u0308"),
    "old-mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal-comma": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "decimal-comma-no-header": BODY.replace(",", ";").replace(".", ","),
    "no-header": BODY,
    "comments": "# made by hand, on Monday, by me\n" + BODY + "# the end\n",
    "spaces": BODY.replace(",", "   "),
    "title": "Movie ratings by user\nExported,2024-01-01\n\n" + CLEAN + "\n ,,\nTotal,,8.5\n",
    "quoted": '"User ID", "Movie ID", "Rating (1-5)"\n"zoë", "007", "4.5"\n"zoë", "7", "1"\n"b", "007", "3"',
    "reordered": 'rating,note,item,user\n4.5,"two\nlines",007,zoë\n1,a 5" disc,7,zoë\n3,,007,b\n',
    "pandas-index": ",who,what,enjoyment\n0,zoë,007,4.5\n1,zoë,7,1\n2,b,007,3\n",
    "club-sheet": "Name,Film,Stars,2nd viewing\n" + BODY,
    "joined-files": CLEAN.replace("b,", "user,item,rating\nb,"),
}


@pytest.mark.parametrize("batch_bytes", [1, 1 << 20])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(write, monkeypatch, form, batch_bytes):
    monkeypatch.setattr(delimited, "BATCH_BYTES", batch_bytes)
    assert rows(read_interactions(write(SAVED_AS[form]))) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,rating\na,x,1\n\na,y,nan\n", "line 4: 'nan'.*not a finite"),
        ("a,x,inf\na,y,1\n", "line 1: 'inf'.*not a finite"),
        ("a,x,1\na,y,1e39\n", "line 2.*not a finite"),
        ("a,x,five\na,y,1\n", "line 1: 'five'.*not a number"),
        ('user,item,rating,note\na,x,1,"one\ntwo"\na,y,good,\n', "line 4: 'good'"),
        ("user,item,rating\na,x,1\na,x, the,2\n", "line 3.*beyond"),
        ('user,item,rating\na,x,1\na,"y,2\nb,x,1\n', "line 3.*quotation mark"),
        ("user,item,rating\n,x,1\n", "line 2.*'user' is empty"),
        ("user,item,rating\na,9.78E+12,1\n", "line 2.*spreadsheet"),
        ("user;item;rating\na;x;1,234\n", "line 2.*thousands or a fraction"),
        ("user;item;plays\na;x;7\na;y;1.234\n", "line 3.*thousands or a fraction"),
        ("user,item,plays\na,x,-1\n", "line 2.*negative"),
        ("userId,rating,timestamp\n1,5,9\n", "'item' is missing"),
        ("user,Heat,Ran,Dune,Alien\na,5,4,,1\n", "'item' is missing"),
        ("movieId,rating,timestamp\n1,5,9\n", "'user' is missing"),
        ("user,item,rating,date\na,x,1,01/02/2024\na,x,2,02/01/2024\n", "line 2.*day or month"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 5\n", "2 entries are announced"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n3 1 5\n", "line 3.*from 1 to 2"),
        ("1:\n7,3,2005-01-02\n2:\n7,x,2005-01-02\n", "line 4.*not a number"),
        ("user,item,rating\n", "no ratings"),
        ("\n", "empty"),
        ("PAR1 and no more", "damaged"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause_and_the_line(write, text, message):
    with pytest.raises(DataError, match=message):
        read_interactions(write(text))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("user,item,rating\na,x,2\na,x,5\n", 5),
        ("user,item,rating\na,x,2\na,x,\n", 2),
        ("user,item,rating,time\na,x,2,200\na,x,5,100\n", 2),
        ("user,item,rating,date\na,x,2,01/03/2024\na,x,5,13/02/2024\n", 2),
        ("user,item,plays\na,x,2\na,x,5\n", 7),
        ('user,item,plays\na,x,"1,200"\na,x,5\n', 1205),
        ("user,item\na,x\na,x\n", 2),
    ],
)
def test_the_latest_rating_wins_and_plays_add_up(write, text, value):
    assert rows(read_interactions(write(text))) == [("a", "x", value)]


@pytest.mark.parametrize("column", ["rating", "plays"])
def test_a_huge_count_is_damped(write, column):
    data = read_interactions(write(f"user,item,{column}\na,x,1\na,y,350000\na,z,1\n"))
    assert data.by_user()[0][1].tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    "cell",
    [
        "1706659200",
        "1706659200000",
        "2024-01-31",
        "2024-01-31T01:00:00+01:00",
        "31.01.2024",
        "1/31/24",
        "45322",
    ],
)
def test_times_are_read_in_any_usual_spelling(write, cell):
    assert read_interactions(write(f"user,item,date\na,x,{cell}\n")).times.tolist() == [1706659200]


def test_unclear_times_are_left_out_with_the_reason(write):
    data = read_interactions(write("user,item,rating,date\na,x,1,01/02/2024\na,y,2,02/01/2024\n"))
    with pytest.raises(DataError, match="day or month first"):
        temporal_split(data, 0.5)


def test_netflix_movies_carry_across_batches_and_files(write, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 1)
    write("1:\n7,3,2005-01-02\n8,4,2005-01-02\n", "mv_0000001.txt")
    folder = write("2:\n7,5,2005-01-02\n", "mv_0000002.txt").parent
    assert rows(read_interactions(folder)) == [("7", "1", 3), ("8", "1", 4), ("7", "2", 5)]


def test_a_symmetric_matrix_is_mirrored(write):
    data = read_interactions(write("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n"))
    assert rows(data) == [("1", "1", 1), ("2", "1", 1), ("1", "2", 1)]


def test_parquet_and_frames_read_like_text(tmp_path):
    frame = pl.DataFrame(ROWS, ["user", "item", "rating"], orient="row").with_columns(date=date(1970, 1, 2))
    frame.write_parquet(tmp_path / "ratings")
    pandas = pd.DataFrame(frame.to_dict(as_series=False)).astype(
        {"date": "datetime64[ns]", "user": "category"}
    )
    named = pandas.rename(columns={"user": "b", "item": "a", "rating": "c"}).iloc[:, ::-1]
    for data in (
        read_interactions(tmp_path / "ratings"),
        Interactions.from_frame(frame),
        Interactions.from_frame(pandas),
        Interactions.from_frame(named, user="b", item="a", rating="c"),
    ):
        assert rows(data) == ROWS
        assert data.times.tolist() == [86400] * 3


def test_a_frame_is_checked_like_a_file():
    with pytest.raises(DataError, match=r"row 2.*not a finite"):
        Interactions.from_frame(pd.DataFrame({"user": [1, 2], "item": [1, 1], "rating": [1, np.inf]}))


def test_a_sparse_matrix_keeps_its_positions():
    data = Interactions.from_sparse(sparse.coo_array(([4, 0, 2], ([2, 0, 0], [1, 0, 3])), shape=(3, 4)))
    assert rows(data) == [("0", "3", 2), ("2", "1", 4)]
    assert [items.tolist() for items, _ in data.by_user()] == [[3], [], [1]]


def test_pairs_keep_their_order_and_repeats(write):
    assert read_pairs(write("item,user\n007,b\n7,a\n007,b\n")) == [("b", "007"), ("a", "7"), ("b", "007")]


@pytest.mark.parametrize("header", ["", "userID\tfriendID\n", "# Nodes: 4\n"])
def test_edges_are_undirected_and_among_known_users(write, header):
    path = write(header + "5\t2\n2\t5\n2\t2\n2\t99\n7\t2\n")
    assert read_edges(path, ["2", "5", "7"]).tolist() == [[0, 1], [0, 2]]


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from([*'\n\n\n,,,;\t" #1a\r', "::", "1:", "user,item,rating\n", "nan", "é", "2.5"]))
)
def test_any_text_gives_sound_data_or_a_clear_error(write, pieces):
    try:
        data = read_interactions(write("".join(pieces)))
    except DataError as error:
        assert "file.csv" in str(error)
    else:
        assert len(np.unique(data.pair_keys())) == len(data) > 0
        assert all(np.isfinite(strengths).all() for _, strengths in data.by_user())
