"""What goes into a pool, and the sums that come out of a settled one.

A pool has rank + 1 rows. Its columns are one for each item (the gradient, with the curvature in the last
row), one for each factor (the second moment of p, with the user's weight in the last row), and a few
canaries, which start at zero and so measure noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peermf.learning.history import Floats, History
from peermf.learning.losses import Loss
from peermf.learning.model import Doubles, Model, fit_vector, pull, whitener

CANARIES = 128
CURVATURE_UNIT = 0.1
"""Curvature only scales the step, and says much about its user, so it goes in small."""
MOMENT_UNIT = 3.0
# Honest anchors are under 1. A forged model must not make an agent's pool so large that others refuse it.
LARGEST_ANCHOR = 100.0


class Bounds(NamedTuple):
    """On the norm of each whole part, or long histories would stand out from the noise."""

    gradient: float = 11.0
    curvature: float = 1.3
    moment: float = MOMENT_UNIT

    @property
    def total(self) -> float:
        return float(np.linalg.norm([*self, 1.0]))  # the 1 is the user's weight


def canary_columns(rank: int) -> int:
    return -(-CANARIES // (rank + 1))


def pool_shape(items: int, rank: int) -> tuple[int, int]:
    return rank + 1, items + rank + canary_columns(rank)


def canaries(pool: Floats) -> Floats:
    return pool[:, -canary_columns(len(pool) - 1) :]


@dataclass(frozen=True)
class Contribution:
    """One user's part of the sums, in factored form and in units of its bounds."""

    slopes: Floats
    direction: Floats
    curvature: Floats
    moment: Floats
    weight: float
    """How far the user had to be scaled down to fit the bounds."""

    def add_to(self, pool: Floats, fraction: float) -> None:
        rank, items = len(self.direction), len(self.slopes)
        pool[:rank, :items] += (fraction * self.direction)[:, None] * self.slopes
        pool[rank, :items] += fraction * self.curvature
        pool[:rank, items : items + rank] += fraction * self.moment
        pool[rank, items : items + rank] += fraction * self.weight / rank**0.5


def _room(bound: float, norm: float) -> float:
    return bound / max(float(norm), 1e-20)


def contribute(model: Model, loss: Loss, history: History, bounds: Bounds) -> Contribution:
    """Within `bounds` whatever the model is, so a forged one cannot make a history louder."""
    loss = loss.suited_to(model.overlap)
    vector = fit_vector(model, loss, history, to_share=True)
    slopes, curvature = loss.derivatives(vector @ model.factors, history)
    slopes = np.clip(slopes / np.float32(loss.bound), -1, 1)
    direction = whitener(model, loss) @ vector / model.clip
    length = float(np.linalg.norm(direction))
    if model.maturity == 0:
        # Under a random Q the length of p says nothing, so everyone fills the bound.
        direction, length = direction * _room(1, length), 1.0
    weight = min(1.0, _room(min(1.0, _room(bounds.gradient, float(np.linalg.norm(slopes)))), length))
    curvature = np.minimum(curvature / np.float32(loss.curvature_bound), 2) * np.float32(CURVATURE_UNIT)
    # Only the squares along Q's axes: the cross terms of p p^T would give p's signs, and so the user's taste.
    axes = model.axes[1]
    squares = (direction @ axes) ** 2
    moment = (
        (axes * squares)
        @ axes.T
        * min(MOMENT_UNIT * weight, _room(bounds.moment, float(np.linalg.norm(squares))))
    )
    return Contribution(
        slopes,
        (weight * direction).astype(np.float32),
        curvature * np.float32(min(weight, _room(bounds.curvature, float(np.linalg.norm(curvature))))),
        moment.astype(np.float32),
        weight,
    )


def anchor(model: Model, loss: Loss) -> Floats:
    """The agent's own Q in the pool's units. Pooling it averages Q without ever sending Q."""
    loss = loss.suited_to(model.overlap)
    scale = model.user_weight / (loss.bound * model.clip)
    scaled: Floats = (scale * whitener(model, loss) @ pull(model, loss)).astype(np.float32) @ model.factors
    return scaled.clip(-LARGEST_ANCHOR, LARGEST_ANCHOR, out=scaled)


class Sums(NamedTuple):
    gradient: Floats
    """Still whitened and in the pool's units, where its noise is even."""
    curvature: Floats
    moment: Doubles
    """Of the whitened p, in units of the clip bound."""
    user_weight: float
    noise: float
    members: float

    @property
    def curvature_noise(self) -> float:
        return self.noise / CURVATURE_UNIT


def read_sums(pool: Floats, weight: float, members: float, model: Model, loss: Loss) -> Sums:
    rank, items = model.factors.shape
    totals = pool * np.float32(members / weight)
    moment = totals[:rank, items : items + rank].astype(float)
    return Sums(
        totals[:rank, :items] - np.float32(members) * anchor(model, loss),
        totals[rank, :items] / np.float32(CURVATURE_UNIT),
        (moment + moment.T) / (2 * MOMENT_UNIT),
        float(np.clip(totals[rank, items : items + rank].sum() / rank**0.5 / members, 0.1, 1)),
        float(np.sqrt(np.mean(np.square(canaries(totals), dtype=float)))),
        members,
    )
