"""From masked pools to the best linear estimate of one member's contribution.

Every number in a pool goes through the same sums, so the noise that two messages have in common can be
measured over their thousands of numbers, and then subtracted: generalised least squares.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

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

WEIGHTED, DIFFERENCES = "weighted messages", "differences between messages"


def _residuals(seen: Sequence[Seen], notes: Notes) -> Floats:
    """One flat row for each pool, without what every member knows of it."""
    assert notes.anchor is not None
    known = np.zeros(seen[0].pool.codes.shape, np.float32) if notes.mean is None else notes.mean.copy()
    known[:-1, : notes.anchor.shape[1]] += notes.anchor
    rows = np.empty((len(seen), known.size), np.float32)
    for row, message in zip(rows, seen, strict=True):
        np.subtract(message.pool.values().ravel(), np.float32(message.weight) * known.ravel(), out=row)
    return rows


def _covariance(rows: Floats) -> Doubles:
    covariance: Doubles = (rows @ rows.T).astype(float) / rows.shape[1]
    covariance[np.diag_indices(len(rows))] += RIDGE * covariance.diagonal() + 1e-14
    return covariance


def _combine(rows: Floats, covariance: Doubles, parts: Doubles, direct: Doubles) -> list[Evidence]:
    """`parts` has a column for each member studied; `direct` is the same for its own messages only."""
    ways = {
        WEIGHTED: direct / covariance.diagonal()[:, None],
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
                if message.received and sum(self._expected(message.age)) > NEGLIGIBLE * share
            ]
            if not useful:
                continue
            seen = seen[: useful[-1] + 1]
            rows = _residuals(seen, notes)
            covariance = _covariance(rows)
            parts = self._guess_parts(seen, covariance, notes)[:, None]
            self._add(target, _combine(rows, covariance, parts, parts)[0])
            if parts.max() > share / 2:
                self.exposed.add(target)

    def _add(self, target: int, evidence: Evidence) -> None:
        if target not in self.evidence:
            self.evidence[target] = evidence
            return
        for way, estimate in evidence.items():
            self.evidence[target][way].add(estimate)

    def _expected(self, age: float) -> tuple[float, float]:
        """The share just added to a pool of this age, and the sender's part from before, as in their own."""
        count, fresh, earlier = self._swarm.own_offers.get(round(age), (1, 0, 0))
        return fresh / count, earlier / count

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
            fresh, earlier = self._expected(message.age)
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
        parts = np.array([message.trace for message in seen], float)[:, targets]
        direct = np.array([[m.received and m.partner == target for target in targets] for m in seen])
        share = 1 / self._swarm.plan.safeguards.shares
        self.exposed.update(np.array(targets)[(parts * direct).max(axis=0) > share / 2].tolist())
        if notes.mean_trace is not None:
            parts -= np.outer([message.weight for message in seen], notes.mean_trace[targets])
        rows = _residuals(seen, notes)
        for target, evidence in zip(
            targets, _combine(rows, _covariance(rows), parts, parts * direct), strict=True
        ):
            self._add(target, evidence)
