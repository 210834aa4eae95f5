"""One simulated run, measured as it goes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from peermf.agent.core import Core
from peermf.lab import diagnostics
from peermf.lab.datasets import Split
from peermf.lab.graphs import Graph
from peermf.lab.metrics import LIST_LENGTH, Ranking, accuracy
from peermf.lab.results import Point, Result
from peermf.lab.simulator import Faults, Simulation
from peermf.learning.history import Floats
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

FACTORS_VERSION = 1
POOLED_ROUNDS = 150
# With epsilon, each of the three cycles also waits for its count of contributors.
PRIVATE_ROUNDS = 180
CURVE_POINTS = 20


def default_rounds(settings: ModelSettings) -> int:
    if settings.rule == "direct":
        return settings.direct.settle_rounds * settings.direct.partners
    return POOLED_ROUNDS if settings.epsilon is None else PRIVATE_ROUNDS


@dataclass(eq=False)
class SimulatedResult(Result):
    cores: Sequence[Core] = ()

    def user_factors(self) -> Floats:
        return np.stack([core.vector for core in self.cores])

    def item_factors(self) -> Floats:
        """The mean of the agents' copies of Q."""
        total = np.zeros(self.cores[0].factors.shape)
        for core in self.cores:
            total += core.factors
        return (total / len(self.cores)).astype(np.float32)

    def write_factors(self, path: str | Path) -> None:
        # Through a file object, or numpy would add ".npz" to the name.
        with Path(path).open("wb") as file:
            np.savez(
                file,
                format_version=FACTORS_VERSION,
                users=self.split.train.users,
                items=self.split.train.items,
                user_factors=self.user_factors(),
                item_factors=self.item_factors(),
            )


@dataclass(frozen=True)
class Experiment:
    split: Split
    settings: ModelSettings
    seed: int = 0
    faults: Faults = field(default_factory=Faults)
    graph: Graph | None = None
    count: int = LIST_LENGTH

    def run(
        self,
        rounds: int,
        *,
        every: int | None = None,
        until: Callable[[Point], bool] = lambda point: False,
        on_round: Callable[[float, int], None] = lambda done, total: None,
    ) -> SimulatedResult:
        """With `every`, measure a curve at that interval, and stop early at a point that meets `until`."""
        for name, value in {"rounds": rounds, "every": every, "top": self.count}.items():
            if value is not None and value < 1:
                raise UserError(f"{name} must be at least 1, not {value}")
        started = time.perf_counter()
        simulation = Simulation(
            self.split.histories,
            self.split.items,
            self.settings,
            self.seed,
            faults=self.faults,
            graph=self.graph,
        )
        curve = []
        for done in range(1, rounds + 1):
            simulation.run_until(done)
            on_round(done, rounds)
            if every is not None and (done % every == 0 or done == rounds):
                curve.append(self._measure(simulation, done))
                if until(curve[-1]):
                    break
        details = {"seed": self.seed, "messages": simulation.messages}
        if self.graph is not None:
            details["agents_without_edges"] = sum(not group for group in self.graph)
        return SimulatedResult(
            self.settings,
            self.split,
            self._rankings(simulation.cores),
            simulation.rounds,
            simulation.bytes_per_agent,
            time.perf_counter() - started,
            curve,
            self.count,
            details=details,
            cores=simulation.cores,
        )

    def _rankings(self, cores: Sequence[Core]) -> list[Ranking]:
        return [Ranking(*core.recommend(max(self.count, LIST_LENGTH))) for core in cores]

    def _measure(self, simulation: Simulation, done: int) -> Point:
        cores = simulation.cores
        point = Point(
            done,
            loss=self._training_loss(cores),
            q_norm=diagnostics.q_norm([core.factors for core in cores], self.split.histories),
            messages=simulation.messages,
            bytes_per_agent=simulation.bytes_per_agent,
        )
        if not len(self.split.test):
            return point
        return point._replace(**accuracy(self._rankings(cores), self.split.held_out, self.count)._asdict())

    def _training_loss(self, cores: Sequence[Core]) -> float | None:
        """Each agent's p on another's Q: a neighbour's for WMF, anyone's for BPR."""
        random = np.random.default_rng(self.seed)
        others = (np.arange(len(cores)) + random.integers(1, len(cores), len(cores))) % len(cores)
        if self.graph is not None and self.settings.loss == "wmf":
            others[:] = [
                group[random.integers(len(group))] if group else agent
                for agent, group in enumerate(self.graph)
            ]
        state = [core.vector for core in cores], [cores[other].factors for other in others]
        if self.settings.loss == "wmf":
            return diagnostics.wmf_loss(*state, self.split.histories, self.settings.direct.confidence)
        return diagnostics.bpr_loss(*state, self.split.histories, random)
