"""From a data set to what each agent holds, and what is kept from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from peermf.data.datasets import read_interactions
from peermf.data.interactions import Interactions
from peermf.data.splits import align, random_split, temporal_split
from peermf.learning.history import History, Indices

SplitKind = Literal["random", "temporal"]


@dataclass(frozen=True, eq=False)
class Split:
    """Both halves list the same users and items. `test` is empty when nothing is held out."""

    train: Interactions
    test: Interactions

    @cached_property
    def histories(self) -> list[History]:
        return [History(*pair) for pair in self.train.by_user()]

    @cached_property
    def held_out(self) -> list[Indices]:
        return [items for items, _ in self.test.by_user()]

    @property
    def items(self) -> int:
        return len(self.train.items)

    def validation(self, seed: int = 0) -> "Split":
        """A tenth of the training set held out, for tuning."""
        return Split(*random_split(self.train, 0.1, seed))


def split_data(
    data: Interactions,
    *,
    agents: int | None = None,
    min_ratings: int = 1,
    holdout: float = 0.2,
    seed: int = 0,
    split: SplitKind = "random",
    test: Interactions | None = None,
) -> Split:
    """The first `agents` of the users with `min_ratings` or more. A `test` set replaces the holdout."""
    if min_ratings > 1:
        data = data.with_min_ratings(min_ratings)
    data = data.first_users(agents)
    if test is not None:
        return Split(*align(data, test))
    if split == "temporal":
        return Split(*temporal_split(data, holdout))
    return Split(*random_split(data, holdout, seed))


def read_split(
    file: Path, *, agents: int | None = None, min_ratings: int = 1, holdout: float = 0.2, seed: int = 0
) -> Split:
    data = read_interactions(file)
    return split_data(data, agents=agents, min_ratings=min_ratings, holdout=holdout, seed=seed)
