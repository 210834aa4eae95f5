"""Rounds, bytes and CPU until a simulated swarm is about as good as a central model."""

from collections.abc import Iterator
from pathlib import Path

from peermf.lab.baselines import central
from peermf.lab.bench.figure import Figure
from peermf.lab.bench.workbench import Workbench
from peermf.lab.bench.yardsticks import als_fit
from peermf.lab.datasets import Split, read_split
from peermf.lab.experiment import Experiment
from peermf.lab.metrics import accuracy
from peermf.lab.results import Point
from peermf.protocol.settings import ModelSettings

# The precision at 10 that the published rule needs 400 rounds for.
ML_100K_TARGET = 0.357
ML_1M_TARGET = 0.293
PART_OF_CENTRAL = 0.97
MOST_ROUNDS = 200
MEASURED_EVERY = 5


def training(bench: Workbench) -> Iterator[Figure]:
    file, rank = bench.usual_ratings, ModelSettings().rank
    split = read_split(file, seed=bench.seed)
    if bench.real("ml-100k"):
        target, where = ML_100K_TARGET, "on ML-100K"
        goals: list[tuple[float | None, float | None]] = [(80, 50), (4.3, 2), (75, 30)]
    else:
        best = accuracy(central(split, "wmf", rank, bench.seed), split.held_out).precision
        target, where, goals = (
            bench.size(PART_OF_CENTRAL, 0.3) * best,
            "on generated data",
            [(None, None)] * 3,
        )
    point = _first_point(split, target, bench.seed)
    name = f"to precision {target:.3f} {where}"
    yield Figure(f"rounds {name}", point and point.round, "rounds", "", *goals[0])
    yield Figure(f"bytes per agent {name}", point and (point.bytes_per_agent or 0) / 1e6, "MB", "", *goals[1])
    ratio, note = _over_als(bench, file, split, point) if point else (None, "")
    yield Figure("CPU for `simulate` to get there, over an ALS fit", ratio, "x", note, *goals[2])


def ml_1m(bench: Workbench) -> Iterator[Figure]:
    if file := bench.real("ml-1m"):
        point = _first_point(read_split(file, seed=bench.seed), ML_1M_TARGET, bench.seed)
        yield Figure(
            f"rounds to precision {ML_1M_TARGET} on ML-1M", point and point.round, "rounds", "", 50, 30
        )


def _first_point(split: Split, target: float, seed: int) -> Point | None:
    def reached(point: Point) -> bool:
        return (point.precision or 0) >= target

    experiment = Experiment(split, ModelSettings(initial_seed=seed), seed)
    last = experiment.run(MOST_ROUNDS, every=MEASURED_EVERY, until=reached).curve[-1]
    return last if reached(last) else None


def _over_als(bench: Workbench, file: Path, split: Split, point: Point) -> tuple[float, str]:
    rank = ModelSettings().rank
    before = als_fit(split, rank)
    cpu = bench.command("simulate", file, "--rounds", int(point.round), "--seed", bench.seed).cpu
    als = (before + als_fit(split, rank)) / 2
    return cpu / als, f"{cpu:.1f} s against {als:.3f} s"
