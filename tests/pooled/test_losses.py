import numpy as np
import pytest

from peermf.learning import budget
from peermf.learning.history import History
from peermf.learning.losses import LOSSES
from peermf.learning.model import Model, fit_vector
from peermf.learning.pool import Bounds, contribute, pool_shape

ITEMS = 60
HISTORY = History(np.array([3, 10, 11, 40]), np.array([1.0, 0.5, 1.7, -1.0], np.float32))


def model(scale=0.5, clip=1.0):
    factors = np.random.default_rng(0).normal(0, scale, (5, ITEMS)).astype(np.float32)
    return Model(factors, np.ones(ITEMS, np.float32), np.zeros(ITEMS, np.float32), maturity=3, clip=clip)


@pytest.mark.parametrize("name", ["wmf", "bpr"])
def test_derivatives_match_finite_differences(name):
    loss, scores = LOSSES[name], np.random.default_rng(1).normal(size=ITEMS)
    slopes, curvature = loss.derivatives(scores.astype(np.float32), HISTORY)
    step = 1e-3
    up, down = (
        np.array([loss.value(scores + sign * step * unit, HISTORY) for unit in np.eye(ITEMS)])
        for sign in (1, -1)
    )
    np.testing.assert_allclose(slopes, (down - up) / (2 * step), rtol=3e-3, atol=1e-5)
    second = (up - 2 * loss.value(scores, HISTORY) + down) / step**2
    np.testing.assert_allclose(curvature + loss.base_curvature, second, rtol=3e-3, atol=1e-5)


@pytest.mark.parametrize("name", ["wmf", "bpr"])
@pytest.mark.parametrize("to_share", [False, True])
def test_the_fitted_vector_is_a_minimum(name, to_share):
    loss, shared = LOSSES[name], model()
    shared.curvature[:20] = 5
    ridge = loss.user_regulariser(len(HISTORY.items), to_share)
    prior = (not to_share) * loss.prior_pull * shared.factors[:, :20].mean(axis=1)

    def objective(vector):
        return loss.value(vector @ shared.factors, HISTORY) + (ridge * vector / 2 - prior) @ vector

    best = fit_vector(shared, loss, HISTORY, to_share=to_share).astype(float)
    assert all(
        objective(best + nudge) > objective(best) for nudge in 0.01 * np.vstack([np.eye(5), -np.eye(5)])
    )


@pytest.mark.parametrize("name", ["wmf", "bpr"])
def test_a_dislike_pushes_similar_items_down(name):
    shared = model()
    shared.factors[:, 40] = shared.factors[:, 41] = shared.factors[:, 11]
    without = History(HISTORY.items[:3], HISTORY.strengths[:3])
    with_dislike, unrated = (fit_vector(shared, LOSSES[name], h) @ shared.factors for h in (HISTORY, without))
    assert with_dislike[41] < unrated[41]


@pytest.mark.parametrize("bounds", [Bounds(), budget.BOUNDS])
@pytest.mark.parametrize(("scale", "clip"), [(0.5, 1e-6), (1e-3, 1e-6), (100, 1e-6), (0.5, 1.0)])
@pytest.mark.parametrize("name", ["wmf", "bpr"])
def test_no_model_takes_a_contribution_past_its_bounds(name, scale, clip, bounds):
    heavy = History(np.arange(45), np.full(45, 2, np.float32))
    pool = np.zeros(pool_shape(ITEMS, 5), np.float32)
    contribute(model(scale, clip), LOSSES[name], heavy, bounds).add_to(pool, 1)
    assert 0 < np.linalg.norm(pool) <= bounds.total * 1.0001
    assert np.linalg.norm(pool[:5, :ITEMS], axis=0).max() <= 1.0001
