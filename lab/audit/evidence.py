"""From masked pools to the best linear estimate of one member's contribution.

Every number in a pool goes through the same sums, so the noise that two messages have in common can be
measured over their thousands of numbers, and then subtracted: generalised least squares.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peermf.lab.audit.recording import Notes, RecordedSwarm, Seen
from peermf.learning.history import Floats
from peermf.learning.model import Doubles
from peermf.learning.noise import mask_for_rank, mask_growth

# About the rounding error of eight bits. It also covers a pool that was shown twice.
RIDGE = 5e-5
# A pool expected to hold less than this part of a share is not worth reading.
NEGLIGIBLE = 0.05


@dataclass
class Estimate:
    """Of a contribution less the swarm's mean one, added up over cycles by precision."""

    total: Floats
    precision: float

    def add(self, other: "Estimate") -> None:
        self.total += other.total
        self.precision += other.precision


Evidence = dict[str, Estimate]
"""By way of combining the messages."""

CLEAREST, WEIGHTED, DIFFERENCES = "clearest message", "weighted messages", "differences between messages"


class Expected(NamedTuple):
    """Of a pool of some age, in whole contributions. Observers know it from their own pools."""

    fresh: float
    """The share that the sender has just added."""
    earlier: float
    """What is left of the sender's earlier shares."""
    everyone: float
    """All members' shares so far."""


def _residuals(seen: Sequence[Seen], amounts: Sequence[float], notes: Notes) -> Floats:
    """One flat row for each pool, less the anchor and its `amount` of the swarm's mean contribution."""
    assert notes.anchor is not None
    rows = np.empty((len(seen), seen[0].pool.codes.size), np.float32)
    for row, message, amount in zip(rows, seen, amounts, strict=True):
        pool = message.pool.values()
        pool[:-1, : notes.anchor.shape[1]] -= np.float32(message.weight) * notes.anchor
        if notes.mean is not None:
            pool -= np.float32(amount) * notes.mean
        row[:] = pool.ravel()
    return rows


def _covariance(rows: Floats) -> Doubles:
    covariance: Doubles = (rows @ rows.T).astype(float) / rows.shape[1]
    covariance[np.diag_indices(len(rows))] += RIDGE * covariance.diagonal() + 1e-14
    return covariance


def _combine(rows: Floats, covariance: Doubles, parts: Doubles, direct: Doubles) -> list[Evidence]:
    """`parts` has a column for each member studied; `direct` is the same for its own messages only."""
    weighted = direct / covariance.diagonal()[:, None]
    clearest = np.arange(len(rows))[:, None] == np.argmax(weighted * direct, axis=0)
    ways = {
        CLEAREST: weighted * clearest,
        WEIGHTED: weighted,
        DIFFERENCES: np.linalg.solve(covariance, parts),
    }
    evidence: list[Evidence] = [{} for _ in parts.T]
    for way, weights in ways.items():
        totals = weights.T.astype(np.float32) @ rows
        for one, total, precision in zip(evidence, totals, (weights * parts).sum(axis=0), strict=True):
            one[way] = Estimate(total, max(float(precision), 1e-12))
    return evidence


class Listener:
    """One observer, or several who compare notes, reading their own exchanges with each target."""

    def __init__(self, swarm: RecordedSwarm, observers: Collection[int], targets: Collection[int]) -> None:
        self.evidence: dict[int, Evidence] = {}
        self.exposed: set[int] = set()
        """The targets that probably sent a share. The others would only dilute the mean."""
        self._swarm = swarm
        self._observers = frozenset(observers)
        self._targets = frozenset(targets) - self._observers
        swarm.readers.append(self.read)

    def read(self, notes: Notes) -> None:
        by_partner = defaultdict(list)
        for message in notes.seen:
            if message.observer in self._observers and message.partner in self._targets:
                by_partner[message.partner].append(message)
        share = 1 / self._swarm.plan.safeguards.shares
        for target, seen in by_partner.items():
            useful = [
                number
                for number, message in enumerate(seen)
                if message.received and sum(self._expected(message.age)[:2]) > NEGLIGIBLE * share
            ]
            if not useful:
                continue
            seen = seen[: useful[-1] + 1]
            rows = _residuals(seen, [m.weight * self._expected(m.age).everyone for m in seen], notes)
            covariance = _covariance(rows)
            parts = self._guess_parts(seen, covariance, notes)[:, None]
            self._add(target, _combine(rows, covariance, parts, parts)[0])
            if any(m.received and self._expected(m.age).fresh > share / 2 for m in seen):
                self.exposed.add(target)

    def _add(self, target: int, evidence: Evidence) -> None:
        if target not in self.evidence:
            self.evidence[target] = evidence
            return
        known = self.evidence[target]
        known[CLEAREST] = max(known[CLEAREST], evidence[CLEAREST], key=lambda estimate: estimate.precision)
        for way in (WEIGHTED, DIFFERENCES):
            known[way].add(evidence[way])

    def _expected(self, age: float) -> Expected:
        count, *totals = self._swarm.own_offers.get(round(age), (1, 0, 0, 1))
        return Expected(*(total / count for total in totals))

    def _guess_parts(self, seen: Sequence[Seen], covariance: Doubles, notes: Notes) -> Doubles:
        """How much of the partner's contribution each message holds, from its age and its noise."""
        plan = self._swarm.plan
        safeguards = plan.safeguards
        mask = safeguards.masks * plan.settings.mask_noise / safeguards.shares
        mask *= mask_growth(notes.number + 1) if safeguards.growing_masks else 1
        mask *= mask_for_rank(notes.model.live_rank) if notes.model else 1
        parts = np.zeros(len(seen))
        last = np.zeros(len(seen))  # the partner's pool after its last merge with an observer
        for number, message in enumerate(seen):
            if not message.received:
                last[max(number - 1, 0) : number + 1], last[: max(number - 1, 0)] = 0.5, 0
                continue
            # It halves with each merge that the observers missed.
            shared = covariance[number] @ last
            kept = float(np.clip(shared / max(last @ covariance @ last, 1e-20), 0, 1))
            unexplained = covariance[number, number] - kept * shared
            fresh, earlier, _ = self._expected(message.age)
            # No new share comes without a new mask.
            plausible = min(1.0, 2 * max(unexplained, 0) / mask**2) if mask else 1.0
            parts[number] = kept * (last @ parts) + plausible * (fresh + (1 - kept) * earlier)
        return parts


class Tracer(Listener):
    """Also knows the order of all exchanges in the swarm, and so can use every message on every target."""

    def read(self, notes: Notes) -> None:
        seen = [message for message in notes.seen if message.observer in self._observers]
        targets = sorted(self._targets)
        if not (seen and targets):
            return
        traces = np.array([message.trace for message in seen], float)
        parts, amounts = traces[:, targets], traces.sum(axis=1)
        direct = np.array([[m.received and m.partner == target for target in targets] for m in seen])
        share = 1 / self._swarm.plan.safeguards.shares
        self.exposed.update(np.array(targets)[(parts * direct).max(axis=0) > share / 2].tolist())
        if notes.mean_trace is not None:
            parts -= np.outer(amounts, notes.mean_trace[targets])
        rows = _residuals(seen, amounts.tolist(), notes)
        for target, evidence in zip(
            targets, _combine(rows, _covariance(rows), parts, parts * direct), strict=True
        ):
            self._add(target, evidence)

    def centre(self) -> None:
        """Take out what the estimates of all targets have in common. It is noise, and would decide the
        scores of similar people together, as if it were one trial."""
        if not self.evidence:
            return
        for way in (CLEAREST, WEIGHTED, DIFFERENCES):
            common = np.mean([evidence[way].total for evidence in self.evidence.values()], axis=0)
            for evidence in self.evidence.values():
                evidence[way].total -= common
