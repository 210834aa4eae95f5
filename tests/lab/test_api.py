import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from peermf.lab.api import Loss, UserError, register_loss, simulate
from peermf.learning import losses

USERS = 32
QUICK = {"rule": "direct", "rank": 4, "rounds": 40, "direct": {"settle_rounds": 40}}


def ratings():
    """User 100 + u has eight of the ten items from 1000 x (1 + u mod 4)."""
    random = np.random.default_rng(0)
    rows = [(100 + u, 1000 * (1 + u % 4) + int(i)) for u in range(USERS) for i in random.permutation(10)[:8]]
    return {"user": [row[0] for row in rows], "item": [row[1] for row in rows]}


def in_taste(run):
    return np.mean([run.recommend(100 + u, 1)[0][0] // 1000 == 1 + u % 4 for u in range(USERS)])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_gives_recommendations_in_its_own_ids(library):
    frame = library.DataFrame(dict(zip(("who", "what"), ratings().values(), strict=True)))
    run = simulate(frame, columns={"user": "who", "item": "what"}, holdout=0, **QUICK)
    assert in_taste(run) > 0.9
    assert run.recommend("100") == run.recommend(100)
    assert run.users == list(range(100, 100 + USERS))
    with pytest.raises(UserError, match="unknown user 'nope'"):
        run.recommend("nope")


def test_a_sparse_matrix_keeps_its_row_and_column_numbers():
    users, items = ratings().values()
    matrix = scipy.sparse.csr_array((np.ones(len(users)), (np.array(users) - 99, np.array(items) - 1000)))
    run = simulate(matrix, holdout=0, **QUICK)
    assert run.recommend(2, 1)[0][0] in range(1000, 1010)
    assert run.item_factors().shape == (matrix.shape[1], 4)


@pytest.mark.parametrize("loss", ["wmf", "bpr"])
def test_curves_show_learning(loss):
    curve = simulate(pl.DataFrame(ratings()), loss=loss, every=3, top=3, **QUICK).curve
    first, last = curve[0], curve[-1]
    assert [point.round for point in curve] == [*range(3, 40, 3), 40]
    assert last.precision > first.precision
    assert last.loss < first.loss
    assert last.q_norm < first.q_norm
    assert last.messages > first.messages
    assert last.bytes_per_agent > first.bytes_per_agent


@pytest.mark.parametrize("rule", ["direct", "pooled"])
def test_only_the_seed_decides_the_result_and_measuring_does_not(rule):
    def vectors(**options):
        return simulate(pl.DataFrame(ratings()), rule=rule, rank=4, rounds=25, **options).user_factors()

    unmeasured = vectors(every=None)
    assert np.array_equal(unmeasured, vectors(every=2))
    assert not np.array_equal(unmeasured, vectors(every=None, seed=1))


def test_agents_outside_the_edges_learn_nothing():
    run = simulate(pl.DataFrame(ratings()), edges=[(100, 101), ("101", 102), (102, "stranger")], **QUICK)
    assert [agent for agent, core in enumerate(run.cores) if core.exchanges] == [0, 1, 2]
    assert run.summary()["agents_without_edges"] == USERS - 3


def test_validation_leaves_the_test_set_out():
    plain, tuning = (simulate(pl.DataFrame(ratings()), validate=v, **QUICK).split for v in (False, True))
    assert sorted([*tuning.train.pair_keys(), *tuning.test.pair_keys()]) == sorted(plain.train.pair_keys())


def test_a_registered_loss_is_the_one_that_is_learned(monkeypatch):
    monkeypatch.setitem(losses.LOSSES, "counted", None)

    class Counted(losses.WeightedSquares):
        calls = 0

        def derivatives(self, scores, history):
            Counted.calls += 1
            return super().derivatives(scores, history)

    loss: Loss = Counted()
    register_loss("counted", loss)
    simulate(pl.DataFrame(ratings()), loss="counted", rank=4, rounds=10, every=None)
    assert Counted.calls >= USERS
    with pytest.raises(UserError, match="needs pooled"):
        simulate(pl.DataFrame(ratings()), loss="counted", rule="direct")


def test_the_documented_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(losses.LOSSES, "logistic", None)
    page = (Path(__file__).parents[2] / "docs" / "python-api.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    for run in (names["run"], names["custom"]):
        assert run.accuracy.precision > 1.5 * run.baselines["popularity"].precision
