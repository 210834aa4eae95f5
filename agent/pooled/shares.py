"""A contribution leaves in masked shares: share j is contribution / J + N(j) - N(j - 1).

N(0) is zero and N(J) is the small noise that stays in the sums, so the large masks cancel.
"""

from collections.abc import Callable

import numpy as np

from peermf.agent.pooled.safeguards import Safeguards
from peermf.learning.history import Floats
from peermf.learning.noise import NoiseStream
from peermf.learning.pool import Contribution


class Shares:
    def __init__(
        self,
        contribution: Contribution,
        noise: NoiseStream,
        mask_noise: float,
        lasting_noise: Callable[[int, float], Floats | None],
        safeguards: Safeguards,
        debt: Floats | None = None,
    ) -> None:
        """`lasting_noise` turns merges and contributors so far into N(J)'s deviation, or None to wait."""
        self._contribution = contribution
        self._debt = debt  # in parts too: it holds an old mask, which must stay hidden under the new ones
        self._noise = noise
        self._mask_noise = mask_noise / safeguards.shares
        self._lasting_noise = lasting_noise
        self._count = safeguards.shares
        self._callers_left = safeguards.shares - safeguards.own_picks
        self.added = 0
        self.partners: set[str] = set()
        self.owed: Floats | None = None
        """The mask that is in the swarm's pools and has yet to be taken out."""

    @property
    def all_out(self) -> bool:
        return len(self.partners) == self._count

    def ends_with(self, peer_id: str, dialled: bool) -> bool:
        """Whether the last share is in the pool, and this partner would get it."""
        return self.added == self._count and self._suits(peer_id, dialled)

    def withheld_from(self, peer_id: str) -> bool:
        """A share meant for a partner of the agent's own choice is not shown to a caller meanwhile."""
        return self.added > len(self.partners) and not self._suits(peer_id, dialled=False)

    def add_next(self, pool: Floats, peer_id: str, dialled: bool, merges: int, company: float) -> None:
        """Only once the last share has been mixed away: shares that pile up would unmask each other."""
        if self.added > len(self.partners) or not self._suits(peer_id, dialled):
            return
        last = self.added + 1 == self._count
        deviation = self._lasting_noise(merges, company) if last else self._mask_noise
        if deviation is None:
            return
        mask = self._noise.normal((len(pool), pool.shape[1]), deviation)
        self._contribution.add_to(pool, 1 / self._count)
        pool += mask
        if self._debt is not None:
            pool += self._debt / self._count
        if self.owed is not None:
            pool -= self.owed
        self.owed = None if last else mask
        self.added += 1

    def unsent_noise(self) -> Floats | np.float32:
        unpaid = np.float32(0) if self._debt is None else self._debt * (1 - self.added / self._count)
        return unpaid if self.owed is None else unpaid - self.owed

    def mixed(self, peer_id: str, dialled: bool, added_when_sent: int) -> None:
        if added_when_sent > len(self.partners) and self._suits(peer_id, dialled):
            self.partners.add(peer_id)
            self._callers_left -= not dialled

    def _suits(self, peer_id: str, dialled: bool) -> bool:
        return not self.all_out and peer_id not in self.partners and (dialled or self._callers_left > 0)
