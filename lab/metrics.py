"""One implementation of each ranking measure, for every model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from peermf.learning.history import Floats, Indices

LIST_LENGTH = 10


class Ranking(NamedTuple):
    """One user's list, best first."""

    items: Indices
    scores: Floats


class Accuracy(NamedTuple):
    precision: float
    recall: float
    ndcg: float


def accuracy(rankings: Sequence[Ranking], held_out: Sequence[Indices], count: int = LIST_LENGTH) -> Accuracy:
    """Means over the users who have a held-out item. A short or empty list stays in the mean."""
    discounts = 1 / np.log2(np.arange(count) + 2)
    per_user = []
    for ranking, relevant in zip(rankings, held_out, strict=True):
        wanted = set(relevant.tolist())
        if not wanted:
            continue
        hits = [place for place, item in enumerate(ranking.items[:count].tolist()) if item in wanted]
        ideal = discounts[: len(wanted)].sum()
        per_user.append((len(hits) / count, len(hits) / len(wanted), discounts[hits].sum() / ideal))
    if not per_user:
        raise ValueError("no user has a held-out item")
    return Accuracy(*np.mean(per_user, axis=0).tolist())
