import numpy as np
from pytest import approx

from peermf.grid import kernels
from peermf.grid.survey import group
from peermf.lab.grid_studies import planted

RANK, UNIT = 3, 2.0**-45
DATA = planted(70, 20, RANK, 500)
ROWS = group(DATA, [DATA.users, DATA.items], 0.0, 1.0)[0]


def test_sums_and_solve_match_dense_algebra():
    rng = np.random.default_rng(0)
    items = np.stack([rng.normal(size=(20, RANK + 1)), rng.random((20, RANK + 1))], axis=1)
    centre, ridge, noise = rng.normal(size=RANK + 1), 1 + rng.random(RANK + 1), 0.3
    width = kernels.sums_width(RANK)
    moments, sums = np.empty((20, width + RANK + 2)), np.zeros((70, width), np.int64)
    users = np.empty((70, 2, RANK + 1))
    kernels.fill_moments(items, moments)
    kernels.add_sums(*ROWS, moments, UNIT, sums)
    error = kernels.solve(sums, UNIT, centre, ridge, noise, users)

    expected_error = 0
    for user in range(70):
        own = DATA.user_index == user
        means, variances = items[DATA.item_index[own]].transpose(1, 0, 2)
        z, target = np.c_[means[:, :-1], np.ones(own.sum())], DATA.values[own] - means[:, -1]
        unsure = np.r_[variances[:, :-1].sum(axis=0), 0]
        gram = z.T @ z + np.diag(unsure)
        x = np.linalg.solve(gram + np.diag(ridge), z.T @ target + ridge * centre)
        spread = noise / (gram.diagonal() + ridge)
        assert users[user] == approx(np.stack([x, spread]), abs=1e-9)
        expected_error += ((target - z @ x) ** 2 + variances[:, -1]).sum()
        expected_error += unsure @ x**2 + spread @ gram.diagonal()
    assert error == approx(expected_error)


def test_descend_follows_the_gradient():
    rng = np.random.default_rng(0)
    u, w, du, dw = (rng.normal(size=(count, RANK)) for count in (70, 20, 70, 20))

    def cost(u, w, ridge=0.7):
        residuals = DATA.values - (u[DATA.user_index] * w[DATA.item_index]).sum(axis=1)
        return (residuals**2).sum() + ridge * ((u**2).sum() + (w**2).sum())

    new_u, new_w = np.empty_like(u), np.empty_like(w)
    assert kernels.descend(*ROWS, u, w, 1.0, 0.7, new_u, new_w) == approx(cost(u, w, 0))
    slope = (cost(u + 1e-6 * du, w + 1e-6 * dw) - cost(u - 1e-6 * du, w - 1e-6 * dw)) / 2e-6
    assert np.vdot(u - new_u, du) + np.vdot(w - new_w, dw) == approx(slope / 2, rel=1e-5)
