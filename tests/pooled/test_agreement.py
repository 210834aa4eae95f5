"""Each agent steps from its own copy of Q, and the anchor must bring the copies together."""

from dataclasses import replace

import numpy as np

from peermf.learning.losses import LOSSES
from peermf.learning.pool import Bounds, anchor, contribute, pool_shape, read_sums
from peermf.learning.step import next_model
from support.pooled import simulate, tastes

LOSS = LOSSES["wmf"]


def stretched(model, times):
    strongest = model.axes[1][:, -1:].astype(np.float32)
    return replace(model, factors=model.factors + (times - 1) * strongest @ (strongest.T @ model.factors))


def after_an_exact_cycle(models, histories):
    rank, items = models[0].factors.shape
    pool, members = np.zeros(pool_shape(items, rank), np.float32), len(models)
    for model, history in zip(models, histories, strict=True):
        pool[:-1, :items] += anchor(model, LOSS)
        contribute(model, LOSS, history, Bounds()).add_to(pool, 1)
    return [
        next_model(replace(model, maturity=1), read_sums(pool, members, members, model, LOSS), LOSS)
        for model in models
    ]


def unevenness(models):
    return np.std(np.log([model.axes[0][-1] for model in models]))


def test_copies_converge_where_noise_has_left_one_axis_far_too_long():
    model, histories = simulate(tastes(), 80).cores[0].holding.model, tastes().histories
    models = [stretched(model, float(times)) for times in np.linspace(4.5, 5.5, len(histories))]
    before = unevenness(models)
    for _ in range(3):
        models = after_an_exact_cycle(models, histories)
    assert unevenness(models) < before / 2
