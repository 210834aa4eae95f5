"""The demo's data, and what it shows at the end."""

from typing import NamedTuple

from peermf.data.generated import taste_groups
from peermf.lab import baselines
from peermf.lab.datasets import split_data
from peermf.lab.metrics import accuracy
from peermf.lab.results import Result
from peermf.lab.swarm import LocalSwarm
from peermf.protocol.settings import ModelSettings

HOLDOUT = 0.3


class Suggestion(NamedTuple):
    title: str
    held_out: bool
    """The user likes it too, which no agent was told."""


class Portrait(NamedTuple):
    user: str
    history: list[str]
    suggestions: list[Suggestion]


class Demo:
    def __init__(self, agents: int, settings: ModelSettings, seed: int) -> None:
        data, self._catalogue = taste_groups(agents, seed)
        self.split = split_data(data, holdout=HOLDOUT, seed=seed)
        self.swarm = LocalSwarm(self.split, settings)
        self._central = baselines.central(self.split, settings.loss, settings.rank, seed)
        self.levels = {
            "popularity": accuracy(baselines.popularity(self.split), self.split.held_out).precision,
            "central model": accuracy(self._central, self.split.held_out).precision,
        }

    def conclude(self, result: Result) -> Portrait:
        """Adds the central model to the result, and portrays the first user."""
        result.compare(f"central {result.settings.loss}", self._central)
        held_out = set(self.split.held_out[0].tolist())
        return Portrait(
            self.split.train.users[0],
            [self._title(item) for item in self.split.histories[0].items.tolist()],
            [Suggestion(self._title(item), item in held_out) for item in result.rankings[0].items.tolist()],
        )

    def _title(self, item: int) -> str:
        position = self._catalogue.position(self.split.train.items[item])
        assert position is not None
        return self._catalogue[position].label
