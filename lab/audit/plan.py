"""What to audit: the users, the swarm's settings, and which remedies are off."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from peermf.agent.pooled.safeguards import Safeguards
from peermf.learning.history import History
from peermf.learning.pool import Bounds
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

HAND_OVER = "no-hand-over"
# For each remedy, what turns it off. Agents have no code for a hand-over, so `meddling` supplies it.
REMEDIES: dict[str, dict[str, Any]] = {
    "masks": {"masks": False},
    "growing-masks": {"growing_masks": False},
    "lasting-noise": {"lasting_noise": False},
    "spacing": {"spacing": 0},
    "own-picks": {"own_picks": 0},
    "bounds": {"bounds": Bounds(math.inf, math.inf, math.inf)},
    HAND_OVER: {},
}
SMALL_SWARM = 24


@dataclass(frozen=True)
class Plan:
    histories: Sequence[History]
    items: int
    settings: ModelSettings
    seed: int = 0
    rounds: int = 200
    """Of a training run."""
    cycles: int = 200
    """Of a long watch."""
    without: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if unknown := self.without - REMEDIES.keys():
            raise UserError(f"there is no remedy {min(unknown)!r}; choose from {', '.join(REMEDIES)}")
        if self.without and self.settings.rule != "pooled":
            raise UserError("only the pooled rule has remedies to turn off")
        if len(self.histories) < 2:
            raise UserError("an audit needs at least two users")

    @property
    def safeguards(self) -> Safeguards:
        return replace(Safeguards(), **{k: v for name in self.without for k, v in REMEDIES[name].items()})

    def random(self, purpose: str) -> np.random.Generator:
        """Each scenario has its own stream, so its figures do not depend on which others are run."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    def sample(self, members: int, purpose: str) -> "Plan":
        """The same plan for a smaller swarm of randomly chosen users."""
        chosen = self.random(purpose).permutation(len(self.histories))[:members]
        return replace(self, histories=[self.histories[user] for user in chosen])
