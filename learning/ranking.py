"""From scores to a list."""

import numpy as np

from peermf.learning.history import Floats, Indices


def top_items(scores: Floats, seen: Indices, count: int) -> Indices:
    """The best `count` items outside `seen`, best first; fewer if the catalogue runs out."""
    wanted = min(count + len(seen), len(scores))
    if count == 0 or wanted == 0:
        return np.empty(0, np.intp)
    best = np.argpartition(scores, -wanted)[-wanted:]
    best = best[~np.isin(best, seen)]
    return best[np.lexsort((best, -scores[best]))][:count]
