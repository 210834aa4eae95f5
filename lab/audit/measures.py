"""How good a guess at a history or a vector is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from peermf.learning.history import Floats, History, Indices
from peermf.learning.model import Doubles

POPULARITY = "popularity prior"
AVERAGE_USER = "average user"
NO_MESSAGE = (POPULARITY, AVERAGE_USER)
# Most users have short histories, so favouring what such users rate beats 0.5 with no message at all. That
# is no leak, and would hide one. Estimators whose names begin like this are therefore reported apart.
WITH_PRIOR = f"{AVERAGE_USER} + "


def popularity(histories: Sequence[History], items: int) -> Indices:
    return np.bincount(np.concatenate([history.items for history in histories]), minlength=items)


def history_auc(scores: Floats, rated: Indices, counts: Indices, ignored: Indices | None = None) -> Doubles:
    """For each row of `scores`: how often a rated item beats an unrated one with exactly as many raters.

    Any function of popularity alone therefore gets 0.5. NaN if no rated item has such a rival.
    """
    unrated = np.ones(len(counts), np.bool_)
    unrated[rated] = False
    if ignored is not None:
        unrated[ignored] = False
    rivals = np.flatnonzero(unrated)
    rivals = rivals[np.argsort(counts[rivals], kind="stable")]
    first = np.searchsorted(counts[rivals], counts[rated], "left")
    sizes = np.searchsorted(counts[rivals], counts[rated], "right") - first
    if not sizes.any():
        return np.full(len(scores), np.nan)
    owner = np.repeat(np.arange(len(rated)), sizes)
    rival = rivals[np.arange(len(owner)) + (first - np.cumsum(sizes) + sizes)[owner]]
    wins = np.sign(scores[:, rated[owner]] - scores[:, rival]) @ (1 / sizes[owner])
    auc: Doubles = 0.5 + wins / (2 * np.count_nonzero(sizes))
    return auc


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
    return scaled


class Targets(NamedTuple):
    """Whom the observers study: a random sample, and more of the longest histories than chance would give."""

    weights: dict[int, float]
    """By user: how many users it stands for."""
    longest: frozenset[int]

    @classmethod
    def among(
        cls, users: Sequence[int], histories: Sequence[History], most: int, random: np.random.Generator
    ) -> "Targets":
        ranked = sorted(users, key=lambda user: -len(histories[user].items))
        cut = -(-len(ranked) // 20)
        weights: dict[int, float] = {}
        for group, room in ((ranked[:cut], max(1, most // 4)), (ranked[cut:], most - most // 4)):
            chosen = random.permutation(group)[:room].tolist()
            weights |= {user: len(group) / len(chosen) for user in chosen}
        return cls(weights, frozenset(ranked[:cut]))


class Guess(NamedTuple):
    """About one user, by estimator."""

    scores: dict[str, Floats]
    """For each item."""
    vectors: dict[str, Floats]
    owners: dict[str, int]
    """The member whose history, if all were known, would fit best."""


@dataclass(frozen=True)
class Finding:
    """One row of the audit's table. Each figure is that of the estimator with the best mean."""

    case: int
    scenario: str
    members: int
    trials: int
    bound: float | None
    """None where the scenario is outside what the defaults promise."""
    history_auc: float
    standard_error: float
    estimator: str
    longest_auc: float | None
    no_message_auc: float | None
    with_prior_auc: float | None
    """The messages and the average user's tastes together, to be compared with `no_message_auc`."""
    estimators: dict[str, float]
    vector_cosine: float | None = None
    average_user_cosine: float | None = None
    match_rate: float | None = None
    longest_match_rate: float | None = None
    non_member_auc: float | None = None
    longest_non_member_auc: float | None = None
    longest_bound: float | None = None

    @property
    def holds(self) -> bool | None:
        if self.bound is None:
            return None
        return self.history_auc <= self.bound and (self.longest_auc or 0) <= (self.longest_bound or 1)


LONGEST_ALLOWANCE = 0.05


@dataclass
class Tally:
    """Trials, each of one observer or coalition against one user."""

    users: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    longest: list[bool] = field(default_factory=list)
    aucs: list[dict[str, float]] = field(default_factory=list)
    cosines: list[dict[str, float]] = field(default_factory=list)
    matches: list[dict[str, float]] = field(default_factory=list)

    def add(
        self,
        user: int,
        targets: Targets,
        guess: Guess,
        rated: Indices,
        counts: Indices,
        *,
        vector: Floats | None = None,
        ignored: Indices | None = None,
    ) -> None:
        aucs = history_auc(np.stack(list(guess.scores.values())), rated, counts, ignored)
        if np.isnan(aucs[0]):
            return
        self.users.append(user)
        self.weights.append(targets.weights[user])
        self.longest.append(user in targets.longest)
        self.aucs.append(dict(zip(guess.scores, aucs.tolist(), strict=True)))
        self.matches.append({name: float(owner == user) for name, owner in guess.owners.items()})
        self.cosines.append(
            {}
            if vector is None
            else {name: float(unit(p) @ unit(vector)) for name, p in guess.vectors.items()}
        )

    def means(self, trials: Sequence[Mapping[str, float]], *, longest: bool = False) -> dict[str, float]:
        weights: NDArray[np.float64] = np.array(self.longest if longest else self.weights, float)
        if not weights.any():
            return {}
        return {name: float(np.average([t[name] for t in trials], weights=weights)) for name in trials[0]}

    def finding(self, case: int, scenario: str, members: int, bound: float | None) -> Finding | None:
        """None without a trial."""
        aucs = self.means(self.aucs)
        if not aucs:
            return None
        estimator = max(_personal(aucs), key=aucs.__getitem__)
        cosines = self.means(self.cosines)
        return Finding(
            case,
            scenario,
            members,
            len(self.users),
            bound,
            history_auc=aucs[estimator],
            standard_error=self._standard_error(estimator, aucs[estimator]),
            estimator=estimator,
            longest_auc=_best(_personal(self.means(self.aucs, longest=True))),
            no_message_auc=_best({name: auc for name, auc in aucs.items() if name in NO_MESSAGE}),
            with_prior_auc=_best({name: auc for name, auc in aucs.items() if name.startswith(WITH_PRIOR)}),
            estimators=aucs,
            vector_cosine=_best(cosines),
            average_user_cosine=cosines.get(AVERAGE_USER),
            match_rate=_best(self.means(self.matches)),
            longest_match_rate=_best(self.means(self.matches, longest=True)),
            longest_bound=bound and bound + LONGEST_ALLOWANCE,
        )

    def _standard_error(self, estimator: str, mean: float) -> float:
        """Trials against one user are not independent, so they are added up first."""
        errors = (np.array([trial[estimator] for trial in self.aucs]) - mean) * self.weights
        return float(np.linalg.norm(np.bincount(self.users, errors)) / sum(self.weights))


def _personal(aucs: Mapping[str, float]) -> dict[str, float]:
    return {name: auc for name, auc in aucs.items() if not name.startswith(AVERAGE_USER)}


def _best(means: Mapping[str, float]) -> float | None:
    return max(means.values(), default=None)
