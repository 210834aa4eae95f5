"""What an agent knows of the swarm at first hand."""

from peermf.protocol.peer import Peer

RECENT_CONTACTS = 48
MOST_IDLE = 1024


class Crowd:
    def __init__(self) -> None:
        self.invited = 1
        """The highest member number seen on a certificate. No gossiped size is believed beyond it."""
        self._contacts = 0
        self._last_contact: dict[str, int] = {}  # oldest first
        self._idle: set[str] = set()

    def meet(self, peer: Peer) -> None:
        self.invited = max(self.invited, peer.number)
        self._contacts += 1
        self._last_contact.pop(peer.id, None)
        self._last_contact[peer.id] = self._contacts
        oldest = next(iter(self._last_contact))
        if self._last_contact[oldest] <= self._contacts - RECENT_CONTACTS:
            del self._last_contact[oldest]

    def note_idle(self, peer_id: str, idle: bool) -> None:
        self._idle.discard(peer_id)
        if idle:
            if len(self._idle) == MOST_IDLE:
                self._idle &= self._last_contact.keys()
            self._idle.add(peer_id)

    def __len__(self) -> int:
        """Distinct members met lately, who are likely to be online, less those with nothing to add."""
        return len(self._last_contact.keys() - self._idle)

    def believable(self, members: float) -> float:
        # The agent's own number may be the highest, hence the one.
        return max(1.0, min(members, self.invited + 1))
