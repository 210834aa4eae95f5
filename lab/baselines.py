"""What a swarm is compared with: popularity, and models trained with all the data in one place."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product

import numpy as np

from peermf.lab.datasets import Split
from peermf.lab.metrics import LIST_LENGTH, Ranking, accuracy
from peermf.learning.history import Floats, History
from peermf.learning.ranking import top_items

Model = tuple[Floats, Floats]
"""P and Q."""

ALS_SWEEPS = 12
ALS_CONFIDENCES = (2.0, 10.0)
# In units of (1 + confidence) times the matrix's largest singular value, so that they fit any data set.
ALS_REGULARISERS = (0.02, 0.07, 0.15)
BPR_EPOCHS = 150
BPR_STEP = 0.04
BPR_REGULARISERS = (0.008, 0.025)


def rank_items(scores: Iterable[Floats], histories: Sequence[History], count: int) -> list[Ranking]:
    rankings = []
    for user_scores, history in zip(scores, histories, strict=True):
        best = top_items(user_scores, history.items, count)
        rankings.append(Ranking(best, user_scores[best]))
    return rankings


def popularity(split: Split, count: int = LIST_LENGTH) -> list[Ranking]:
    raters = np.bincount(split.train.item_index, minlength=split.items).astype(np.float32)
    return rank_items([raters] * len(split.histories), split.histories, count)


def central(
    split: Split, loss: str = "wmf", rank: int = 20, seed: int = 0, count: int = LIST_LENGTH
) -> list[Ranking]:
    """WMF by alternating least squares or BPR by SGD, tuned on a tenth of the training set."""
    candidates: list[Callable[[Split, int, int], Model]]
    if loss == "bpr":
        candidates = [partial(fit_bpr, regulariser=value) for value in BPR_REGULARISERS]
    else:
        grid = product(ALS_CONFIDENCES, ALS_REGULARISERS)
        candidates = [partial(fit_wmf, confidence=alpha, regulariser=value) for alpha, value in grid]

    def rankings(fit: Callable[[Split, int, int], Model], data: Split) -> list[Ranking]:
        users, items = fit(data, rank, seed)
        return rank_items((items @ user for user in users), data.histories, count)

    tuning = split.validation(seed)
    if len(tuning.test):
        candidates.sort(key=lambda fit: -accuracy(rankings(fit, tuning), tuning.held_out, count).ndcg)
    return rankings(candidates[0], split)


def fit_wmf(split: Split, rank: int, seed: int, *, confidence: float, regulariser: float) -> Model:
    by_user = split.histories
    by_item = _transposed(by_user, split.items)
    ridge = regulariser * (1 + confidence) * _largest_singular_value(split)
    users, items = initial_model(split, rank, seed)
    for _ in range(ALS_SWEEPS):
        users = _least_squares(by_user, items, confidence, ridge)
        items = _least_squares(by_item, users, confidence, ridge)
    return users, items


def fit_bpr(split: Split, rank: int, seed: int, *, regulariser: float) -> Model:
    # Imported here so that the other baselines need no compiler.
    from peermf.learning.direct_losses import SampledLoss

    loss = SampledLoss(pairwise=True, step=BPR_STEP, cross_loss=0, regulariser=regulariser, negatives=2)
    random = np.random.default_rng(seed)
    users, items = initial_model(split, rank, seed)
    for epoch in range(BPR_EPOCHS):
        step, first_seed = BPR_STEP * (1 - epoch / BPR_EPOCHS), int(random.integers(2**62))
        for user in random.permutation(len(users)).tolist():
            loss.learn(users[user], items, split.histories[user], step, first_seed + user)
    return users, items


def initial_model(split: Split, rank: int, seed: int) -> Model:
    random = np.random.default_rng(seed)
    draw = np.float32(0.1) * random.standard_normal((len(split.histories) + split.items, rank), np.float32)
    return draw[: len(split.histories)], draw[len(split.histories) :]


def _least_squares(rows: Sequence[History], fixed: Floats, confidence: float, ridge: float) -> Floats:
    """Hu, Koren and Volinsky's Equation 4, for each row."""
    rank = fixed.shape[1]
    common = fixed.T @ fixed + ridge * np.eye(rank, dtype=np.float32)
    solved = np.zeros((len(rows), rank), np.float32)
    for row, (columns, strengths) in enumerate(rows):
        if len(columns):
            rated, extra = fixed.take(columns, axis=0), confidence * strengths
            solved[row] = np.linalg.solve(common + (rated.T * extra) @ rated, (1 + extra) @ rated)
    return solved


def _transposed(histories: Sequence[History], items: int) -> list[History]:
    columns, strengths = (np.concatenate(part) for part in zip(*histories, strict=True))
    users = np.repeat(np.arange(len(histories)), [len(history.items) for history in histories])
    order = np.argsort(columns, kind="stable")
    cuts = np.searchsorted(columns[order], np.arange(1, items))
    return list(map(History, np.split(users[order], cuts), np.split(strengths[order], cuts)))


def _largest_singular_value(split: Split) -> float:
    users, items = split.train.user_index, split.train.item_index
    vector, growth = np.ones(split.items), 1.0
    for _ in range(5):
        vector[:] = np.bincount(items, np.bincount(users, vector[items])[users], split.items)
        growth = float(np.linalg.norm(vector))
        vector /= growth
    return float(np.sqrt(growth))
