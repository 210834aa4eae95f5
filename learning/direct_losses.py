"""A loss in the form that the `direct` rule needs: a learn phase and a cross-loss gradient."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from peermf.learning import sgd
from peermf.learning.history import Floats, History, Indices

FIT_PASSES = 30


@dataclass(frozen=True)
class SampledLoss:
    pairwise: bool
    step: float
    cross_loss: float
    regulariser: float
    negatives: int
    confidence: float = 0.0

    def samples(self, history: History, items: int, seed: int) -> sgd.Samples:
        return sgd.draw(*history, items, self.pairwise, self.negatives, self.confidence, seed)

    def learn(self, p: Floats, q: Floats, history: History, step: float, seed: int) -> None:
        sgd.descend(p, q, self.samples(history, len(q), seed), step, step, self.regulariser)

    def gradients(
        self, p: Floats, q: Floats, history: History, shared: NDArray[np.bool_], step: float, seed: int
    ) -> tuple[Indices, Floats, Floats]:
        return sgd.gradients(p, q, self.samples(history, len(q), seed), self.regulariser, shared, step)

    def fit(self, q: Floats, history: History) -> Floats:
        """A p for factors that stay as they are."""
        p = np.zeros(q.shape[1], np.float32)
        for done in range(FIT_PASSES):
            step = self.step * (1 - done / FIT_PASSES) ** 2
            sgd.descend(p, q, self.samples(history, len(q), done), step, 0.0, self.regulariser)
        return p


SAMPLED = {
    "wmf": SampledLoss(pairwise=False, step=0.1, cross_loss=5.0, regulariser=0.02, negatives=5),
    "bpr": SampledLoss(pairwise=True, step=0.4, cross_loss=2.0, regulariser=0.02, negatives=2),
}
