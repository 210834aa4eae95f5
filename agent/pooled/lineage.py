"""Telling whether a partner holds the same model, and when to give up one's own for it.

No choice here looks at the user's history: peers can see the choice, and could probe the history with it.
"""

from functools import lru_cache

import numpy as np

from peermf.learning.history import Floats
from peermf.learning.noise import public_normal
from peermf.protocol.pooled import FINGERPRINT_BYTES, Standing

VOTERS = 5
VOTE_LASTS_CALLS = 8
ALIKE = 0.5
SIGNS_SEED = -2


@lru_cache(maxsize=1)
def _signs(items: int) -> Floats:
    signs: Floats = np.copysign(np.float32(1), public_normal(SIGNS_SEED, (1, items))[0])
    return signs


def fingerprint(factors: Floats) -> bytes:
    """A public random projection of Q, so that the angle between two copies can be told without them."""
    signed = (factors * _signs(factors.shape[1])).ravel()
    whole = len(signed) - len(signed) % FINGERPRINT_BYTES
    sums = signed[:whole].reshape(-1, FINGERPRINT_BYTES).sum(axis=0)
    sums[: len(signed) - whole] += signed[whole:]
    return bytes(np.rint(sums * (127 / max(float(np.abs(sums).max()), 1e-20))).astype(np.int8))


def likeness(first: bytes, second: bytes) -> float:
    both = np.frombuffer(first + second, np.int8).astype(np.float32).reshape(2, -1)
    (own, shared), (_, other) = (both @ both.T).tolist()
    return float(shared / max(own * other, 1.0) ** 0.5)


def outranks(theirs: Standing, ours: Standing, their_members: float) -> bool:
    """A model learned from far more people wins; otherwise the later one does."""
    if max(their_members, ours.members) > 2 * min(their_members, ours.members) > 0:
        return their_members > ours.members
    return (theirs.cycle, theirs.line) > (ours.cycle, ours.line)


class Votes:
    """The models of the last few distinct partners. A few liars are outvoted; a majority is followed."""

    def __init__(self) -> None:
        self._calls = 0
        self._votes: dict[str, tuple[int | None, int]] = {}  # a foreign line or None, and when

    def called(self) -> None:
        self._calls += 1

    def record(self, peer_id: str, foreign_line: int | None) -> None:
        self._votes.pop(peer_id, None)
        self._votes[peer_id] = (foreign_line, self._calls)
        if len(self._votes) > VOTERS:
            del self._votes[next(iter(self._votes))]

    def favour(self, line: int, outranking: bool) -> bool:
        lines = [vote for vote, call in self._votes.values() if self._calls - call <= VOTE_LASTS_CALLS]
        if outranking:
            return 2 * (len(lines) - lines.count(None)) > len(lines)
        return lines.count(line) >= max(3, len(lines) - 1)

    def changed_model(self) -> None:
        self._votes = {peer_id: (None, call) for peer_id, (_, call) in self._votes.items()}
