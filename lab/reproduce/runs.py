"""Paper 1's data sets and runs, each as a cell of a study."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from peermf.agent.direct import configured_loss
from peermf.data.interactions import Interactions
from peermf.lab import baselines, dmf
from peermf.lab.datasets import Split, split_data
from peermf.lab.experiment import Experiment
from peermf.lab.graphs import Graph, random_graph
from peermf.lab.metrics import accuracy
from peermf.lab.reproduce.study import Study
from peermf.lab.results import Point
from peermf.protocol.direct import DirectSettings
from peermf.protocol.settings import ModelSettings

Curve = list[Point]

TITLES = {"lastfm": "Last.fm", "ml-100k": "ML-100K", "ml-1m": "ML-1M"}
SEED = 0
RANK = 20
LASTFM_USERS, LASTFM_ARTISTS = 975, 4000
QUICK_USERS = 100


def lastfm_sample(data: Interactions, seed: int) -> Interactions:
    """Artists are drawn in proportion to their listeners, which gives about the paper's density."""
    random = np.random.default_rng(seed)
    users = random.permutation(len(data.users))[:LASTFM_USERS]
    data = data.select(np.isin(data.user_index, users)).compact()
    listeners = np.bincount(data.item_index)
    size = min(LASTFM_ARTISTS, len(listeners))
    artists = random.choice(len(listeners), size, replace=False, p=listeners / len(data))
    return data.select(np.isin(data.item_index, artists)).compact()


class Runs:
    """Each method gives None if its cell was not run."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.rounds = 80 if study.quick else 400
        self.pooled_rounds = 80 if study.quick else 200
        self._splits: dict[str, Split] = {}

    def sizes(self, data: str) -> list[int] | None:
        """Users, items and interactions."""

        def compute() -> list[int]:
            split = self._split(data)
            return [len(split.histories), split.items, len(split.train) + len(split.test)]

        return self.study.cell(f"table1/{data}/size", compute, {}, data)

    def popularity(self, data: str) -> float | None:
        def compute() -> float:
            split = self._split(data)
            return accuracy(baselines.popularity(split), split.held_out).precision

        return self.study.cell(f"table1/{data}/popularity", compute, {}, data)

    def central(self, data: str, loss: str) -> float | None:
        def compute() -> float:
            split = self._split(data)
            return accuracy(baselines.central(split, loss, RANK, SEED), split.held_out).precision

        return self.study.cell(f"table1/{data}/{loss}/central", compute, {}, data)

    def table1(self, data: str, loss: str, rule: str) -> Curve | None:
        return self.swarm(f"table1/{data}/{loss}/{rule}", data, loss, rule, density=0.2)

    def swarm(
        self,
        name: str,
        data: str,
        loss: str,
        rule: str,
        *,
        density: float,
        direct: Mapping[str, Any] | None = None,
        until: float | None = None,
    ) -> Curve | None:
        """With `until`, the step is constant and the run ends at that precision, or at twice its length."""
        rounds = self.rounds if rule == "direct" else self.pooled_rounds
        every = self.rounds // 20
        if until is not None:
            rounds, every = 2 * rounds, 2
        options = DirectSettings(settle_rounds=4 * rounds if until else rounds, **(direct or {}))
        settings = ModelSettings.model_validate({"loss": loss, "rule": rule, "rank": RANK, "direct": options})

        def compute() -> Curve:
            experiment = Experiment(self._split(data), settings, SEED, graph=self._graph(data, density))
            result = experiment.run(
                rounds,
                every=every,
                until=lambda point: until is not None and (point.precision or 0) >= until,
                on_round=self.study.on_round,
            )
            return list(result.curve)

        model = settings.model_dump()
        if rule == "direct":
            model = model["direct"] | asdict(configured_loss(settings))
        return self._curve(name, compute, {"density": density, "until": until, "model": model}, data)

    def dmf(self, name: str, data: str, density: float) -> Curve | None:
        def compute() -> Curve:
            split = self._split(data)
            model = dmf.Dmf(split, self._graph(data, density), RANK, SEED)
            curve = []
            for epochs in range(self.rounds // 20, self.rounds + 1, self.rounds // 20):
                model.run_until(epochs)
                self.study.on_round(epochs, self.rounds)
                point = Point(epochs, *accuracy(model.rankings(), split.held_out), messages=model.messages)
                curve.append(point._replace(bytes_per_agent=model.messages * 4 * RANK / len(split.histories)))
            return curve

        return self._curve(name, compute, {"density": density, "model": asdict(dmf.LOSS)}, data)

    def _curve(
        self, name: str, compute: Callable[[], Curve], inputs: Mapping[str, Any], data: str
    ) -> Curve | None:
        rows = self.study.cell(name, compute, inputs, data)
        return None if rows is None else [Point(*row) for row in rows]

    def _graph(self, data: str, density: float) -> Graph:
        agents = len(self._split(data).histories)
        # A small swarm keeps about the full one's number of neighbours, or it would fall apart.
        return random_graph(agents, min(1, density * 10) if self.study.quick else density, SEED)

    def _split(self, name: str) -> Split:
        if name not in self._splits:
            data = self.study.data(name)
            assert data is not None, "a cell runs only if its data is there"
            if name == "lastfm":
                data = lastfm_sample(data, SEED)
            self._splits[name] = split_data(data, agents=QUICK_USERS if self.study.quick else None, seed=SEED)
        return self._splits[name]


def precision_at(curve: Curve | None, round: int | None = None) -> float | None:
    """At the curve's end unless a round is given."""
    points = [point for point in curve or [] if round in (None, point.round)]
    return points[-1].precision if points else None


def present(curves: Mapping[str, Curve | None]) -> dict[str, Curve]:
    return {label: curve for label, curve in curves.items() if curve is not None}
