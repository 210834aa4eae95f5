"""An agent's copy of the shared model, and the private vector that it fits to it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from peermf.learning.history import Floats, History
from peermf.learning.losses import Loss
from peermf.learning.noise import public_normal

Doubles = NDArray[np.float64]

WHITENING = 0.5
EVEN_ROW = 0.1
STEEPEST_PULL = 1000
# A factor shaped by fewer members than this would describe them one by one.
MEMBERS_PER_FACTOR = 10
# The maturity from which a model is only kept up to date, under much more noise.
TRAINED = 6.0
# After this many cycles, a model's variance is under one of the two limits unless crashes add to it.
ROUGH_CYCLES = 3
USUAL_VARIANCE, USUAL_VARIANCE_PER_MEMBER = 3.0, 0.004
# Among fewer, some cycles see no crash at all, and those teach more than an average over the others.
FEWEST_TO_SHAKE = 250


@dataclass(frozen=True)
class Model:
    """Never changed in place. Every field follows from settled sums, none from one user's history."""

    factors: Floats
    """Q transposed, rank by items, so that work on all items runs along rows."""
    trust: Floats
    """By item: the part of the estimate that stands out from noise. `factors` has been multiplied by it."""
    curvature: Floats
    """By item: the swarm's summed curvature in units of its bound, which is about the number of raters."""
    maturity: float = 0.0
    """How many full steps' worth has been learned."""
    cycles: int = 0
    """Since training began, or began anew."""
    variance: float = 0.0
    """Of the noise in the estimate, in the pool's units."""
    clip: float = 1.0
    """The bound on a whitened p."""
    stiffness: float = 0.0
    """One member's pull towards the swarm's mean Q, along the median axis."""
    user_weight: float = 1.0
    """How far the mean user is scaled down to fit the bounds. Sums are divided by it."""
    overlap: float = 1.0
    """The fraction of members who share a typical rated item."""
    members: float = 0.0

    @property
    def trained(self) -> bool:
        return self.maturity >= TRAINED

    @property
    def shaken(self) -> bool:
        """Whether crashes have made training an average over many noisy cycles."""
        noisy = self.variance > max(USUAL_VARIANCE, USUAL_VARIANCE_PER_MEMBER * self.members)
        return noisy and self.cycles >= ROUGH_CYCLES and self.members >= FEWEST_TO_SHAKE and not self.trained

    @cached_property
    def gram(self) -> Doubles:
        return (self.factors @ self.factors.T).astype(float)

    @cached_property
    def axes(self) -> tuple[Doubles, Doubles]:
        """The eigenvalues and eigenvectors of `gram`."""
        return np.linalg.eigh(self.gram)

    @property
    def live_rank(self) -> int:
        """The factors beyond it are zero."""
        return int(np.count_nonzero(self.gram.diagonal()))

    @cached_property
    def average_item(self) -> Floats:
        """The mean of Q's rows, weighted by popularity."""
        return self.factors @ self.curvature / np.float32(max(float(self.curvature.sum()), 1.0))

    def with_live_rank(self, rank: int) -> "Model":
        if rank >= self.live_rank:
            return self
        return replace(self, factors=self.factors * (np.arange(len(self.factors)) < rank)[:, None])

    def grown(self, items: int) -> "Model":
        extra = items - self.factors.shape[1]
        if extra == 0:
            return self
        return replace(
            self,
            factors=np.pad(self.factors, ((0, 0), (0, extra))),
            trust=np.pad(self.trust, (0, extra), constant_values=1),
            curvature=np.pad(self.curvature, (0, extra)),
        )


@lru_cache(maxsize=1)
def initial_model(items: int, rank: int, seed: int, regulariser: float) -> Model:
    """The same public draw on every agent."""
    draw = public_normal(seed, (items, rank))
    factors = np.ascontiguousarray(draw.T) * np.float32((regulariser / items) ** 0.5)
    # An even first row makes the first sum's first row the items' popularity.
    factors[0] = EVEN_ROW * (regulariser / items) ** 0.5
    return Model(factors, np.ones(items, np.float32), np.zeros(items, np.float32))


def affordable_rank(members: float) -> int:
    return max(1, round(members / MEMBERS_PER_FACTOR))


def matrix_power(symmetric: Doubles, exponent: float) -> Doubles:
    values, vectors = np.linalg.eigh(symmetric)
    power: Doubles = (vectors * np.maximum(values, 1e-9 * values[-1] + 1e-30) ** exponent) @ vectors.T
    return power


def whitener(model: Model, loss: Loss) -> Doubles:
    """Shrinks the strong directions of p, which everyone shares and an observer would look along first."""
    values, axes = model.axes
    whiten: Doubles = (axes * (np.maximum(values, 0) + loss.regulariser) ** -WHITENING) @ axes.T
    return whiten


def hessian_shape(model: Model, loss: Loss, growth: float = 1.0) -> Doubles:
    """`stiffness` by axis. On those stronger than the median, it rises by `growth` of what Q's Gram does."""
    if not loss.balanced:
        return model.stiffness * np.eye(len(model.factors))
    values, axes = model.axes
    median = float(values[-max((model.live_rank + 1) // 2, 1)])
    ratios = np.maximum(values, 0) / max(median, float(values[-1]) / STEEPEST_PULL, 1e-20)
    shape: Doubles = (axes * (model.stiffness * np.minimum(ratios, 1 + growth * (ratios - 1)))) @ axes.T
    return shape


def pull(model: Model, loss: Loss) -> Doubles:
    """Towards the swarm's mean Q. Where it equals the Hessian, a step leaves none of an agent's own error.

    Along a strong axis the anchor goes as the square of Q's length, so a full pull would turn an error of
    length into its opposite, and let it grow from cycle to cycle.
    """
    return hessian_shape(model, loss, growth=0.5)


def fit_vector(model: Model, loss: Loss, history: History, *, to_share: bool = False) -> Floats:
    """Newton's method on p. One step is exact for a quadratic loss."""
    factors, loss = model.factors, loss.suited_to(model.overlap)
    rank, items = factors.shape
    vector = np.zeros(rank, np.float32)
    if len(history.items) == 0:
        return vector
    ridge = loss.user_regulariser(len(history.items), to_share) * np.eye(rank)
    base = loss.base_curvature * model.gram
    prior = 0.0 if to_share else loss.prior_pull * model.average_item
    for step in range(loss.newton_steps):
        slopes, curvature = loss.derivatives(
            vector @ factors if step else np.zeros(items, np.float32), history
        )
        curved = history.items if np.count_nonzero(curvature) <= len(history.items) else slice(None)
        columns = factors[:, curved]
        hessian = base + (columns * curvature[curved]) @ columns.T + ridge
        vector += np.linalg.solve(hessian, factors @ slopes + prior - ridge @ vector)
    return vector


def explained(model: Model, loss: Loss, history: History, vector: Floats) -> float:
    """How far the fitted p lowers the loss, to second order: near zero under a meaningless Q."""
    slopes, _ = loss.suited_to(model.overlap).derivatives(
        np.zeros(model.factors.shape[1], np.float32), history
    )
    return float(vector @ (model.factors @ slopes)) / 2
