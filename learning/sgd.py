"""Sampled gradients of WMF and BPR, compiled. Nothing here checks an index.

Both losses are sums over samples (i, j, c, t) of a function of one score:

    WMF, j = -1:  x = p . q(i)           loss = c (x - t)^2 / 2
    BPR:          x = p . (q(i) - q(j))  loss = -log sigmoid(x)

and each sample adds decay / 2 times the squared norm of every vector that it touches.

WMF's slope is unbounded, so a step that overshoots grows from round to round until one heavy user has
ruined every copy of Q. Its slopes are therefore shortened where step x curvature is too large.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from peermf.learning.history import Floats, Indices

Samples = tuple[Indices, Indices, Floats, Floats]
Kernel = TypeVar("Kernel", bound=Callable[..., Any])

LIMIT = np.float32(8 - 2**-12)
"""No factor leaves [-LIMIT, LIMIT], whatever the steps or the peers."""


def compiled(function: Kernel) -> Kernel:
    return cast(Kernel, numba.njit(cache=True, fastmath=True, error_model="numpy")(function))


@compiled
def bounded(value: np.float32) -> np.float32:
    return min(max(value, -LIMIT), LIMIT)


@compiled
def _below(bound: int, seed: int, count: int) -> int:
    """The count-th number of a SplitMix64 stream, scaled. Numba's own generator is far slower."""
    bits = np.uint64(seed) + np.uint64(count) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.intp(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@compiled
def draw(
    rated: Indices, strengths: Floats, items: int, pairwise: bool, negatives: int, alpha: float, seed: int
) -> Samples:
    """One pass over a history, in random order, with `negatives` other items for each liked one."""
    liked = np.zeros(items, np.bool_)
    for entry in range(len(rated)):
        liked[rated[entry]] = strengths[entry] > 0
    others = items - int(np.count_nonzero(liked))
    order = np.arange(len(rated))
    for drawn in range(len(rated)):
        other = _below(drawn + 1, seed, drawn)
        order[drawn], order[other] = order[other], order[drawn]

    most = len(rated) * (negatives + 1)
    first, second = np.empty(most, np.intp), np.full(most, -1, np.intp)
    confidence, target = np.ones(most, np.float32), np.zeros(most, np.float32)
    size, drawn = 0, len(rated)
    for place in order:
        item = int(rated[place])
        if not pairwise:
            first[size], target[size] = item, liked[item]
            confidence[size] += alpha * abs(strengths[place])
            size += 1
        for _ in range(min(negatives, others) if liked[item] else 0):
            other = item
            while liked[other]:
                other = _below(items, seed, drawn)
                drawn += 1
            first[size], second[size] = (item, other) if pairwise else (other, -1)
            size += 1
    return first[:size], second[:size], confidence[:size], target[:size]


@compiled
def slope(p: Floats, q: Floats, i: int, j: int, confidence: np.float32, target: np.float32) -> np.float32:
    """A sample's loss, differentiated by its score."""
    x = np.float32(0)
    if j < 0:
        for f in range(len(p)):
            x += p[f] * q[i, f]
        return confidence * (x - target)
    for f in range(len(p)):
        x += p[f] * (q[i, f] - q[j, f])
    return np.float32(-1) / (np.float32(1) + np.float32(np.exp(min(x, np.float32(30)))))


@compiled
def descend(p: Floats, q: Floats, samples: Samples, p_step: float, q_step: float, decay: float) -> None:
    """Algorithm 1's learn phase: one step on p and q for each sample in turn."""
    first, second, confidence, target = samples
    a, b, d = np.float32(p_step), np.float32(q_step), np.float32(decay)
    for sample in range(len(first)):
        i, j = first[sample], second[sample]
        s = slope(p, q, i, j, confidence[sample], target[sample])
        if j < 0:
            reach = np.float32(0)
            for f in range(len(p)):
                reach += a * q[i, f] * q[i, f] + b * p[f] * p[f]
            s /= max(np.float32(1), confidence[sample] * reach)
            for f in range(len(p)):
                pf, qi = p[f], q[i, f]
                p[f] = bounded(pf - a * (s * qi + d * pf))
                q[i, f] = bounded(qi - b * (s * pf + d * qi))
        else:
            for f in range(len(p)):
                pf, qi, qj = p[f], q[i, f], q[j, f]
                p[f] = bounded(pf - a * (s * (qi - qj) + d * pf))
                q[i, f] = bounded(qi - b * (s * pf + d * qi))
                q[j, f] = bounded(qj - b * (d * qj - s * pf))


@compiled
def gradients(
    p: Floats, q: Floats, samples: Samples, decay: float, shared: NDArray[np.bool_], step: float
) -> tuple[Indices, Floats, Floats]:
    """The shared rows that the samples touch, the summed gradient by those rows, and the mean one by p.

    `step` is the one that will be taken along them. They are exact unless it would amplify a WMF error.
    """
    first, second, confidence, target = samples
    slopes, touches = np.zeros(len(q), np.float32), np.zeros(len(q), np.float32)
    weights, counted = np.zeros(len(q), np.float32), 0
    for sample in range(len(first)):
        i, j = first[sample], second[sample]
        if shared[i] or (j >= 0 and shared[j]):
            s = slope(p, q, i, j, confidence[sample], target[sample])
            counted += 1
            slopes[i] += s
            touches[i] += 1
            if j >= 0:
                slopes[j] -= s
                touches[j] += 1
            else:
                weights[i] += confidence[sample]

    # Without a branch, which would be mispredicted for every other row.
    touched, size = np.empty(len(q) + 1, np.intp), 0
    for i in range(len(q)):
        touched[size] = i
        size += touches[i] > 0
    rows, by_q, by_p = np.empty(size, np.intp), np.empty((size, len(p)), np.float32), np.zeros_like(p)
    d, half_reach, size = np.float32(decay), np.float32(step * (p * p).sum() / 2), 0
    for i in touched[: len(rows)]:
        s, shrink = slopes[i] / max(np.float32(1), weights[i] * half_reach), d * touches[i]
        for f in range(len(p)):
            by_p[f] += s * q[i, f]
            by_q[size, f] = s * p[f] + shrink * q[i, f]
        rows[size] = i
        size += shared[i]
    if counted:
        for f in range(len(p)):
            by_p[f] = by_p[f] / counted + d * p[f]
    return rows[:size], by_q[:size], by_p
