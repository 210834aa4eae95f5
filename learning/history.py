"""What one user did, in the form that losses take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]


class History(NamedTuple):
    items: Indices
    """Distinct positions in the catalogue."""
    strengths: Floats
    """About 1 for an ordinary like, at most 2. Negative, down to -1, for a dislike."""

    @property
    def liked(self) -> Indices:
        return self.items[self.strengths > 0]


NO_HISTORY = History(np.empty(0, np.intp), np.empty(0, np.float32))
