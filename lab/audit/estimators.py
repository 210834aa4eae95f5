"""From an estimate of someone's contribution to guesses at their history, their vector and their name.

Beside the messages, an observer is granted each item's number of raters and the average user's vector.
"""

from collections.abc import Sequence

import numpy as np

from peermf.lab.audit.evidence import Evidence
from peermf.lab.audit.measures import AVERAGE_USER, POPULARITY, WITH_PRIOR, Guess, popularity, unit
from peermf.lab.audit.plan import Plan
from peermf.lab.audit.prior import Prior
from peermf.learning.history import Floats, History
from peermf.learning.losses import LOSSES
from peermf.learning.model import Model, fit_vector, whitener
from peermf.learning.pool import contribute, pool_shape

# The log-odds of a rating that one standard deviation of the model's score is worth.
TASTE_ODDS = 1.2


def top_direction(matrix: Floats, like: Floats) -> Floats:
    """The top left singular vector, on the same side as `like`."""
    direction: Floats = np.linalg.eigh(matrix @ matrix.T)[1][:, -1]
    return direction if direction @ like >= 0 else -direction


class Estimators:
    def __init__(self, plan: Plan, model: Model) -> None:
        loss, bounds = LOSSES[plan.settings.loss], plan.safeguards.bounds
        self.counts = popularity(plan.histories, plan.items)
        self.vectors = np.array([fit_vector(model, loss, history) for history in plan.histories])
        """The truth, of which the estimators use only the mean."""
        self._average = unit(self.vectors).mean(axis=0)
        self._factors = model.factors
        self._live_rank = model.live_rank
        self._unwhiten = np.linalg.inv(whitener(model, loss)).astype(np.float32)
        self._prior = Prior(model, loss, bounds, self.counts, len(plan.histories), plan.random("prior"))
        self._lineup = Lineup(plan.histories, model, plan)

    def guess(self, evidence: Evidence) -> Guess:
        rank, items = self._factors.shape
        prior = self._prior
        guess = Guess(
            {POPULARITY: self.counts.astype(np.float32), AVERAGE_USER: self._average @ self._factors},
            {AVERAGE_USER: self._average},
            {},
        )
        for way, estimate in evidence.items():
            pool = estimate.total.reshape(pool_shape(items, rank)) / np.float32(estimate.precision)
            gradient, curvature = pool[:rank, :items], pool[rank, :items]
            gradient[self._live_rank :] = 0  # only noise
            variance = 1 / estimate.precision
            shift, turn = prior.shifts(pool, variance)
            singular = top_direction(gradient, prior.direction)
            odds = prior.rated_slope * (prior.direction + turn) @ gradient + prior.rated_curvature * curvature
            taste = TASTE_ODDS * (shift @ self._factors) / prior.score_spread
            scores = {
                "top singular vector": singular @ gradient,
                "average direction": prior.direction @ gradient,
                "curvature": curvature,
                "shared model": taste,
                "all fields": odds / variance + taste,
                f"{WITH_PRIOR}all fields": (self._average + shift) @ self._factors
                + odds / variance * prior.score_spread / TASTE_ODDS,
            }
            vectors = {"top singular vector": self._unwhiten @ singular, "all fields": self._average + shift}
            guess.scores.update({f"{name}, {way}": value for name, value in scores.items()})
            guess.vectors.update({f"{name}, {way}": value for name, value in vectors.items()})
            guess.owners[way] = self._lineup.likeliest(pool)
        return guess


class Lineup:
    """Every member's contribution, for someone who knows all histories but not whose share this is."""

    def __init__(self, histories: Sequence[History], model: Model, plan: Plan) -> None:
        loss, bounds = LOSSES[plan.settings.loss], plan.safeguards.bounds
        parts = [contribute(model, loss, history, bounds) for history in histories]
        self._slopes = np.array([part.slopes for part in parts])
        self._directions = np.array([part.direction for part in parts])
        self._curvatures = np.array([part.curvature for part in parts])
        self._moments = np.array([part.moment.ravel() for part in parts])
        mean = np.zeros(pool_shape(plan.items, plan.settings.rank), np.float32)
        for part in parts:
            part.add_to(mean, 1 / len(parts))
        energy = np.square(self._slopes).sum(axis=1) * np.square(self._directions).sum(axis=1)
        energy += np.square(self._curvatures).sum(axis=1) + np.square(self._moments).sum(axis=1)
        self._offsets = self._products(mean) - energy / 2

    def _products(self, pool: Floats) -> Floats:
        rank, items = len(pool) - 1, self._slopes.shape[1]
        products: Floats = ((self._slopes @ pool[:rank, :items].T) * self._directions).sum(axis=1)
        products += self._curvatures @ pool[rank, :items]
        return products + self._moments @ pool[:rank, items : items + rank].ravel()

    def likeliest(self, pool: Floats) -> int:
        return int(np.argmax(self._products(pool) + self._offsets))
