"""Cases 1 and 3 under the `direct` rule, where one exchange is enough."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from peermf.agent.core import Core
from peermf.agent.direct import DirectCore
from peermf.lab.audit.estimators import top_direction
from peermf.lab.audit.listening import Scenario, scenarios
from peermf.lab.audit.measures import AVERAGE_USER, POPULARITY, Finding, Guess, Tally, popularity, unit
from peermf.lab.audit.plan import Plan
from peermf.lab.simulator import Simulation
from peermf.learning.history import Floats, History, Indices
from peermf.protocol import codec
from peermf.protocol.direct import DirectMessage
from peermf.protocol.peer import Peer


class Gradient(NamedTuple):
    rows: Indices
    values: Floats
    true_vector: Floats
    """The sender's at the time. Only the score is worked out from it."""


class RecordingCore(DirectCore):
    """Follows the protocol, and keeps each target's last two gradients."""

    def __init__(self, plan: Plan, history: History, secret: bytes, targets: dict[int, Core]) -> None:
        super().__init__(plan.settings, plan.items, history, secret)
        self.gradients: dict[int, list[Gradient]] = {}
        self._targets = targets
        self._speaker = 0

    def _answer(self, peer: Peer, request: bytes, now: float) -> bytes:
        self._speaker = peer.number - 1
        return super()._answer(peer, request, now)

    def _hear(self, peer: Peer, reply: bytes, now: float) -> bytes | None:
        self._speaker = peer.number - 1
        return super()._hear(peer, reply, now)

    def _apply_gradient(self, message: DirectMessage, rows: Indices | None) -> None:
        super()._apply_gradient(message, rows)
        if rows is not None and self._speaker in self._targets:
            values = codec.unpack_floats(message.values, len(rows), self.settings.rank)
            kept = self.gradients.setdefault(self._speaker, [])
            kept[:] = [*kept[-1:], Gradient(rows, values, self._targets[self._speaker].vector.copy())]


def guess(
    gradients: Sequence[Gradient], factors: Floats, average: Floats, counts: Indices, rated: Floats
) -> Guess:
    """`rated` has a unit row for each member's history, to name the owner by."""
    matrices = np.zeros((len(gradients), *factors.shape), np.float32)
    for matrix, gradient in zip(matrices, gradients, strict=True):
        matrix[gradient.rows] = gradient.values
    # Every row is a multiple of p. Of its two signs, the right one favours the items with large rows.
    sizes = np.linalg.norm(matrices, axis=2).mean(axis=0)
    vector = top_direction(matrices[-1].T, (sizes - sizes.mean()) @ factors)
    along = -matrices @ vector
    scores = {
        POPULARITY: counts.astype(np.float32),
        AVERAGE_USER: factors @ average,
        "top singular vector": along[-1],
        "all messages": np.sign(along).mean(axis=0),
        # Rated items are in every gradient; the sampled ones change.
        "differences between messages": (along != 0).min(axis=0).astype(np.float32),
        "shared model": factors @ vector,
    }
    owner = int(np.argmax(rated @ (along[-1] > 0).astype(np.float32)))
    vectors = {AVERAGE_USER: average, "top singular vector": vector}
    return Guess(scores, vectors, {"top singular vector": owner})


def training_run(plan: Plan, cases: frozenset[int]) -> list[Finding | None]:
    chosen, targets = scenarios(plan, cases)
    studied: dict[int, Core] = {}
    cores: list[RecordingCore] = []
    observers = {observer for scenario in chosen for group in scenario.groups for observer in group}

    def make(index: int, history: History, secret: bytes) -> Core:
        cores.append(RecordingCore(plan, history, secret, studied if index in observers else {}))
        return cores[-1]

    simulation = Simulation(plan.histories, plan.items, plan.settings, plan.seed, core_maker=make)
    studied.update({user: cores[user] for user in targets.weights})
    simulation.run_until(plan.rounds)

    counts = popularity(plan.histories, plan.items)
    average = unit(np.array([core.vector for core in cores])).mean(axis=0)
    rated = np.zeros((len(cores), plan.items), np.float32)
    for row, history in zip(rated, plan.histories, strict=True):
        row[history.items] = max(len(history.items), 1) ** -0.5

    def judge(scenario: Scenario) -> Finding | None:
        trials = Tally()
        for group in scenario.groups:
            for user in targets.weights:
                if gradients := [one for member in group for one in cores[member].gradients.get(user, ())]:
                    guessed = guess(gradients, cores[group[0]].factors, average, counts, rated)
                    history = plan.histories[user].items
                    trials.add(user, targets, guessed, history, counts, vector=gradients[-1].true_vector)
        return trials.finding(scenario.case, scenario.name, len(cores), scenario.bound)

    return [judge(scenario) for scenario in chosen]
