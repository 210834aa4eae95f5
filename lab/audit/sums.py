"""Case 5: a member of a trained swarm compares the settled sums before and after one person's change.

To get many trials out of few cycles, several people change at once. When the observer studies one of them it
is told the others' contributions, which leaves it where it would be if they had not changed.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from peermf.lab.audit.estimators import Estimators
from peermf.lab.audit.evidence import Estimate, Evidence
from peermf.lab.audit.measures import Finding, Tally, Targets
from peermf.lab.audit.plan import Plan
from peermf.lab.audit.prior import as_pool
from peermf.lab.audit.recording import Notes, RecordedSwarm, RecordingCore
from peermf.learning.history import Floats, History
from peermf.learning.losses import LOSSES
from peermf.learning.noise import TRAINING_CYCLES
from peermf.learning.pool import contribute

BOUND = 0.65
MEMBERS = 260
MOVERS = 120
EVENTS = 6
LONG_WATCHED_MOVERS = 32
LONG_WATCHED_EVENTS = 2
LONG_WINDOW = 10
MOST_TRAINING_CYCLES = 3 * TRAINING_CYCLES


class ScriptedCore(RecordingCore):
    """A member whose person comes, goes and rates on a schedule."""

    away = range(0)
    """The cycles in which it only relays, as a member does that comes online too late for one."""
    later: tuple[tuple[int, History], ...] = ()
    """Histories to come, each with its first cycle."""

    @property
    def _may_contribute(self) -> bool:
        return super()._may_contribute and self.holding.standing.cycle not in self.away

    def _enter(self, age: float) -> None:
        while self.later and self.later[0][0] <= self.holding.standing.cycle:
            self.set_history(self.later[0][1])
            self.later = self.later[1:]
        super()._enter(age)


class Change(NamedTuple):
    users: list[int]
    with_them: range
    """The cycles whose sums hold these people, or their new ratings."""
    without: range


class Ledger:
    """A swarm in which chosen people change, and the sums of each of its cycles."""

    def __init__(self, plan: Plan, movers: int) -> None:
        random, everyone = plan.random("sums"), range(len(plan.histories))
        chosen = Targets.among(everyone, plan.histories, min(movers, len(everyone) // 2), random)
        users = [
            *chosen.weights,
            *(user for user in random.permutation(everyone) if user not in chosen.weights),
        ]
        self.plan = replace(plan, histories=[plan.histories[user] for user in users[:MEMBERS]])
        self.movers = list(range(len(chosen.weights)))
        self._targets = Targets(
            {mover: chosen.weights[users[mover]] for mover in self.movers},
            frozenset(mover for mover in self.movers if users[mover] in chosen.longest),
        )
        others = range(min(len(self.movers), len(self.plan.histories) - 1), len(self.plan.histories))
        self._swarm = RecordedSwarm(self.plan, others, kinds=dict.fromkeys(self.movers, ScriptedCore))
        self.cores = {i: core for i, core in self._swarm.cores.items() if isinstance(core, ScriptedCore)}
        self._cycles: dict[int, Notes] = {}
        self._swarm.readers.append(self._read)

    def _read(self, notes: Notes) -> None:
        if notes.mean is not None:
            self._cycles[notes.number] = notes

    def train(self, newcomers: list[int]) -> int | None:
        """Returns a cycle that nobody has begun yet, or None if the swarm cannot learn at all."""
        for user in newcomers:
            self.cores[user].away = range(2 * MOST_TRAINING_CYCLES)
        while not self._swarm.model.trained and self._swarm.cycle < MOST_TRAINING_CYCLES:
            if not self._swarm.run_to_cycle(self._swarm.cycle + 1):
                return None
        return self._swarm.cycle + 1

    def run_through(self, cycle: int) -> None:
        self._swarm.run_to_cycle(cycle)
        self._swarm.finish()
        self._estimators = Estimators(self.plan, self._swarm.model)

    def _difference(self, change: Change) -> Floats | None:
        sides = [
            [self._cycles[number].mean for number in cycles if number in self._cycles]
            for cycles in (change.with_them, change.without)
        ]
        if not all(sides):
            return None
        members = len(self.plan.histories) - sum(
            change.with_them[0] in core.away for core in self.cores.values()
        )
        difference: Floats = members * (
            np.mean(np.array(sides[0]), axis=0) - np.mean(np.array(sides[1]), axis=0)
        )
        return difference

    def whole_histories(self, scenario: str, bound: float | None, changes: list[Change]) -> Finding | None:
        trials, estimators = Tally(), self._estimators
        loss, bounds = LOSSES[self.plan.settings.loss], self.plan.safeguards.bounds
        for change in changes:
            difference, notes = self._difference(change), self._cycles.get(change.with_them[0])
            if difference is None or notes is None or notes.model is None or notes.mean is None:
                continue
            parts = [
                as_pool(contribute(notes.model, loss, self.plan.histories[user], bounds)) - notes.mean
                for user in change.users
            ]
            without_any = difference - sum(parts)
            for user, part in zip(change.users, parts, strict=True):
                guess, rated = (
                    estimators.guess(_evidence(without_any + part)),
                    self.plan.histories[user].items,
                )
                trials.add(
                    user, self._targets, guess, rated, estimators.counts, vector=estimators.vectors[user]
                )
        return trials.finding(5, scenario, len(self.plan.histories), bound)

    def new_ratings(self, changes: list[Change]) -> Finding | None:
        """The item that change n adds is each user's n-th. Others' new items spoil few of its rivals."""
        trials = Tally()
        for number, change in enumerate(changes):
            if (difference := self._difference(change)) is None:
                continue
            guess = self._estimators.guess(_evidence(difference))._replace(owners={})
            for user in change.users:
                items = self.plan.histories[user].items
                added = items[_held_back(len(items))[number : number + 1]]
                trials.add(user, self._targets, guess, added, self._estimators.counts, ignored=items)
        return trials.finding(5, "one person adds a rating", len(self.plan.histories), BOUND)


def _evidence(difference: Floats) -> Evidence:
    precision = 1 / max(float(np.mean(np.square(difference))), 1e-12)
    return {"differences between sums": Estimate(difference.ravel() * np.float32(precision), precision)}


def _held_back(length: int) -> list[int]:
    """Places in a history, spread evenly, of the ratings that come later: at most half of it."""
    count = min(EVENTS, length // 2)
    return [(2 * number + 1) * length // (2 * count) for number in range(count)]


def _after(history: History, events: int) -> History:
    missing = _held_back(len(history.items))[events:]
    return History(np.delete(history.items, missing), np.delete(history.strengths, missing))


def changes(plan: Plan) -> list[Finding | None]:
    """Every three cycles: some join; then some miss a cycle; then some add a rating."""
    ledger = Ledger(plan, MOVERS)
    newcomers, regulars = ledger.movers[::2], ledger.movers[1::2]
    for user in regulars:
        ledger.cores[user].set_history(_after(ledger.plan.histories[user], 0))
    start = ledger.train(newcomers)
    if start is None:
        return []
    joins, absences, ratings = [], [], []
    for event in range(EVENTS):
        quiet, joined, missed, rated = (
            range(c, c + 1) for c in range(start + 3 * event, start + 3 * event + 4)
        )
        joins.append(Change(newcomers[event::EVENTS], joined, quiet))
        absences.append(Change(regulars[event::EVENTS], range(joined.start, rated.stop, 2), missed))
        ratings.append(Change(regulars, rated, joined))
        for user in joins[-1].users:
            ledger.cores[user].away = range(joined.start)
        for user in absences[-1].users:
            ledger.cores[user].away = missed
        for user in regulars:
            ledger.cores[user].later += ((rated.start, _after(ledger.plan.histories[user], event + 1)),)
    ledger.run_through(start + 3 * EVENTS)
    return [
        ledger.whole_histories("one person joins", BOUND, joins),
        ledger.whole_histories("one person misses a cycle", BOUND, absences),
        ledger.new_ratings(ratings),
    ]


def long_watched_joins(plan: Plan) -> list[Finding | None]:
    ledger = Ledger(plan, LONG_WATCHED_MOVERS)
    start = ledger.train(ledger.movers)
    if start is None:
        return []
    joins = []
    for event in range(LONG_WATCHED_EVENTS):
        first = start + LONG_WINDOW * (event + 1)
        users = ledger.movers[event::LONG_WATCHED_EVENTS]
        joins.append(Change(users, range(first, first + LONG_WINDOW), range(first - LONG_WINDOW, first)))
        for user in users:
            ledger.cores[user].away = range(first)
    ledger.run_through(joins[-1].with_them[-1])
    return [
        ledger.whole_histories(f"one person joins; {LONG_WINDOW} cycles averaged on each side", None, joins)
    ]
