"""DMF (Chen et al.), as section 5.1 of Duriakova et al. describes it.

After every update of q(i), an agent sends that gradient to a neighbour, who applies it to its own q(i).
Factors are never averaged. It is a baseline only, so it runs as one compiled loop and not as agents.
"""

from collections.abc import Iterator

import numpy as np

from peermf.lab.baselines import initial_model, rank_items
from peermf.lab.datasets import Split
from peermf.lab.graphs import Graph
from peermf.lab.metrics import LIST_LENGTH, Ranking
from peermf.learning import sgd
from peermf.learning.direct_losses import SampledLoss
from peermf.learning.history import Floats, Indices

LOSS = SampledLoss(pairwise=False, step=0.05, cross_loss=1.0, regulariser=0.01, negatives=4)


class Dmf:
    def __init__(self, split: Split, graph: Graph | None, rank: int, seed: int, loss: SampledLoss = LOSS):
        self._split, self._loss = split, loss
        self._random = np.random.default_rng(seed)
        self._vectors, first = initial_model(split, rank, seed)
        self._factors = np.tile(first, (len(self._vectors), 1, 1))
        self._graph = None if graph is None else [np.array(group, np.intp) for group in graph]
        self.epochs = 0
        self.messages = 0

    def run_until(self, epochs: int) -> None:
        """In an epoch each agent makes one pass over its history."""
        loss = self._loss
        while self.epochs < epochs:
            for agent in self._random.permutation(len(self._vectors)).tolist():
                seed = int(self._random.integers(2**63))
                samples = loss.samples(self._split.histories[agent], self._split.items, seed)
                receivers = self._receivers(agent, len(samples[0]))
                steps = loss.step, loss.step * loss.cross_loss, loss.regulariser
                _learn_and_send(self._vectors[agent], self._factors, agent, samples, receivers, *steps)
                self.messages += len(receivers)
            self.epochs += 1

    def rankings(self, count: int = LIST_LENGTH) -> list[Ranking]:
        scores: Iterator[Floats] = (q @ p for p, q in zip(self._vectors, self._factors, strict=True))
        return rank_items(scores, self._split.histories, count)

    def _receivers(self, agent: int, count: int) -> Indices:
        if self._graph is None:
            return (agent + self._random.integers(1, len(self._vectors), count)) % len(self._vectors)
        group = self._graph[agent]
        return group[self._random.integers(len(group), size=count)] if len(group) else group


@sgd.compiled
def _learn_and_send(
    p: Floats,
    factors: Floats,
    agent: int,
    samples: sgd.Samples,
    receivers: Indices,
    step: float,
    sent_step: float,
    decay: float,
) -> None:
    items, _, confidence, target = samples
    q = factors[agent]
    for sample, i in enumerate(items):
        s = sgd.slope(p, q, i, -1, confidence[sample], target[sample])
        for f in range(len(p)):
            by_q = s * p[f] + decay * q[i, f]
            p[f] = sgd.bounded(p[f] - step * (s * q[i, f] + decay * p[f]))
            q[i, f] = sgd.bounded(q[i, f] - step * by_q)
            if len(receivers):
                other = receivers[sample]
                factors[other, i, f] = sgd.bounded(factors[other, i, f] - sent_step * by_q)
