"""In a large swarm, half of the members carry a cycle's pools while the masks cancel, and the rest wait.

Those exchanges only average, so half as many pools need half as many of them. The halves take turns.
"""

from zlib import crc32

from peermf.agent.pooled.crowd import Crowd
from peermf.agent.pooled.cycle import Cycle
from peermf.protocol.pooled import Role, Standing

# In a smaller swarm, too few of an agent's neighbours might be carriers and online.
FEWEST_MEMBERS = 150
# An agent that nobody has called during this many of its own calls might never be woken, so it does not wait.
UNCALLED = 12
# A cycle's carriers waited through the last one, so this many first merges go to waking them.
WAKING_MERGES = 2


def carries(peer_id: str, standing: Standing) -> bool:
    """Anyone can work it out, so an agent knows whom to call without asking."""
    return (crc32(peer_id.encode()) + standing.cycle) % 2 == 0


class Duty:
    def __init__(self, crowd: Crowd) -> None:
        self.own_id: str | None = None
        self._crowd = crowd
        self._calls_since_called = UNCALLED

    def dialled(self) -> None:
        self._calls_since_called += 1

    def called(self) -> None:
        self._calls_since_called = 0

    def applies(self, standing: Standing) -> bool:
        return (standing.members or self._crowd.invited) >= FEWEST_MEMBERS

    def role(self, standing: Standing, to_carrier: bool) -> Role:
        """What the agent would do with a partner, once its shares are out."""
        if not self.applies(standing):
            return "mix"
        if self.own_id is None or carries(self.own_id, standing) or self._calls_since_called >= UNCALLED:
            return "take"
        return "give" if to_carrier else "mix"

    def prefers(self, peer_id: str, standing: Standing, cycle: Cycle | None) -> bool:
        sharing = cycle is not None and cycle.merges >= WAKING_MERGES and not cycle.shares_out
        return sharing or not self.applies(standing) or carries(peer_id, standing)
