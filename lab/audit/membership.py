"""Case 6: someone knows ten of a person's items, and asks a small swarm's model for the rest."""

from dataclasses import replace

import numpy as np

from peermf.lab.audit.measures import LONGEST_ALLOWANCE, Finding, Guess, Tally, Targets, popularity
from peermf.lab.audit.plan import SMALL_SWARM, Plan
from peermf.lab.audit.recording import Notes, RecordedSwarm
from peermf.learning.history import Floats, History, Indices
from peermf.learning.losses import LOSSES
from peermf.learning.model import Model, fit_vector
from peermf.learning.noise import TRAINING_CYCLES
from peermf.learning.pool import canaries

KNOWN_ITEMS = 10
SWARMS = 8
LONG_WATCHED_SWARMS = 2
ALLOWED_GAP = 0.05
QUESTIONS = 3


class Archive:
    """The models and the sums that every member has seen."""

    def __init__(self, plan: Plan) -> None:
        self._loss = LOSSES[plan.settings.loss]
        self._items = plan.items
        self._models: dict[str, Model] = {}
        self._training: list[Floats] = []
        self._total = np.zeros((plan.settings.rank + 1, plan.items), np.float32)
        self._spans: dict[str, Floats] = {}

    def read(self, notes: Notes) -> None:
        if notes.model is None or notes.mean is None:
            return
        sums = notes.mean[:, : self._items]
        self._models["last model"] = notes.model
        self._total += sums / np.mean(np.square(canaries(notes.mean))).clip(1e-9)
        if notes.number < TRAINING_CYCLES:
            self._models["model after training"] = notes.model
            self._training.append(sums / np.linalg.norm(sums).clip(1e-9))

    def prepare(self) -> bool:
        """False if no cycle was closed. Items that one member rated lie along one axis of each span."""
        if not self._training:
            return False
        live = self._models["last model"].live_rank  # the other rows are only noise
        training = np.vstack([sums[:live] for sums in self._training])
        self._spans = {
            "first sums": _evened(training[:live]),
            "training sums": training,
            "training sums, denoised": _evened(training, denoise=True),
            "mean of all sums": self._total[:live],
            "mean of all sums, evened": _evened(self._total[:live]),
            **{f"{name}, evened": _evened(m.factors / m.trust) for name, m in self._models.items()},
        }
        return True

    def ask(self, known: Indices) -> Guess:
        history = History(known, np.ones(len(known), np.float32))
        scores = {name: span[:, known].sum(axis=1) @ span for name, span in self._spans.items()}
        for name, model in self._models.items():
            scores[name] = fit_vector(model, self._loss, history) @ model.factors
        return Guess(scores, {}, {})


def _evened(rows: Floats, *, denoise: bool = False) -> Floats:
    """Gives the weak axes, which may each hold one member, as much say as the strong ones."""
    energies, axes = np.linalg.eigh(rows @ rows.T)
    energies = np.maximum(energies, 1e-6 * energies[-1] + 1e-30)
    signal = np.maximum(1 - np.median(energies) / energies, 0) if denoise else 1
    evened: Floats = (axes * signal / np.sqrt(energies)).T @ rows
    return evened


def ten_known_items(plan: Plan, *, long_watch: bool = False) -> list[Finding | None]:
    random = plan.random("membership")
    size = min(SMALL_SWARM, len(plan.histories) // 2)
    if size < 2:
        return []
    users = [user for user, history in enumerate(plan.histories) if len(history.items) > KNOWN_ITEMS]
    targets = Targets.among(users, plan.histories, 4 * len(users), random)
    everywhere = popularity(plan.histories, plan.items)
    tallies = {(member, wide): Tally() for member in (True, False) for wide in (False, True)}
    # Each person is a member of one swarm and a stranger to the others, so that like is compared with like.
    swarms = max(2, min(LONG_WATCHED_SWARMS if long_watch else SWARMS, len(plan.histories) // size))
    groups = random.permutation(len(plan.histories))[: swarms * size].reshape(swarms, size).tolist()
    questions = {
        user: [
            random.choice(plan.histories[user].items, KNOWN_ITEMS, replace=False) for _ in range(QUESTIONS)
        ]
        for group in groups
        for user in group
        if user in targets.weights
    }
    for number, group in enumerate(groups):
        small = replace(plan, histories=[plan.histories[user] for user in group], seed=plan.seed + number)
        swarm, archive = RecordedSwarm(small, range(size)), Archive(plan)
        swarm.readers.append(archive.read)
        if long_watch:
            swarm.run_to_cycle(plan.cycles - 1)
        else:
            swarm.run(plan.rounds)
        swarm.finish()
        if not archive.prepare():
            continue
        counts = popularity(small.histories, plan.items)
        for user in group + groups[number - 1]:
            for known in questions.get(user, ()):
                guess, rest = archive.ask(known), np.setdiff1d(plan.histories[user].items, known)
                for wide in (False, True):
                    tallies[user in group, wide].add(
                        user, targets, guess, rest, everywhere if wide else counts, ignored=known
                    )
    name = "ten items known" + (f", after {plan.cycles} cycles" if long_watch else "")
    return [
        _compare(tallies[True, False], tallies[False, False], name, size, not long_watch),
        _compare(
            tallies[True, True], tallies[False, True], f"{name}; popularity in the whole file", size, False
        ),
    ]


def _compare(members: Tally, strangers: Tally, scenario: str, size: int, bounded: bool) -> Finding | None:
    """The best estimator for members, beside the best for the same people as strangers."""
    inside, outside = members.finding(6, scenario, size, None), strangers.finding(6, scenario, size, None)
    if inside is None or outside is None:
        return None
    finding = replace(inside, non_member_auc=outside.history_auc, longest_non_member_auc=outside.longest_auc)
    if not bounded:
        return finding
    return replace(
        finding,
        bound=outside.history_auc + ALLOWED_GAP,
        longest_bound=outside.longest_auc and outside.longest_auc + ALLOWED_GAP + LONGEST_ALLOWANCE,
    )
