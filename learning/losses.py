"""Losses over one user's scores for the whole catalogue, which is all that `pooled` needs of a model."""

from abc import ABC, abstractmethod

import numpy as np

from peermf.learning.history import Floats, History

ALPHA_TIMES_OVERLAP = 0.18
PRIOR_RATINGS = 4


class Loss(ABC):
    regulariser: float = 1.0
    """The weight of |q|^2 / 2, and of |p|^2 / 2 unless `user_regulariser` says otherwise."""
    prior_pull: float = 0.0
    """The slope, spread over the items by popularity, that draws a short history towards the average user."""
    bound: float = 1.0
    """Slopes are clipped to this before they are shared."""
    base_curvature: float = 0.0
    """The curvature that every item has for every user, which therefore need not be shared."""
    curvature_bound: float = 1.0
    """The usual size of a rated item's curvature above the base."""
    caution: float = 4.0
    """Inflates shared curvature, because an item's raters are more alike than users at large."""
    score_scale: float = 1.0
    """How large scores are beside those of a model that fits ones and zeros."""
    self_influence: float = 0.0
    """How much each rater regularises an item. It stands in for leaving the item out when p is fitted, and
    removes factors that would explain only one popular item."""
    boost: float = 1.2
    """Early steps overshoot by this, which speeds up what is in effect a power iteration."""
    boosted_steps: int = 2
    first_clip: float = 1.2
    """The bound on p after the first cycle, over the size that factors balanced with Q's would have."""
    balanced: bool = False
    """Whether the users' second moment takes the shape of Q's Gram matrix within a cycle or two."""
    newton_steps: int = 5

    def suited_to(self, overlap: float) -> "Loss":
        """This loss for a swarm in which `overlap` of the members share a typical rated item."""
        return self

    def user_regulariser(self, ratings: int, to_share: bool) -> float:
        return self.regulariser

    @abstractmethod
    def value(self, scores: Floats, history: History) -> float: ...

    @abstractmethod
    def derivatives(self, scores: Floats, history: History) -> tuple[Floats, Floats]:
        """By item: the slope (minus the derivative by its score) and the curvature above the base."""


class WeightedSquares(Loss):
    """WMF: half the sum over all items of (1 + alpha r) (x - score)^2, where x is 1 for a like."""

    base_curvature = 1.0
    boost = 1.15
    balanced = True
    newton_steps = 1

    def __init__(self, alpha: float = 1.6) -> None:
        self.alpha = self.curvature_bound = alpha
        self.regulariser = 3 * (1 + alpha)
        self.bound = 0.6 + 0.65 * alpha
        self.caution = 0.7 * alpha
        self.prior_pull = PRIOR_RATINGS * (1 + alpha)
        self.self_influence = (1 + alpha) / 3

    def suited_to(self, overlap: float) -> Loss:
        """The rarer ratings are, the more each must weigh against all the zeros."""
        return type(self)(min(max(ALPHA_TIMES_OVERLAP / max(overlap, 1e-6), 1.6), 6.0))

    def user_regulariser(self, ratings: int, to_share: bool) -> float:
        """It grows with the history, which would otherwise explain itself through its own trace in Q.

        A short history is held firmly when it teaches others, and ranks by the prior instead.
        """
        return self.regulariser + 0.06 * ratings if to_share else 4 + 0.14 * ratings

    def value(self, scores: Floats, history: History) -> float:
        slopes, curvature = self.derivatives(scores, history)
        return float((slopes.astype(float) ** 2 / (1 + curvature)).sum() / 2)

    def derivatives(self, scores: Floats, history: History) -> tuple[Floats, Floats]:
        confidence = self.alpha * np.abs(history.strengths)
        slopes = -scores
        slopes[history.items] = (1 + confidence) * ((history.strengths > 0) - scores[history.items])
        curvature = np.zeros_like(scores)
        curvature[history.items] = confidence
        return slopes, curvature


class PairwiseRanking(Loss):
    """BPR: over liked items i, the sum of the mean over other items j of log(1 + exp(score j - score i))."""

    regulariser = 1.0
    bound = 0.15
    caution = 4.0
    boost = 1.5
    boosted_steps = 4
    first_clip = 1.5
    curvature_bound = 0.15
    score_scale = 7.0
    self_influence = 0.3

    # The other items' scores are interpolated on this many knots, which turns likes x items into a sum.
    KNOTS = 64
    # A dislike stands for this part of the catalogue among the other items.
    DISLIKE_SHARE = 0.02

    def value(self, scores: Floats, history: History) -> float:
        gaps = scores[None, :].astype(float) - scores[history.liked, None]
        return float((np.logaddexp(0, gaps) @ self._rivals(len(scores), history)).sum())

    def derivatives(self, scores: Floats, history: History) -> tuple[Floats, Floats]:
        liked, rivals = history.liked, self._rivals(len(scores), history)
        knots, spacing = np.linspace(scores.min(), scores.max() + 1e-3, self.KNOTS, retstep=True)
        position = (scores - knots[0]) / spacing
        below = np.minimum(position.astype(np.intp), self.KNOTS - 2)
        upper = rivals * (position - below)
        lower = rivals - upper
        mass = np.bincount(below, lower, self.KNOTS) + np.bincount(below + 1, upper, self.KNOTS)

        def by_item(pairs: Floats, rival_sign: int) -> Floats:
            at_knots = rival_sign * pairs.sum(axis=0)
            totals: Floats = (lower * at_knots[below] + upper * at_knots[below + 1]).astype(np.float32)
            totals[liked] = pairs @ mass
            return totals

        misordered = (1 + np.tanh((knots - scores[liked, None]) / 2)) / 2
        return by_item(misordered, -1), by_item(misordered * (1 - misordered), 1)

    def _rivals(self, items: int, history: History) -> Floats:
        weights = np.ones(items, np.float32)
        extra = -history.strengths * self.DISLIKE_SHARE * items
        weights[history.items] = np.where(history.strengths > 0, 0, 1 + extra)
        return weights / max(float(weights.sum()), 1.0)


LOSSES: dict[str, Loss] = {"wmf": WeightedSquares(), "bpr": PairwiseRanking()}


def register_loss(name: str, loss: Loss) -> None:
    """Make `loss` available to `pooled` under `name`, in this process."""
    LOSSES[name] = loss
