"""One cycle's pool: averaged with partners until it holds the swarm's mean contribution."""

from typing import NamedTuple

import numpy as np

from peermf.agent.pooled.crowd import Crowd
from peermf.agent.pooled.shares import Shares
from peermf.learning import census
from peermf.learning.history import Floats
from peermf.learning.model import Model
from peermf.learning.pool import canary_columns
from peermf.protocol.pooled import CENSUS_DRAWS, MAX_WEIGHT, PoolPart, Role
from peermf.protocol.quantise import Bits, Quantised, pack, quantise

NO_DRAW = 2**63 - 1
# By maturity, for a thousand members: the noise left in the sums at which a cycle may close. The first
# cycles can be rough, because each agent's error is its own and the next cycle averages it away. The last
# ones before the lasting noise rises must be fine, because the small steps after them keep their error.
SETTLED = ((0, 1, 2, 3, 3.6, 5.9, 6), (3.0, 2.0, 1.0, 1.0, 0.2, 0.2, 0.6))
LEAST_SETTLED = 0.3
# Where a typical item has more raters than this, their sum stands out from more noise.
MANY_RATERS = 210
USUAL_OVERLAP = 0.08
# Once a partner has closed, there are few left to settle with.
FOLLOWING = 4.0
# While the masks are this far from cancelled, rounding to four bits is lost in them.
COARSE = 8.0
LEAST_WEIGHT = 1e-3
MAX_MERGES = 100
# A member that many must call, since they cannot be called, has that many merges early in a cycle.
MAX_OWN_CALLS = 25
FRESH_MERGES = 2


class Offer(NamedTuple):
    """The pool as it was sent. Mixing subtracts exactly this, which is what keeps the swarm's sum."""

    part: PoolPart
    quantised: Quantised
    age: float
    shares_added: int = 0
    merges: int = 0


def portions(ours: Offer, theirs: Offer) -> tuple[float, float]:
    """How much of its own pool an agent parts with, and how much of its partner's it gets."""
    roles = ours.part.role, theirs.part.role
    return (1, 0) if roles == ("give", "take") else (0, 1) if roles == ("take", "give") else (0.5, 0.5)


def _canaries(offer: Offer) -> Floats:
    codes, scales, _ = offer.quantised
    columns = canary_columns(len(codes) - 1)
    per_weight: Floats = codes[:, -columns:] * (scales[-columns:] / offer.part.weight)
    return per_weight


class Cycle:
    def __init__(self, pool: Floats, crowd: Crowd, model: Model, spacing: int) -> None:
        """It only relays others' contributions until `join` is called."""
        self.pool = pool
        self.weight = 0.0
        self.age = 0.0
        self.spread: float | None = None
        self.draw = NO_DRAW
        self.merges = 0
        self.waiting = False
        """It has given its pool to a carrier, and got nothing since."""
        self.shares: Shares | None = None
        self._minima = np.full(CENSUS_DRAWS, census.NOBODY, np.uint16)
        self.members = 1.0
        self._crowd = crowd
        self._merges_since_shares = 0
        self._own_calls = 0
        self._settled = float(np.interp(model.maturity, *SETTLED))
        self._overlap = model.overlap if model.maturity else USUAL_OVERLAP
        self._spacing = spacing
        self._merged_at: dict[str, int] = {}
        self._shown_at: dict[str, int] = {}

    def join(self, shares: Shares, minima: census.Minima, draw: int) -> None:
        self.shares, self._minima, self.draw, self.weight = shares, minima, draw, 1.0

    @property
    def fresh(self) -> bool:
        """Whether the pool still holds much more of the agent's own contribution than of others'."""
        return self.shares is not None and self._merges_since_shares < FRESH_MERGES

    def merged_lately(self, peer_id: str) -> bool:
        return peer_id in self._merged_at and self.merges - self._merged_at[peer_id] < self._spacing

    def may_show(self, peer_id: str) -> bool:
        """Two looks with little between them would let a peer subtract one from the other."""
        since = self.merges - self._shown_at.get(peer_id, self.merges)
        return not self.merged_lately(peer_id) and not 0 < since < self._spacing

    @property
    def shares_out(self) -> bool:
        return self.shares is None or self.shares.all_out

    def offer(self, peer_id: str, dialled: bool, wish: Role = "mix") -> Offer:
        """It gives with its last share at the earliest, and takes only after that."""
        role = wish if self.shares_out and not self.waiting else "mix"
        if self.shares:
            self.shares.add_next(self.pool, peer_id, dialled, self.merges, self.members)
            if wish == "give" and self.shares.ends_with(peer_id, dialled):
                role = wish
        self._shown_at[peer_id] = self.merges
        bits: Bits = 4 if self.spread is None or self.spread > COARSE * self.goal else 8
        # What rounding leaves behind in a pool that is given away never reaches the sums.
        quantised = quantise(self.pool, 16 if role == "give" else bits)
        added = self.shares.added if self.shares else 0
        return Offer(self._part(quantised, role), quantised, self.age, added, self.merges)

    def result(self) -> PoolPart:
        return self._part(quantise(self.pool, 8), "mix")

    def receive(self, result: Offer) -> None:
        """Take another member's `result` for its own."""
        self.pool, self.weight, self.draw = result.quantised.values(), result.part.weight, result.part.draw
        self._count(np.frombuffer(result.part.census, "<u2"))

    def _part(self, quantised: Quantised, role: Role) -> PoolPart:
        return PoolPart(
            values=pack(quantised),
            bits=quantised.bits,
            role=role,
            weight=min(max(self.weight, -MAX_WEIGHT), MAX_WEIGHT),
            spread=self.spread,
            census=self._minima.astype("<u2", copy=False).tobytes(),
            draw=self.draw,
        )

    def mix(self, peer_id: str, dialled: bool, ours: Offer, theirs: Offer) -> None:
        gone, come = portions(ours, theirs)
        if come:
            theirs.quantised.add_to(self.pool, come)
        if gone:
            ours.quantised.add_to(self.pool, -gone)
        self.weight += come * theirs.part.weight - gone * ours.part.weight
        self.age = (self.age + theirs.age) / 2 + 1 if self.merges else theirs.age + 1
        self.draw = min(self.draw, theirs.part.draw)
        if theirs.part.census != ours.part.census or not self.merges:
            self._count(np.minimum(self._minima, np.frombuffer(theirs.part.census, "<u2")))
        self._measure_spread(ours, theirs)
        self.waiting = gone == 1 and ours.merges == self.merges
        self.merges += 1
        self._own_calls += dialled
        self._merged_at[peer_id] = self.merges
        self._shown_at.pop(peer_id, None)
        if self.shares:
            self._merges_since_shares += self.shares.all_out
            self.shares.mixed(peer_id, dialled, ours.shares_added)

    def _count(self, minima: census.Minima) -> None:
        self._minima = minima
        self.members = self._crowd.believable(census.count(minima))

    def _measure_spread(self, ours: Offer, theirs: Offer) -> None:
        if min(ours.part.weight, theirs.part.weight) < LEAST_WEIGHT:
            self.spread = theirs.part.spread if self.spread is None else self.spread
            return
        gap = (_canaries(ours) - _canaries(theirs)).ravel()
        measured = self.members * (float(gap.dot(gap)) / gap.size) ** 0.5 / 2
        # Two pools can agree by chance, so what both agents saw before counts too. A partner's word is
        # limited to what could have been true one exchange ago.
        before = measured if self.spread is None else self.spread
        claimed = before if theirs.part.spread is None else min(theirs.part.spread, 4 * max(before, measured))
        self.spread = min((before + claimed) / 4 + measured / 2, 1e15)

    @property
    def goal(self) -> float:
        thousands = self.members / 1000
        plenty = max(1.0, self.members * self._overlap / MANY_RATERS)
        return max(LEAST_SETTLED, float(self._settled * min(thousands, thousands**0.5) * plenty**0.5))

    def settled(self, slack: float = 1.0) -> bool:
        if self.weight < LEAST_WEIGHT or self.waiting:
            return False
        if self.merges >= MAX_MERGES and (slack > 1 or self._own_calls >= MAX_OWN_CALLS):
            return True  # someone keeps it stirred; the canaries will shrink the step
        return self.shares_out and self.spread is not None and self.spread < slack * self.goal
