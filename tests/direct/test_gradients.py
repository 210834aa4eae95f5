"""The compiled gradients against finite differences of the losses as the paper defines them."""

from dataclasses import replace

import numpy as np
import pytest

from peermf.learning import direct, sgd
from peermf.learning.direct_losses import SAMPLED
from peermf.learning.history import History

ITEMS, RANK, DECAY = 12, 3, 0.05
HISTORY = History(np.array([1, 4, 5, 9]), np.array([1, 2, -1, 0.5], np.float32))


@pytest.fixture(params=["wmf", "bpr"])
def loss(request):
    return replace(SAMPLED[request.param], regulariser=DECAY, confidence=1.5)


@pytest.fixture
def point():
    random = np.random.default_rng(0)
    return random.standard_normal(RANK, np.float32), random.standard_normal((ITEMS, RANK), np.float32)


def total_loss(p, q, samples):
    total = 0.0
    for i, j, confidence, target in zip(*samples, strict=True):
        if j < 0:
            total += confidence * (p @ q[i] - target) ** 2 / 2
        else:
            total += np.logaddexp(0, -p @ (q[i] - q[j])) + DECAY * q[j] @ q[j] / 2
        total += DECAY * (p @ p + q[i] @ q[i]) / 2
    return total


def numerical(function, at):
    at, gradient = at.astype(float), np.zeros(at.shape)
    for index in np.ndindex(at.shape):
        nudge = np.zeros(at.shape)
        nudge[index] = 1e-5
        gradient[index] = (function(at + nudge) - function(at - nudge)) / 2e-5
    return gradient


def both_gradients(p, q, samples):
    p, q = p.astype(float), q.astype(float)
    return (
        numerical(lambda x: total_loss(x, q, samples), p),
        numerical(lambda x: total_loss(p, x, samples), q),
    )


@pytest.mark.parametrize("every", [1, 2])
def test_cross_loss_gradients(loss, point, every):
    shared = np.arange(ITEMS) % every == 0
    samples = loss.samples(HISTORY, ITEMS, seed=3)
    touching = shared[samples[0]] | ((samples[1] >= 0) & shared[samples[1]])
    by_p, by_q = both_gradients(*point, [part[touching] for part in samples])

    rows, sent, own = loss.gradients(*point, HISTORY, shared, step=0.01, seed=3)

    assert rows.tolist() == np.flatnonzero(shared & by_q.any(axis=1)).tolist()
    np.testing.assert_allclose(sent, by_q[rows], atol=1e-4)
    np.testing.assert_allclose(own, by_p / touching.sum(), atol=1e-4)


def test_each_local_step_goes_down_its_samples_gradient(loss, point):
    samples = loss.samples(HISTORY, ITEMS, seed=3)
    for number in range(len(samples[0])):
        sample = tuple(part[number : number + 1] for part in samples)
        by_p, by_q = both_gradients(*point, sample)
        p, q = point[0].copy(), point[1].copy()
        sgd.descend(p, q, sample, 0.01, 0.02, DECAY)
        np.testing.assert_allclose(p, point[0] - 0.01 * by_p, atol=1e-6)
        np.testing.assert_allclose(q, point[1] - 0.02 * by_q, atol=1e-6)


def test_consensus_goes_down_the_gradient_of_the_distance(point):
    q, theirs = point[1], point[1][::-1].copy()
    expected = q - 0.3 * numerical(lambda x: ((x - theirs) ** 2).sum() / 2, q)
    direct.approach(q, direct.to_fixed(theirs), 0.3)
    np.testing.assert_allclose(q, expected, atol=1e-4)


def test_wmf_weighs_ratings_and_aims_a_dislike_at_zero():
    items, _, confidence, target = replace(SAMPLED["wmf"], confidence=2.0).samples(HISTORY, ITEMS, 0)
    rated = confidence > 1
    found = sorted(zip(items[rated], confidence[rated], target[rated], strict=True))
    assert found == [(1, 3, 1), (4, 5, 1), (5, 3, 0), (9, 2, 1)]
    assert not target[~rated].any()


def test_negatives_are_even_over_the_items_not_liked():
    draws = [SAMPLED["bpr"].samples(HISTORY, ITEMS, seed)[1] for seed in range(2000)]
    counts = np.bincount(np.concatenate(draws), minlength=ITEMS)
    assert not counts[HISTORY.liked].any()
    np.testing.assert_allclose(np.delete(counts, HISTORY.liked), counts.sum() / 9, rtol=0.1)


def test_a_user_who_likes_everything_has_no_negatives():
    everything = History(np.arange(3), np.ones(3, np.float32))
    assert len(SAMPLED["bpr"].samples(everything, 3, 0)[0]) == 0
    assert sorted(SAMPLED["wmf"].samples(everything, 3, 0)[0]) == [0, 1, 2]
