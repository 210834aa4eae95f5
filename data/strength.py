"""Raw ratings and counts as strengths: about 1 for an ordinary like, at most 2, down to -1 for a dislike.

Each function looks at one user's values and the source's scale, so an agent can run it alone.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Kind = Literal["rating", "count", "binary"]

SEEN = 1.0
"""The strength of an item that was seen but not rated."""
DISLIKED = -1.0
LOVED = 1.5

HIGHEST_RATING = 100.0
_USUAL_TOPS = (1.0, 5.0, 10.0, 20.0, HIGHEST_RATING)
# In stars out of five: one and two are dislikes, three is lukewarm, four an ordinary like.
_OPINIONS = {0.2: DISLIKED, 0.4: -0.5, 0.5: -0.1, 0.6: 0.4, 0.8: 1.0, 1.0: LOVED}


def scale_of(ratings: ArrayLike) -> tuple[float, float]:
    """The ends of the usual rating scale that holds these ratings."""
    values = np.asarray(ratings)
    low, high = (float(end.reduce(values, initial=0)) for end in (np.fmin, np.fmax))
    return low, next((top for top in _USUAL_TOPS if high <= top), high)


def count_strengths(counts: ArrayLike) -> NDArray[np.float32]:
    """The logarithm of each count over that of the user's median count, so no obsession drowns the rest."""
    logs = np.log1p(np.maximum(np.nan_to_num(np.asarray(counts, np.float32), nan=1), 0))
    usual = float(np.median(logs[logs > 0])) if logs.any() else 1.0
    return np.clip(logs / usual, 0.25, 2).astype(np.float32)


def data_set_strengths(values: ArrayLike, kind: Kind, scale: tuple[float, float]) -> NDArray[np.float32]:
    """In a data set every rating is an interaction, so a low one is only a weaker one."""
    if kind == "count":
        return count_strengths(values)
    ratings = np.asarray(values, np.float32)
    if kind == "binary":
        return np.full(len(ratings), SEEN, np.float32)
    return np.where(np.isnan(ratings), SEEN, np.interp(ratings, scale, (0.5, 1.25))).astype(np.float32)


def personal_strength(rating: float | None, top: float = 5.0) -> float:
    """A person's own rating out of `top`: a low one is a dislike. None is seen but unrated."""
    if rating is None:
        return SEEN
    return float(np.interp(rating / top, list(_OPINIONS), list(_OPINIONS.values())))
