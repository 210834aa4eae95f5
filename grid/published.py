"""The method of Bhutani and Mishra: SGD on randomly picked structures of three blocks.

A structure is a pivot, its neighbour in the row and its neighbour in the column. Its cost is

    sum over its blocks of (|X - U W^T|^2 + lambda |U|^2 + lambda |W|^2) / structures with that block
    + rho |U - U'|^2 / structures with that row link + rho |W - W'|^2 / structures with that column link

The divisors make every term count once, however often it is picked. The constants are ours.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peermf.grid import kernels
from peermf.grid.method import Fit, Method, level
from peermf.grid.talk import ITEMS, USERS, Doubles, Send, Talk, receive_doubles
from peermf.protocol.errors import UserError
from peermf.protocol.grid import GridSettings, Position

PICKS_PER_SWEEP = 10
"""Of each structure, on average. The blocks add up the cost between sweeps."""
STEP = 1.0
HALF_STEP_SWEEPS = 1000
RHO = 3.0
"""Times the mean number of entries that a user or an item has in one block."""
RIDGE = 10.0
"""Times the mean squared error, so that it vanishes on noiseless data."""
CONVERGED = 1e-10
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Structure:
    pivot: Position
    arms: tuple[Position | None, Position | None]
    """By side. A grid of one row or one column lacks an arm."""

    def links(self, block: Position) -> list[tuple[int, Position]]:
        """The side and partner of each consensus term in which `block` stands."""
        if block == self.pivot:
            return [(side, arm) for side, arm in enumerate(self.arms) if arm is not None]
        return [(side, self.pivot) for side, arm in enumerate(self.arms) if arm == block]


def structures(settings: GridSettings) -> list[Structure]:
    """The upper structures, whose arms point right and down, and the lower ones."""
    wide, tall = settings.columns > 1, settings.rows > 1
    return [
        Structure(
            (row, column), ((row, column + way) if wide else None, (row + way, column) if tall else None)
        )
        for way in (1, -1)
        for row, column in settings.positions()
        if 0 <= column + way * wide < settings.columns and 0 <= row + way * tall < settings.rows
    ]


class Published(Method):
    most_sweeps = 3000

    def units(self) -> tuple[float, float]:
        return 0.0, float(np.hypot(self.survey.mean, self.survey.deviation))

    @cached_property
    def _structures(self) -> list[Structure]:
        return structures(self.settings)

    @cached_property
    def _duties(self) -> dict[int, list[tuple[int, Position, float]]]:
        """For each structure with this block in it: the side, partner and weight of its links."""
        here = self.place.position
        own = {n: s.links(here) for n, s in enumerate(self._structures) if here in (s.pivot, *s.arms)}
        every = [link for links in own.values() for link in links]
        return {n: [(*link, 1 / every.count(link)) for link in links] for n, links in own.items()}

    def start(self, rng: np.random.Generator) -> Talk[Fit]:
        sides = []
        for line, ids in zip(self.place.lines, self.survey.ids, strict=True):
            drawn = rng.normal(0, 0.3 / np.sqrt(self.settings.rank), (len(ids), self.settings.rank))
            sides.append((yield from line.spread_doubles(drawn)))
        error, rows = yield from self.place.total([self._cost(sides), sum(map(len, sides))])
        rho = self.settings.rho or RHO * 2 * self.survey.count / rows
        # The user or item with the most weight in one block bounds the curvature, and so the step.
        weight = 0.0
        for starts, _, values in self.rows:
            running = np.r_[0, np.cumsum(np.maximum(1, np.abs(values)))]
            weight = max(weight, np.diff(running[starts]).max(initial=0) / len(self._duties))
        (heaviest,) = yield from self.place.total([weight], np.maximum)
        step = self.settings.step or STEP / (heaviest + rho)
        return Fit(sides, np.array([step, rho]), [float(error) / self.survey.count])

    def sweep(self, fit: Fit) -> Talk[Fit]:
        number, count = len(fit.errors), len(self._structures)
        step, rho = fit.constants
        step /= 1 + number / HALF_STEP_SWEEPS
        ridge = self.settings.regularisation
        if ridge is None:
            # A user's or an item's ridge is shared out over the blocks that hold a copy.
            ridge = RIDGE * min(*fit.errors, 0.1) * 2 / (self.settings.rows + self.settings.columns)
        # Every block draws the same public sequence, so nobody has to announce the picks.
        picks = np.random.default_rng(number).integers(count, size=PICKS_PER_SWEEP * count)
        own = [self._duties[pick] for pick in picks.tolist() if pick in self._duties]
        sides = fit.sides
        for links in own:
            for side, partner, _weight in links:
                yield Send(partner, sides[side].astype("<f8", copy=False).tobytes())
            moved, _ = self._descend(sides, step / len(self._duties), ridge)
            for side, partner, weight in links:
                theirs = yield from receive_doubles(partner, sides[side].shape)
                moved[side] -= step * rho * weight * (sides[side] - theirs)
            sides = moved
            if not np.vdot(sides[USERS], sides[USERS]) + np.vdot(sides[ITEMS], sides[ITEMS]) < 1e30:
                raise UserError(f"the published method diverged: try a step below {fit.constants[0]:.2g}")
        (error,) = yield from self.place.total([self._cost(sides)])
        return Fit(
            sides, fit.constants, [*fit.errors, float(error) / self.survey.count], fit.updates + len(own)
        )

    def settled(self, errors: list[float]) -> bool:
        # The small start is near a saddle, where the cost is level too.
        stalled = level(errors, 20, TOLERANCE) and (errors[-1] < 0.9 * errors[0] or len(errors) > 300)
        return errors[-1] < CONVERGED * errors[0] or stalled

    def agreed(self, fit: Fit, side: int) -> Talk[Doubles]:
        line = self.place.lines[side]
        total = yield from line.combine(fit.sides[side])
        return np.column_stack([total / line.length, np.zeros(len(total))])

    def _cost(self, sides: list[Doubles]) -> float:
        return self._descend(sides, 0.0, 0.0)[1]

    def _descend(self, sides: list[Doubles], step: float, ridge: float) -> tuple[list[Doubles], float]:
        u, w = sides
        new_u, new_w = np.empty_like(u), np.empty_like(w)
        return [new_u, new_w], kernels.descend(*self.rows[USERS], u, w, step, ridge, new_u, new_w)
