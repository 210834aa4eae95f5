from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from peermf.data.errors import DataError
from peermf.data.interactions import Interactions
from peermf.grid.files import NO_ENTRIES, cut
from peermf.grid.local import complete, complete_blocks
from peermf.grid.published import structures
from peermf.lab.grid_baselines import Attempt, central_als, first_to_reach
from peermf.lab.grid_studies import measure, planted, synthetic_split
from peermf.protocol.errors import UserError
from support.grid import noiseless, pairs_of, shape, stars

METHODS = pytest.mark.parametrize("method", ["sums", "published"])


def table(*rows):
    users, items, values = zip(*rows, strict=True)
    (users, user_index), (items, item_index) = (np.unique(ids, return_inverse=True) for ids in (users, items))
    indices = user_index.astype(np.int32), item_index.astype(np.int32)
    return Interactions(users.tolist(), items.tolist(), *indices, np.array(values, np.float32))


@METHODS
@pytest.mark.parametrize("grid", [(1, 1), (1, 4), (3, 1), (2, 2), (3, 4)])
def test_a_noiseless_matrix_is_recovered(method, grid):
    result = measure(noiseless(), shape(*grid, method=method))
    assert result["converged"]
    assert result["assembled_cost"] < (1e-10 if method == "sums" else 1e-8) * result["costs"][0]
    assert result["rmse"] < 1e-3


def test_the_default_needs_a_tenth_of_the_published_updates():
    ours, theirs = (measure(synthetic_split(500), shape(4, 4, 5, method=m)) for m in ("sums", "published"))
    assert theirs["converged"] and theirs["rmse"] < 1e-3
    assert ours["assembled_cost"] < 1e-10 * ours["costs"][0]
    assert ours["block_updates"] < theirs["block_updates"] / 10


@pytest.mark.parametrize("seed", range(8))
def test_a_sparse_matrix_of_low_rank_does_not_trap_the_fit(seed):
    costs = complete(planted(1000, 1000, 2, 16_000, seed), shape(1, 2, 2), seed).costs
    assert costs[-1] < 1e-10 * costs[0]


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tailed_factors_are_not_trimmed_away(seed):
    data = planted(300, 300, 3, 14_400, seed)
    u, w = np.random.default_rng(seed).lognormal(size=(2, 300, 3))
    values = (u[data.user_index] * w[data.item_index]).sum(axis=1).astype(np.float32)
    costs = complete(replace(data, values=values), shape(2, 2)).costs
    assert costs[-1] < 1e-10 * costs[0]


@pytest.mark.parametrize("grid", [(2, 2), (7, 3), (10, 10)])
def test_the_cut_costs_no_accuracy(grid):
    train, test = stars()
    central = central_als(train, 3).rmse(test)
    assert central < 0.7 * test.values.std()
    assert complete(train, shape(*grid)).completion.rmse(test) < 1.01 * central


def test_too_high_a_rank_does_not_overfit():
    train, test = stars()
    right, high = (complete(train, shape(2, 2, rank)).completion.rmse(test) for rank in (3, 20))
    assert high < 1.02 * right


@pytest.mark.parametrize(("scale", "offset"), [(20, 0), (1e-6, 0), (1e9, 0), (-5, 15), (1, 2000)])
def test_the_rating_scale_does_not_matter(scale, offset):
    train, test = stars()
    moved = replace(train, values=train.values * scale + offset)
    plain, other = (complete(data, shape(2, 3)).completion.predict(pairs_of(test)) for data in (train, moved))
    assert (other - offset) / scale == approx(plain, abs=1e-3)


@METHODS
def test_uneven_and_empty_blocks(method):
    train, test = noiseless(entries=2600)
    rows, columns = np.digitize(train.user_index, [1, 1, 45]), np.digitize(train.item_index, [35, 48])
    settings = shape(4, 3, method=method)
    parts = {(r, c): train.select((rows == r) & (columns == c)) for r, c in settings.positions()}
    parts[3, 1] = NO_ENTRIES
    assert not len(parts[1, 0])
    assert complete_blocks(parts, settings).completion.rmse(test) < 0.01


@METHODS
def test_unseen_users_and_items_get_the_average_ones_predictions(method):
    train, _ = stars()
    model = complete(train, shape(2, 2, method=method, sweeps=30)).completion
    assert model.predict([("new", "new")]) == approx(train.values.mean(), abs=0.1)
    for pair, known in [
        (("new", "i3"), [(user, "i3") for user in train.users]),
        (("u3", "new"), [("u3", item) for item in train.items]),
    ]:
        assert model.predict([pair]) == approx(model.predict(known).mean(), abs=0.1)
    everything = model.predict([(user, item) for user in train.users for item in train.items])
    assert everything.min() >= 1 and everything.max() == 5


@METHODS
@pytest.mark.parametrize(
    "rows",
    [
        [("a", "x", 4)],
        [(f"u{n}", f"i{n}", 1 + n % 5) for n in range(10)],
        [(user, item, 3) for user in "abc" for item in "xyz"],
        [(user, item, 0) for user in "abc" for item in "xyz"],
        [(f"u{n % 9}", f"i{n % 7}", 350_000 if n == 5 else 1) for n in range(50)],
    ],
    ids=["one entry", "no overlap", "constant", "zeros", "outlier"],
)
def test_degenerate_matrices_stay_finite_and_in_range(method, rows):
    data = table(*rows)
    model = complete(data, shape(2, 3, 15, method=method, sweeps=60)).completion
    predictions = model.predict([*pairs_of(data), ("new", "new")])
    slack = 0.05 * data.values.max() + 0.01
    assert data.values.min() - slack <= predictions.min() <= predictions.max() <= data.values.max() + slack


def test_unrated_rows_are_left_out():
    data = table(("a", "x", 4), ("a", "y", np.nan))
    assert sum(map(len, cut(data, shape(2, 2)).values())) == 1
    with pytest.raises(DataError, match="needs ratings"):
        cut(table(("a", "y", np.nan)), shape(2, 2))
    with pytest.raises(DataError, match="no block"):
        complete_blocks({(0, 0): NO_ENTRIES, (0, 1): NO_ENTRIES}, shape(1, 2))


def test_a_rank_that_cannot_be_sent_is_refused():
    with pytest.raises(UserError, match="lower the rank"):
        complete(planted(20_000, 5, 1, 30_000), shape(1, 2, 256))


def test_divergence_is_an_error_and_not_a_model():
    with pytest.raises(UserError, match="diverged"):
        complete(stars()[0], shape(2, 2, method="published", step=5))


def test_structures_are_the_posters():
    found = structures(shape(2, 2))
    assert [(s.pivot, *s.arms) for s in found] == [((0, 0), (0, 1), (1, 0)), ((1, 1), (1, 0), (0, 1))]
    assert len(structures(shape(4, 5))) == 2 * 3 * 4


@pytest.mark.parametrize("needed", [1, 4, 11, 32, 33])
def test_the_race_finds_the_fewest_passes(needed):
    found = first_to_reach(0.5, lambda passes: Attempt(passes, float(passes < needed), 0), 32)
    assert (found and found.passes) == (needed if needed <= 32 else None)
