"""DMF (Chen et al.), as section 5.1 of Duriakova et al. describes it.

After every update of q(i), an agent sends that gradient to its neighbours, who apply it to their own q(i).
Factors are never averaged. It is a baseline only, so it runs as one loop and not as agents.
"""

from collections.abc import Iterator
from random import Random

import numpy as np

from peermf.lab.baselines import initial_model, rank_items
from peermf.lab.datasets import Split
from peermf.lab.graphs import Graph, random_graph
from peermf.lab.metrics import LIST_LENGTH, Ranking
from peermf.learning import sgd
from peermf.learning.direct import preload, step_rows
from peermf.learning.direct_losses import SampledLoss
from peermf.learning.history import Floats

LOSS = SampledLoss(pairwise=False, step=0.01, cross_loss=1.0, regulariser=0.05, negatives=8)
MOST_RECEIVERS = 20
"""In one pass. An agent with more neighbours draws this many."""


class Dmf:
    def __init__(self, split: Split, graph: Graph | None, rank: int, seed: int, loss: SampledLoss = LOSS):
        self._split, self._loss = split, loss
        self._random = np.random.default_rng(seed)
        self._vectors, first = initial_model(split, rank, seed)
        self._factors = np.tile(first, (len(self._vectors), 1, 1))
        self._graph = graph or random_graph(len(self._vectors), 1.0, seed)
        self._choices = Random(seed)
        self.epochs = 0
        self.messages = 0

    def run_until(self, epochs: int) -> None:
        """In an epoch each agent makes one pass over its history."""
        loss = self._loss
        while self.epochs < epochs:
            for agent in self._random.permutation(len(self._vectors)).tolist():
                seed = int(self._random.integers(2**63))
                samples = loss.samples(self._split.histories[agent], self._split.items, seed)
                sent = _learn(
                    self._vectors[agent], self._factors[agent], samples, loss.step, loss.regulariser
                )
                # No other agent runs during the pass, so its messages can be applied together.
                for other in self._receivers(agent):
                    preload(self._factors[other])
                    step_rows(self._factors[other], samples[0], sent, loss.step * loss.cross_loss)
                    self.messages += len(sent)
            self.epochs += 1

    def rankings(self, count: int = LIST_LENGTH) -> list[Ranking]:
        scores: Iterator[Floats] = (q @ p for p, q in zip(self._vectors, self._factors, strict=True))
        return rank_items(scores, self._split.histories, count)

    def _receivers(self, agent: int) -> list[int]:
        group = self._graph[agent]
        return group if len(group) <= MOST_RECEIVERS else self._choices.sample(group, MOST_RECEIVERS)


@sgd.compiled
def _learn(p: Floats, q: Floats, samples: sgd.Samples, step: float, decay: float) -> Floats:
    """SGD on p and q. Returns each update's gradient by its row of q."""
    items, _, confidence, target = samples
    by_q = np.empty((len(items), len(p)), np.float32)
    for sample, i in enumerate(items):
        s = sgd.slope(p, q, i, -1, confidence[sample], target[sample])
        for f in range(len(p)):
            by_q[sample, f] = s * p[f] + decay * q[i, f]
            p[f] = sgd.bounded(p[f] - step * (s * q[i, f] + decay * p[f]))
            q[i, f] = sgd.bounded(q[i, f] - step * by_q[sample, f])
    return by_q
