import numpy as np
import pytest

from peermf.lab.audit.measures import (
    AVERAGE_USER,
    WITH_PRIOR,
    Guess,
    Tally,
    Targets,
    history_auc,
)
from peermf.learning.history import History

COUNTS = np.array([1, 1, 1, 2, 2, 9])
RIGHT = np.array([1, 0, 0, 1, 0, 0], np.float32)
RATED = np.array([0, 3])


def test_only_items_of_equal_popularity_are_compared():
    # Item 0 beats one of its two rivals, item 3 beats its only one, and item 5 has none.
    scores = np.array([[2, 1, 3, -8, -9, -20]], np.float32)
    assert history_auc(scores, np.array([0, 3, 5]), COUNTS) == pytest.approx([0.75])
    assert history_auc(scores, np.array([0, 3, 5]), COUNTS, ignored=np.array([2])) == pytest.approx([1.0])
    assert np.isnan(history_auc(scores, np.array([5]), COUNTS)).all()


def test_popularity_alone_is_chance():
    random = np.random.default_rng(0)
    counts = random.geometric(0.1, 500)
    rated = random.choice(500, 60, replace=False, p=counts / counts.sum())
    scores = np.array([counts, np.isin(np.arange(500), rated)], np.float32)
    assert history_auc(scores, rated, counts).tolist() == pytest.approx([0.5, 1.0])


def test_the_estimator_is_chosen_by_its_mean_and_not_for_each_user():
    trials, targets = Tally(), Targets({0: 3.0, 1: 1.0}, frozenset({1}))
    trials.add(0, targets, Guess({"a": RIGHT, "b": -RIGHT}, {}, {"a": 0}), RATED, COUNTS)
    trials.add(1, targets, Guess({"a": -RIGHT, "b": RIGHT}, {}, {"a": 0}), RATED, COUNTS)
    finding = trials.finding(1, "", 2, 0.8)
    assert (finding.estimator, finding.history_auc, finding.match_rate) == ("a", 0.75, 0.75)
    assert finding.longest_auc == 1
    assert finding.holds is False  # the mean is within the bound, the longest histories are not


def test_what_is_known_with_no_message_stands_apart():
    trials = Tally()
    scores = {"messages": 0 * RIGHT, AVERAGE_USER: RIGHT, f"{WITH_PRIOR}messages": RIGHT}
    trials.add(0, Targets({0: 1.0}, frozenset()), Guess(scores, {}, {}), RATED, COUNTS)
    finding = trials.finding(1, "", 2, 0.55)
    assert (finding.history_auc, finding.no_message_auc, finding.with_prior_auc) == (0.5, 1, 1)


def test_long_histories_are_sampled_more_often_and_weigh_less():
    histories = [History(np.arange(length), np.ones(length, np.float32)) for length in range(200)]
    targets = Targets.among(range(200), histories, 40, np.random.default_rng(0))
    assert targets.longest == set(range(190, 200)) <= targets.weights.keys()
    assert len(targets.weights) == 40
    assert sum(targets.weights.values()) == pytest.approx(200)
