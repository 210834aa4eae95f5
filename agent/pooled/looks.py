"""Limits how often one caller sees the pool while the agent's own shares are still fresh in it."""

import msgpack

# A caller earns one look in this many of the agent's contributions, and can save up one more.
CONTRIBUTIONS_PER_LOOK = 3
# Among this many or fewer, each pair must meet in most cycles, so a look is earned in every one. With less,
# all could be waiting for a partner who still has a look.
CLOSE_KNIT = 20


class Looks:
    """An honest neighbour seldom meets the limit. One that calls all the time gains nothing by it."""

    def __init__(self, stored: bytes = b"\x80") -> None:
        # By peer: the contribution by which its looks are paid off. Older debts are forgotten.
        self._debts: dict[str, int] = msgpack.unpackb(stored)
        self._contribution = 0
        self._this_cycle: set[str] = set()

    def begin(self, contribution: int) -> None:
        self._contribution = contribution
        self._this_cycle = set()
        self._debts = {peer_id: until for peer_id, until in self._debts.items() if until > contribution}

    def take(self, peer_id: str, invited: int) -> bool:
        until = self._debts.get(peer_id, self._contribution)
        if peer_id in self._this_cycle or until > self._contribution + CONTRIBUTIONS_PER_LOOK:
            return False
        self._this_cycle.add(peer_id)
        self._debts[peer_id] = until + (CONTRIBUTIONS_PER_LOOK if invited > CLOSE_KNIT else 1)
        return True

    def to_bytes(self) -> bytes:
        return msgpack.packb(self._debts)
