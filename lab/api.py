"""The Python API: simulate a swarm on your own data, or with your own loss."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from peermf.data.datasets import read_edges, read_interactions
from peermf.data.errors import DataError
from peermf.data.interactions import Interactions
from peermf.data.splits import positions_in
from peermf.lab.baselines import central
from peermf.lab.datasets import Split, SplitKind, split_data
from peermf.lab.experiment import CURVE_POINTS, Experiment, SimulatedResult, default_rounds
from peermf.lab.graphs import Graph, graph_from_edges, random_graph
from peermf.lab.run_report import write_report
from peermf.lab.simulator import Faults
from peermf.learning.history import Floats, History
from peermf.learning.losses import LOSSES, Loss, register_loss
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

__all__ = ["DataError", "Floats", "History", "Loss", "Run", "UserError", "register_loss", "simulate"]

BASELINES = ("central", "dmf")


@dataclass(eq=False)
class Run(SimulatedResult):
    """A finished simulation, addressed by the caller's own ids."""

    users: Sequence[Any] = field(default_factory=list)
    items: Sequence[Any] = field(default_factory=list)

    def recommend(self, user: object, count: int = 10) -> list[tuple[Any, float]]:
        """Items and scores, best first, from that user's own agent. 42 and "42" are the same user."""
        if str(user) not in self._positions:
            raise UserError(f"unknown user {user!r}")
        if count < 0:
            raise UserError(f"count must be at least 0, not {count}")
        items, scores = self.cores[self._positions[str(user)]].recommend(count)
        return [(self.items[item], score) for item, score in zip(items, scores.tolist(), strict=True)]

    def write_report(self, path: str | Path) -> None:
        write_report(self, Path(path))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {user: position for position, user in enumerate(self.split.train.users)}


def simulate(
    data: Any,
    *,
    columns: Mapping[str, str] | None = None,
    loss: str = "wmf",
    rule: Literal["pooled", "direct"] = "pooled",
    rank: int = 20,
    rounds: int | None = None,
    seed: int = 0,
    epsilon: float | None = None,
    direct: Mapping[str, Any] | None = None,
    agents: int | None = None,
    min_ratings: int = 1,
    holdout: float = 0.2,
    split: SplitKind = "random",
    test: Any = None,
    validate: bool = False,
    top: int = 10,
    crash: float = 0.0,
    drop: float = 0.0,
    density: float | None = None,
    edges: str | Path | Iterable[tuple[object, object]] | None = None,
    baselines: Sequence[str] = (),
    every: int | Literal["auto"] | None = "auto",
    on_round: Callable[[float, int], None] = lambda done, total: None,
) -> Run:
    """Run one agent per user of `data`: a path, a pandas or polars DataFrame, or a sparse matrix.

    The arguments are the options of `peermf simulate`; `direct` holds that rule's. `columns` names a
    frame's `user`, `item`, `rating`, `count` or `time` column. `every=None` measures no curve.
    """
    model = {"loss": loss, "rule": rule, "rank": rank, "epsilon": epsilon, "direct": dict(direct or {})}
    settings = ModelSettings.model_validate(model | {"initial_seed": seed})
    _check(settings, baselines)
    faults = Faults(crash=crash, drop=drop)
    halves = split_data(
        _read(data, columns),
        agents=agents,
        min_ratings=min_ratings,
        holdout=holdout,
        seed=seed,
        split=split,
        test=None if test is None else _read(test, columns),
    )
    if validate:
        halves = halves.validation(seed)
    if baselines and not len(halves.test):
        raise UserError("a baseline needs a test set to be scored on")
    rounds = default_rounds(settings) if rounds is None else rounds
    interval = max(1, rounds // CURVE_POINTS) if every == "auto" else every
    experiment = Experiment(halves, settings, seed, faults, _graph(halves, density, edges, seed), top)
    # The arrays are small: BLAS threads would only slow them.
    with threadpool_limits(1):
        result = experiment.run(rounds, every=interval, on_round=on_round)
        users, items = (_own_ids(data, ids) for ids in (halves.train.users, halves.train.items))
        run = Run(**vars(result), users=users, items=items)
        _compare(run, experiment, baselines, rounds)
    return run


def _check(settings: ModelSettings, baselines: Sequence[str]) -> None:
    if settings.loss not in LOSSES:
        raise UserError(f"unknown loss {settings.loss!r}; there are {', '.join(LOSSES)}")
    if settings.rule != "direct" and settings.direct.model_fields_set:
        raise UserError(f"only the direct rule has {', '.join(sorted(settings.direct.model_fields_set))}")
    for name in baselines:
        if name not in (*BASELINES, "popularity"):
            raise UserError(f"unknown baseline {name!r}; there are {', '.join(BASELINES)}")


def _read(data: Any, columns: Mapping[str, str] | None) -> Interactions:
    if hasattr(data, "collect_schema") or hasattr(data, "columns"):
        return Interactions.from_frame(data, **(columns or {}))
    if columns:
        raise UserError("columns can be named only for a DataFrame")
    if isinstance(data, str | PathLike):
        return read_interactions(Path(data))
    return data if isinstance(data, Interactions) else Interactions.from_sparse(data)


def _own_ids(data: Any, ids: list[str]) -> list[Any]:
    """Readers turn ids into text. This gives back the values that the caller's frame or matrix had."""
    if hasattr(data, "tocsr"):
        return [int(text) for text in ids]
    names = data.columns if hasattr(data, "shape") else []
    originals = [{str(value): value for value in data[name].to_list()} for name in names]
    # The user and item columns may share numbers, so the closest fit wins.
    best = min(originals, key=lambda known: (sum(text not in known for text in ids), len(known)), default={})
    return [best.get(text, text) for text in ids]


def _graph(split: Split, density: float | None, edges: Any, seed: int) -> Graph | None:
    users = split.train.users
    if edges is None:
        return None if density is None else random_graph(len(users), density, seed)
    if density is not None:
        raise UserError("give a density or edges, not both")
    if isinstance(edges, str | PathLike):
        return graph_from_edges(len(users), read_edges(Path(edges), users))
    pairs = positions_in(users, [str(end) for one, other in edges for end in (one, other)]).reshape(-1, 2)
    return graph_from_edges(len(users), pairs[(pairs >= 0).all(axis=1)])


def _compare(run: Run, experiment: Experiment, baselines: Sequence[str], rounds: int) -> None:
    rank, seed = run.settings.rank, experiment.seed
    if "central" in baselines:
        loss = "bpr" if run.settings.loss == "bpr" else "wmf"
        run.compare(f"central {loss}", central(run.split, loss, rank, seed, run.count))
    if "dmf" in baselines:
        # Imported here so that a pooled run needs no compiler.
        from peermf.lab.dmf import Dmf

        model = Dmf(run.split, experiment.graph, rank, seed)
        model.run_until(rounds)
        run.compare("dmf", model.rankings(run.count))
