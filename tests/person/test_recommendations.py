import math

import numpy as np
import pytest

from peermf.agent.library.recommender import Recommender
from peermf.agent.library.requests import UnknownItem
from peermf.data.catalogue import Catalogue
from peermf.data.generated import genre_of
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings
from support.network import AveragingCore
from support.person import Person


def genres(items):
    return [genre_of(item) for item in items]


def like(person, *items):
    for item in items:
        person.rate(item, 5)


def test_a_new_rating_changes_the_list_at_once_with_no_daemon(person):
    like(person, "space-1", "space-2")
    assert set(genres(person.recommended())) == {"Space"}
    like(person, *(f"crime-{number}" for number in range(1, 9)))
    assert genres(person.recommended()).count("Crime") >= 7


def test_each_reason_is_a_liked_item_of_the_same_kind(person):
    like(person, "space-1", "space-2", "western-1", "western-2")
    person.rate("space-3", 1)
    answer = person.ask("recommend", count=30)
    assert answer["basis"] == "personal"
    assert set(genres(row["item"] for row in answer["items"])) == {"Space", "Western"}
    for row in answer["items"]:
        reasons = [reason["item"] for reason in row["because"]]
        assert set(genres(reasons)) == {genre_of(row["item"])}
        assert "space-3" not in reasons


def test_one_star_does_not_pull_in_more_of_the_same(person):
    like(person, "space-1")
    for number in range(1, 9):
        person.rate(f"romance-{number}", 1)
    assert "Romance" not in genres(person.recommended(20))


def test_with_only_dislikes_the_popular_items_are_of_other_kinds(person):
    disliked = genre_of(person.recommended(1)[0])
    for number in range(1, 4):
        person.rate(f"{disliked.lower()}-{number}", 1)
    assert person.ask("recommend")["basis"] == "popular"
    assert disliked not in genres(person.recommended())


@pytest.mark.parametrize("rating", [5, 1, None])
def test_the_top_recommendation_is_gone_once_rated(person, rating):
    like(person, "space-1")
    top = person.recommended()[0]
    person.rate(top, rating)
    assert top not in person.recommended(100)


@pytest.mark.parametrize("history", ["", "title,rating\nNot a film of ours,5\n"])
def test_no_usable_history_gives_popular_items_labelled_so(person, history):
    if history:
        person.import_text(history)
    answer = person.ask("recommend")
    scores = [row["score"] for row in answer["items"]]
    assert (answer["basis"], len(scores)) == ("popular", 10)
    assert "popular" in answer["note"]
    assert scores == sorted(scores, reverse=True) and scores[0] > scores[-1]


def test_the_count_is_bounded_by_what_is_unseen_and_nothing_learned_is_said(tmp_path):
    person = Person(tmp_path / "state", Catalogue("abcde"), trained=False)
    like(person, "a", "d")
    assert [person.recommended(count) for count in (100, 3, 0)] == [["b", "c", "e"], ["b", "c", "e"], []]
    assert person.ask("recommend")["basis"] == "unlearned"
    assert person.ask("similar", item="a")["items"] == []
    with pytest.raises(UserError, match="count"):
        person.recommended(-1)


def test_a_trained_model_runs_out_of_items_the_same_way(person):
    like(person, "space-1", "space-2")
    assert [len(person.recommended(count)) for count in (1000, 98, 0)] == [98, 98, 0]


def test_similar_items_share_the_genre_and_leave_the_item_out(person):
    items = [row["item"] for row in person.ask("similar", item="western-4")["items"]]
    assert genres(items) == ["Western"] * 10
    assert "western-4" not in items


def test_an_item_is_named_by_id_or_whole_title_and_never_guessed(tmp_path):
    titles = ["Dune (1984)", "Dune (2021)", "Matrix, The (1999)", "7", "Man Bites Dog", "Dog Bites Man"]
    person = Person(tmp_path / "state", Catalogue(["7", "8", "42", "9", "10", "11"], titles), trained=False)
    for name, item in [(42, "42"), ("42", "42"), ("the matrix", "42"), ("Dune 2021", "8"), ("7", "7")]:
        assert person.rate(name, 4)["item"] == item
    assert person.rate("dog bites man", 4)["item"] == "11"
    for name, message in [
        ("nope", "unknown item 'nope'"),
        ("dune", "several.*7.*8"),
        ("matr", "unknown.*42"),
    ]:
        with pytest.raises(UnknownItem, match=message):
            person.rate(name, 4)


@pytest.mark.parametrize("rating", [0, 5.5, -1, math.nan, math.inf, "high", True])
def test_a_bad_rating_is_refused_and_stores_nothing(person, rating):
    with pytest.raises(UserError, match="rating"):
        person.rate("space-1", rating)
    assert person.ratings() == {}


def test_a_model_that_is_not_finite_is_not_served():
    class Learned(AveragingCore):
        popularity = np.arange(4, dtype=np.float32)

    core = Learned(ModelSettings(rank=2), 4, 1.0)
    assert Recommender.of(core, 4).learned
    core.matrix[2, 1] = np.nan
    assert not Recommender.of(core, 4).learned


def test_a_core_that_has_outgrown_the_catalogue_names_only_known_items():
    class Learned(AveragingCore):
        popularity = np.arange(6, dtype=np.float32)

    picks = Recommender.of(Learned(ModelSettings(rank=2), 6, 1.0), 4).recommend(10)
    assert [pick.position for pick in picks] == [3, 2, 1, 0]
