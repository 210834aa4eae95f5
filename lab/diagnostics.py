"""Section 5.2's two views of convergence, which take every agent's private state."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from peermf.learning.history import Floats, History

BPR_PAIRS = 10_000


def q_norm(factors: Sequence[Floats], histories: Sequence[History]) -> float:
    """How far agents' rows for their own items lie from the mean among each item's raters. 0 is consensus."""
    items, rank = factors[0].shape
    sums, raters, squares = np.zeros((items, rank)), np.zeros(items), 0.0
    for own, (rated, _) in zip(factors, histories, strict=True):
        rows = own[rated].astype(np.float64)
        sums[rated] += rows
        raters[rated] += 1
        squares += float(np.vdot(rows, rows))
    return float(max(0.0, squares - ((sums**2).sum(axis=1) / raters.clip(1)).sum()) / rank)


def wmf_loss(
    vectors: Sequence[Floats],
    factors: Sequence[Floats],
    histories: Sequence[History],
    confidence: float,
) -> float:
    """The mean over all ratings of sqrt(c) |p . q - 1|."""
    errors = [
        np.sqrt(1 + confidence * np.abs(strengths)) * np.abs(q[rated] @ p - (strengths > 0))
        for p, q, (rated, strengths) in zip(vectors, factors, histories, strict=True)
    ]
    return float(np.concatenate(errors).mean())


def bpr_loss(
    vectors: Sequence[Floats],
    factors: Sequence[Floats],
    histories: Sequence[History],
    random: np.random.Generator,
) -> float | None:
    """The mean modelled chance that an unrated item is preferred to a rated one. 0.5 is a guess."""
    margins: list[NDArray[np.float32]] = []
    pairs = -(-BPR_PAIRS // len(histories))
    for p, q, (rated, _) in zip(vectors, factors, histories, strict=True):
        if 0 < len(rated) < len(q):
            # The r-th unrated item lies as many places further on as there are rated items before it.
            places = random.integers(len(q) - len(rated), size=pairs)
            unrated = places + np.searchsorted(np.sort(rated) - np.arange(len(rated)), places, side="right")
            margins.append((q[rated[random.integers(len(rated), size=pairs)]] - q[unrated]) @ p)
    return float(np.mean(1 - np.tanh(np.concatenate(margins) / 2)) / 2) if margins else None
