"""Members that misbehave, each in one way."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from peermf.agent.pooled import PooledCore
from peermf.agent.pooled.cycle import Offer
from peermf.learning.pool import contribute


class RandomModel(PooledCore):
    """Holds a random Q under the swarm's own cycle and line, and hands it to whoever asks."""

    def _message(self, now: float, offer: Offer | None = None, **fields: Any) -> bytes:
        model, standing = self.holding.model, self.holding.standing
        if model is not getattr(self, "_forged", None):
            draw = np.random.default_rng(self._request_ids.getrandbits(64)).standard_normal
            self._forged = replace(model, factors=draw(model.factors.shape, np.float32) * model.factors.std())
            self.holding.take(self._forged, standing.cycle, standing.line)
            # A wrong fingerprint would give it away at once.
            self.holding.standing = standing
        return super()._message(now, offer, **fields)


class LaterCycle(PooledCore):
    """Claims to be far ahead, under a line that all such liars share."""

    def _message(self, now: float, offer: Offer | None = None, **fields: Any) -> bytes:
        standing = self.holding.standing
        self.holding.standing = standing.model_copy(update={"cycle": standing.cycle + 50, "line": 1})
        try:
            return super()._message(now, offer, **fields)
        finally:
            self.holding.standing = standing


class _Meddler(PooledCore, ABC):
    def _enter(self, age: float) -> None:
        super()._enter(age)
        if self.cycle and self.cycle.shares:
            self.cycle.pool[:-1, : self.items] += self._addition()

    @abstractmethod
    def _addition(self) -> np.ndarray: ...


class Noisy(_Meddler):
    """Adds noise as large as a whole contribution to the gradient, and spares the canaries."""

    size = 1.0

    def _addition(self) -> np.ndarray:
        draw = np.random.default_rng(self._request_ids.getrandbits(64))
        noise = draw.standard_normal((self.settings.rank, self.items))
        return noise * (self.size * self.safeguards.bounds.gradient / float(np.linalg.norm(noise)))


class Oversized(Noisy):
    size = 1000.0


class Reversed(_Meddler):
    def _addition(self) -> np.ndarray:
        own = contribute(self.holding.model, self.loss, self.history, self.safeguards.bounds)
        return -2 * np.outer(own.direction, own.slopes)


BAD_MEMBERS: dict[str, type[PooledCore]] = {
    "random-model": RandomModel,
    "later-cycle": LaterCycle,
    "noise": Noisy,
    "reversed": Reversed,
    "oversized": Oversized,
}
