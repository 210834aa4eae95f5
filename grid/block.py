"""One block's agent, without I/O. The in-process and the networked run drive the same object.

Work comes in *stages*: a survey, one stage for each sweep, and a last one that settles the result. Each
stage ends with a total over the grid, so neighbours are never more than one stage apart. A stage is
repeatable from the state before it, which is all that resuming after a crash needs.
"""

import os
from dataclasses import dataclass, field, replace

import numpy as np

from peermf.data.interactions import Interactions
from peermf.grid.completion import Completion
from peermf.grid.method import Fit, Method
from peermf.grid.published import Published
from peermf.grid.sums import Sums
from peermf.grid.survey import Survey, take_survey
from peermf.grid.talk import SIDES, Doubles, Place, Talk
from peermf.protocol.grid import GridSettings, Position, label

METHODS: dict[str, type[Method]] = {"sums": Sums, "published": Published}

CLIP_ABOVE_ERROR = 0.01
"""Predictions are kept within the range seen, unless the fit is so close that it may leave that range."""


@dataclass(frozen=True)
class State:
    """Everything that a block must keep to resume, other than its entries."""

    seed: int = field(default_factory=lambda: int.from_bytes(os.urandom(8)))
    """Draws the first factors. Whoever knows it can tell items apart in the first sums."""
    secret: bytes = field(default_factory=lambda: os.urandom(32))
    stage: int = 0
    survey: Survey | None = None
    fit: Fit | None = None
    result: list[Doubles] | None = None


class Block:
    def __init__(
        self, settings: GridSettings, position: Position, entries: Interactions, state: State
    ) -> None:
        self.settings = settings
        self.place = Place(settings, position)
        self.entries = entries.compact()
        self.state = state
        self._method: Method | None = None

    def next_stage(self) -> Talk[None]:
        """`state` changes only once the stage is complete."""
        state = self.state
        fit = state.fit
        if fit is None:
            survey = yield from take_survey(self.place, self.entries, state.secret)
            rng = np.random.default_rng([state.seed, *self.place.position])
            state = replace(state, survey=survey, fit=(yield from self._method_for(survey).start(rng)))
        elif self.converged or self.sweeps >= (self.settings.sweeps or self.method.most_sweeps):
            state = replace(state, result=(yield from self._settle(fit)))
        else:
            state = replace(state, fit=(yield from self.method.sweep(fit)))
        self.state = replace(state, stage=state.stage + 1)

    @property
    def method(self) -> Method:
        assert self.state.survey is not None, "the survey comes first"
        return self._method_for(self.state.survey)

    @property
    def finished(self) -> bool:
        return self.state.result is not None

    @property
    def converged(self) -> bool:
        return self.state.fit is not None and self.method.settled(self.state.fit.errors)

    @property
    def sweeps(self) -> int:
        return 0 if self.state.fit is None else len(self.state.fit.errors) - 1

    @property
    def costs(self) -> list[float]:
        """The whole grid's squared training error at the start and after each sweep."""
        if self.state.fit is None:
            return []
        return [error * self.method.survey.count * self.method.scale**2 for error in self.state.fit.errors]

    def completion(self) -> Completion:
        """For the users of this block's row and the items of its column."""
        assert self.state.result is not None and self.state.fit is not None, "the fit is not finished"
        survey, (user_side, item_side) = self.method.survey, self.state.result
        rough = self.state.fit.errors[-1] * self.method.scale**2 > CLIP_ABOVE_ERROR * survey.deviation**2
        bounds = (survey.lowest, survey.highest) if rough else (-np.inf, np.inf)
        return Completion(survey.ids[0], survey.ids[1], user_side, item_side, self.method.offset, bounds)

    def summary(self) -> dict[str, object]:
        completion = self.completion()
        return {
            "block": label(self.place.position),
            "entries": len(self.entries),
            "users_in_row": len(completion.users),
            "items_in_column": len(completion.items),
            "sweeps": self.sweeps,
            "converged": self.converged,
            "train_rmse": completion.rmse(self.entries) if len(self.entries) else None,
        }

    def _method_for(self, survey: Survey) -> Method:
        if self._method is None:
            self._method = METHODS[self.settings.method](self.settings, self.place, survey, self.entries)
        return self._method

    def _settle(self, fit: Fit) -> Talk[list[Doubles]]:
        units = np.r_[np.full(self.settings.rank, np.sqrt(self.method.scale)), self.method.scale]
        result = []
        for side in SIDES:
            agreed = units * (yield from self.method.agreed(fit, side))
            total = yield from self.place.total(np.r_[agreed.sum(axis=0), len(agreed)])
            result.append(np.vstack([agreed, total[:-1] / total[-1]]))
        return result
