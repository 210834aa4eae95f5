import csv
import io

import numpy as np
import pytest

from peermf.data.csv_output import csv_text, unguarded
from peermf.data.datasets import read_interactions
from peermf.data.errors import DataError
from peermf.data.generated import genre_of, synthetic, taste_groups
from peermf.data.splits import align, random_split, temporal_split
from peermf.data.strength import personal_strength


def pairs(data):
    return {(data.users[u], data.items[i]) for u, i in zip(data.user_index, data.item_index, strict=True)}


def test_first_users_go_by_first_appearance_and_keep_only_their_items(samples):
    data = read_interactions(samples / "movielens/ml-100k/u.data")
    first = data.first_users(1)
    assert (first.users, first.items, pairs(first)) == (["2"], ["10", "40"], {("2", "10"), ("2", "40")})
    assert data.with_min_ratings(3).users == ["1"]


def test_a_low_rating_is_an_interaction_in_a_data_set_and_a_dislike_in_a_history(samples):
    five, one, three = read_interactions(samples / "movielens/ml-1m/ratings.dat").by_user()[0][1]
    assert 0 < one < three < five <= 2
    assert [personal_strength(stars) for stars in (1, 4, None)] == [-1, 1, 1]
    assert personal_strength(8, top=10) == 1


@pytest.mark.parametrize(("fraction", "held"), [(0, 0), (0.2, 40)])
def test_a_random_split_is_a_seeded_partition(fraction, held):
    data = synthetic(20, 50, 10)
    train, test = random_split(data, fraction, seed=1)
    assert (len(train), len(test)) == (200 - held, held)
    assert pairs(train) | pairs(test) == pairs(data)
    assert pairs(test) == pairs(random_split(data, fraction, seed=1)[1])
    assert len(test.by_user()) == 20


@pytest.mark.parametrize("fraction", [-0.1, 1, float("nan")])
def test_a_bad_fraction_is_refused(fraction):
    with pytest.raises(DataError, match="holdout"):
        random_split(synthetic(2, 5, 2), fraction, seed=1)


def test_a_temporal_split_holds_out_the_latest(write):
    data = read_interactions(write("user,item,time\na,x,30\na,y,10\nb,x,20\n"))
    assert pairs(temporal_split(data, 0.34)[1]) == {("a", "x")}


def test_a_test_file_is_aligned_by_id(write):
    train = read_interactions(write("a,x,1\nb,y,1\n", "train"))
    train, test = align(train, read_interactions(write("b,z,1\nc,x,1\na,x,1\nb,x,1\n", "test")))
    assert train.items == test.items == ["x", "y", "z"]
    assert pairs(test) == {("b", "z"), ("b", "x")}


@pytest.mark.parametrize("shape", [(300, 1000, 30), (3, 40, 40)])
def test_synthetic_data_has_distinct_pairs_and_star_ratings(shape):
    data = synthetic(*shape, seed=3)
    assert len(pairs(data)) == shape[0] * shape[2]
    assert set(data.values) <= {1, 2, 3, 4, 5}
    assert np.array_equal(data.item_index, synthetic(*shape, seed=3).item_index)


def test_each_user_of_the_demo_keeps_to_one_visible_genre():
    data, catalogue = taste_groups(12, seed=1)
    assert catalogue.ids == data.items
    for items, _ in data.by_user():
        genres = [genre_of(data.items[item]) for item in items]
        assert max(map(genres.count, genres)) >= max(15, len(genres) - 1)
    assert all(genre_of(item.id) in item.title for item in catalogue)


def test_csv_output_defuses_formulas_and_nothing_else():
    formulas, plain = ["=1+1", "@SUM(A1)", "-2+3", "+x", "\t=1"], ["007", "-1.5", "a-b", 'say "a, b"']
    _, guarded, same, numbers = csv.reader(io.StringIO(csv_text(["a"], [formulas, plain, [-0.25, None]])))
    assert guarded == [f"'{cell}" for cell in formulas]
    assert list(map(unguarded, guarded)) == formulas
    assert (same, numbers) == (plain, ["-0.25", ""])
