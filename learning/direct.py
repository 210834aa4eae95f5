"""The `direct` rule's arithmetic on item factors: the wire's fixed point, consensus and the step size."""

import numpy as np
from numpy.typing import NDArray

from peermf.learning.history import Floats, Indices
from peermf.learning.sgd import bounded, compiled

Fixed = NDArray[np.int16]

UNITS = np.float32(4096)
STEP_FLOOR = 0.01
"""Above zero, so that a swarm that runs for ever still follows new ratings."""


def annealing(age: float, settle_rounds: int) -> float:
    """1 for the first quarter of `settle_rounds`, then a parabola down to the floor."""
    left = min(1.0, max(0.0, (1 - age / settle_rounds) / 0.75))
    return max(STEP_FLOOR, left**2)


@compiled
def preload(q: Floats) -> float:
    """Reads a number from each cache line. In order, that costs a third of what SGD's random misses would."""
    return float(q.reshape(-1)[::16].sum())


@compiled
def to_fixed(q: Floats) -> Fixed:
    fixed = np.empty(q.shape, np.int16)
    source, target = q.reshape(-1), fixed.reshape(-1)
    for place in range(len(source)):
        target[place] = np.int32(np.rint(source[place] * UNITS))
    return fixed


@compiled
def approach(q: Floats, theirs: Fixed, weight: float) -> Floats:
    """Equation 3: move `q` by `weight` of the way to a partner's factors, and return those as floats."""
    unpacked = np.empty_like(q)
    own, source, target, w = q.reshape(-1), theirs.reshape(-1), unpacked.reshape(-1), np.float32(weight)
    for place in range(len(own)):
        value = bounded(np.float32(source[place]) / UNITS)
        target[place] = value
        own[place] = bounded(own[place] + w * (value - own[place]))
    return unpacked


@compiled
def step_rows(q: Floats, rows: Indices, gradient: Floats, step: float) -> None:
    size = np.float32(step)
    for place in range(len(rows)):
        for f in range(q.shape[1]):
            q[rows[place], f] = bounded(q[rows[place], f] - size * gradient[place, f])


def resized(rows: Indices, size: int, items: int, random: np.random.Generator) -> Indices:
    """`rows`, sorted, with some dropped or other items added at random to make `size`."""
    if len(rows) >= size:
        return np.sort(random.permutation(rows)[:size])
    keys = random.random(items, np.float32)
    keys[rows] = -1
    return np.sort(np.argpartition(keys, size - 1)[:size])


def principal_scores(q: Floats) -> Floats:
    """Scores along the factors' main axis, which is popularity. Its sign: few items are very popular."""
    scores: Floats = q @ np.linalg.eigh(q.T @ q).eigenvectors[:, -1]
    return scores if np.mean((scores - scores.mean()) ** 3) >= 0 else -scores
