"""What to expect of a contribution, learned from users that the observer invents with the shared model."""

import numpy as np

from peermf.learning.history import Floats, History, Indices
from peermf.learning.losses import Loss
from peermf.learning.model import Model, fit_vector
from peermf.learning.pool import Bounds, Contribution, contribute, pool_shape

INVENTED_USERS = 400
LENGTH_SPREAD = 0.9


def invent_user(
    model: Model, loss: Loss, counts: Indices, length: float, random: np.random.Generator
) -> History:
    """A few items drawn by popularity, then more and more of what the model suggests to go with them."""
    falling = np.sort(counts)[::-1] + 0.1
    chances = counts + 0.1
    length = np.clip(length * random.lognormal(-(LENGTH_SPREAD**2) / 2, LENGTH_SPREAD), 1, len(counts) / 2)
    for size in (length ** (1 / 4), length ** (2 / 3), length):
        items = np.argsort(random.exponential(size=len(counts)) / chances)[: max(1, round(size))]
        history = History(items, np.ones(len(items), np.float32))
        if size < length:
            chances[np.argsort(-fit_vector(model, loss, history) @ model.factors)] = falling**1.5
    return history


def as_pool(contribution: Contribution) -> Floats:
    pool = np.zeros(pool_shape(len(contribution.slopes), len(contribution.direction)), np.float32)
    contribution.add_to(pool, 1.0)
    return pool


class Prior:
    """A linear regression from all fields of a noisy contribution to the user's vector."""

    def __init__(
        self,
        model: Model,
        loss: Loss,
        bounds: Bounds,
        counts: Indices,
        members: int,
        random: np.random.Generator,
    ) -> None:
        users = [
            invent_user(model, loss, counts, counts.sum() / members, random) for _ in range(INVENTED_USERS)
        ]
        parts = [contribute(model, loss, user, bounds) for user in users]
        vectors = np.array([fit_vector(model, loss, user) for user in users])
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        directions = np.array([part.direction for part in parts])
        self.direction: Floats = directions.mean(axis=0)
        self.score_spread: Floats = (vectors @ model.factors).std(axis=0) + 1e-12
        self.rated_slope = float(
            np.mean([p.slopes[u.items].mean() for p, u in zip(parts, users, strict=True)])
        )
        self.rated_curvature = float(
            np.mean([p.curvature[u.items].mean() for p, u in zip(parts, users, strict=True)])
        )
        # Taste shows along the model's factors and along popularity. The rest is a user's own.
        mean_slopes = np.mean([part.slopes for part in parts], axis=0)
        spanned: Floats = np.vstack([model.factors, mean_slopes, counts]).astype(np.float32)
        self._basis = np.linalg.qr(spanned.T)[0]
        features = np.array([self._features(as_pool(part)) for part in parts])
        left, self._sizes, self._right = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
        wanted = np.hstack([vectors, directions])
        self._wanted = left.T @ (wanted - wanted.mean(axis=0))

    def _features(self, pool: Floats) -> Floats:
        items, rank = len(self._basis), len(pool) - 1
        return np.hstack([pool[:, :items] @ self._basis, pool[:, items : items + rank]]).ravel()

    def shifts(self, pool: Floats, noise_variance: float) -> tuple[Floats, Floats]:
        """How the user's unit vector and the direction in its gradient differ from the average ones."""
        # The floor stands for all that invented users have in common and real ones lack.
        gains = self._sizes / (self._sizes**2 + INVENTED_USERS * (noise_variance + 0.01))
        vector, direction = np.split(((self._right @ self._features(pool)) * gains) @ self._wanted, 2)
        return vector, direction
