"""Recommendations from a copy of the model, so that serving never waits for learning."""

from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from peermf.agent.core import Core
from peermf.learning.history import Floats, History, Indices
from peermf.learning.ranking import top_items

Basis = Literal["personal", "popular", "unlearned"]

MOST_REASONS = 2
# A second reason is given only if it is nearly as good as the first.
SECOND_REASON_SHARE = 0.8


class Pick(NamedTuple):
    position: int
    score: float
    because: tuple[int, ...] = ()


class Recommender:
    """Immutable. `popularity` is None for a model that has learned nothing."""

    def __init__(
        self, factors: Floats, lengths: Floats, vector: Floats, popularity: Floats | None, history: History
    ) -> None:
        self._factors = factors
        self._lengths = lengths
        self._vector = vector
        self._popularity = popularity
        self._history = history

    @classmethod
    def of(cls, core: Core, items: int, previous: Self | None = None) -> Self:
        """`previous` itself if nothing has changed. The slow work is done here, and not in a request."""
        # The core grows a moment before the catalogue that names its items does.
        factors, vector = core.factors[:items], core.vector
        popularity = None if (scores := core.popularity) is None else scores[:items]
        if previous is not None and previous._factors.__array_interface__ != factors.__array_interface__:
            previous = None
        if (
            previous is not None
            and previous._history is core.history
            and previous.learned == (popularity is not None)
            and np.array_equal(previous._vector, vector)
        ):
            return previous
        lengths = _lengths(factors) if previous is None else previous._lengths
        if popularity is not None and not all(np.isfinite(a).all() for a in (lengths, vector, popularity)):
            popularity = None
        # Only the direct rule changes its factors in place.
        kept = factors.copy() if core.settings.rule == "direct" else factors
        return cls(kept, lengths, vector.copy(), popularity, core.history)

    @property
    def learned(self) -> bool:
        return self._popularity is not None

    @cached_property
    def basis(self) -> Basis:
        if not self.learned:
            return "unlearned"
        return "personal" if len(self._history.liked) and self._vector.any() else "popular"

    def recommend(self, count: int) -> list[Pick]:
        seen = self._history.items
        if self._popularity is None:
            first = np.arange(min(count + len(seen), len(self._factors)))
            return [Pick(position, 0.0) for position in np.setdiff1d(first, seen)[:count].tolist()]
        if self.basis == "popular":
            return _picks(self._popular_but_unlike(self._popularity), seen, count)
        picks = _picks(self._factors @ self._vector, seen, count)
        reasons = self._reasons(np.array([pick.position for pick in picks], np.intp))
        return [pick._replace(because=because) for pick, because in zip(picks, reasons, strict=True)]

    def similar(self, position: int, count: int) -> list[Pick]:
        if not self.learned:
            return []
        return _picks(self._closeness(self._factors[position]), np.array([position]), count)

    def _popular_but_unlike(self, popularity: Floats) -> Floats:
        """Dislikes alone fit no vector, but they should still keep their kind off the list."""
        strengths = self._history.strengths
        if not (strengths < 0).any():
            return popularity
        disliked = np.maximum(-strengths, 0) @ self._factors[self._history.items]
        unlike = 1 - self._closeness(disliked).clip(0, 1)
        return np.asarray((popularity - popularity.min()) * unlike, np.float32)

    def _closeness(self, direction: Floats) -> Floats:
        unit = direction / max(float(np.linalg.norm(direction)), 1e-12)
        return np.asarray(self._factors @ unit / self._lengths, np.float32)

    def _reasons(self, positions: Indices) -> list[tuple[int, ...]]:
        """The liked items closest to each position, a loved one counting for more than a lukewarm one."""
        liked = self._history.liked
        strengths = self._history.strengths[self._history.strengths > 0]
        closeness = self._factors[positions] @ self._factors[liked].T
        closeness *= strengths**0.25 / self._lengths[liked]
        rows, enough = np.arange(len(positions)), SECOND_REASON_SHARE * closeness.max(axis=1).clip(0)
        columns = []
        for _ in range(MOST_REASONS):
            best = closeness.argmax(axis=1)
            columns.append(np.where(closeness[rows, best] > enough, liked[best], -1).tolist())
            closeness[rows, best] = 0
        return [tuple(item for item in row if item >= 0) for row in zip(*columns, strict=True)]


def _lengths(factors: Floats) -> Floats:
    """Padded, because the short factor of an item that few have rated points anywhere."""
    with np.errstate(all="ignore"):  # the caller looks for what is not finite
        squares = np.einsum("ij,ij->i", factors, factors)
        lengths: Floats = np.sqrt(squares + squares.mean() + np.float32(1e-12))
    return lengths


def _picks(scores: Floats, seen: Indices, count: int) -> list[Pick]:
    best = top_items(scores, seen, count)
    return list(map(Pick, best.tolist(), scores[best].tolist()))
