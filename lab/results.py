"""What a run gave, whether its agents were simulated or ran in other processes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from peermf.data.csv_output import write_csv
from peermf.lab import baselines
from peermf.lab.datasets import Split
from peermf.lab.metrics import LIST_LENGTH, Accuracy, Ranking, accuracy
from peermf.protocol.settings import ModelSettings


class Point(NamedTuple):
    """The measures after some rounds. None where there is no test set, or the driver cannot see it."""

    round: float
    precision: float | None = None
    recall: float | None = None
    ndcg: float | None = None
    loss: float | None = None
    q_norm: float | None = None
    messages: int | None = None
    bytes_per_agent: float | None = None


@dataclass(eq=False)
class Result:
    settings: ModelSettings
    split: Split
    rankings: Sequence[Ranking]
    """Each agent's own list, in the order of `split.train.users`."""
    rounds: float
    bytes_per_agent: float
    seconds: float
    curve: Sequence[Point] = ()
    count: int = LIST_LENGTH
    """The N of the measures at N."""
    baselines: dict[str, Accuracy] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    """More fields for the summary."""

    def __post_init__(self) -> None:
        if len(self.split.test) and "popularity" not in self.baselines:
            self.compare("popularity", baselines.popularity(self.split, self.count))

    def compare(self, name: str, rankings: Sequence[Ranking]) -> None:
        self.baselines[name] = accuracy(rankings, self.split.held_out, self.count)

    @cached_property
    def accuracy(self) -> Accuracy | None:
        return accuracy(self.rankings, self.split.held_out, self.count) if len(self.split.test) else None

    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields: dict[str, Any] = {
            "agents": len(self.rankings),
            "items": self.split.items,
            **self.settings.model_dump(include={"loss", "rule", "rank", "epsilon"}, exclude_none=True),
            "rounds": round(self.rounds, 2),
            "bytes_per_agent": round(self.bytes_per_agent),
            "seconds": round(self.seconds, 2),
            **self.details,
        }
        if self.accuracy is not None:
            fields |= _named(self.accuracy, self.count)
            # This one is promised whatever N is.
            fields["precision_at_10"] = accuracy(self.rankings, self.split.held_out).precision
            fields["baselines"] = {name: _named(value, self.count) for name, value in self.baselines.items()}
        if self.curve:
            fields["curve"] = [point._asdict() for point in self.curve]
        return fields

    def recommendation_rows(self) -> Iterator[tuple[str, str, int, float]]:
        for user, (items, scores) in zip(self.split.train.users, self.rankings, strict=True):
            for place, item in enumerate(items[: self.count].tolist()):
                yield user, self.split.train.items[item], place + 1, round(float(scores[place]), 6)

    def write_recommendations(self, path: str | Path) -> None:
        write_csv(Path(path), ("user", "item", "rank", "score"), self.recommendation_rows())

    def write_curve(self, path: str | Path) -> None:
        write_csv(Path(path), Point._fields, self.curve)


def _named(measured: Accuracy, count: int) -> dict[str, float]:
    return {f"{name}_at_{count}": value for name, value in measured._asdict().items()}
