"""What an agent knows of the swarm at first hand."""

from peermf.protocol.peer import Peer

RECENT_CONTACTS = 48


class Crowd:
    def __init__(self) -> None:
        self.invited = 1
        """The highest member number seen on a certificate. No gossiped size is believed beyond it."""
        self._contacts = 0
        self._last_contact: dict[str, int] = {}  # oldest first

    def meet(self, peer: Peer) -> None:
        self.invited = max(self.invited, peer.number)
        self._contacts += 1
        self._last_contact.pop(peer.id, None)
        self._last_contact[peer.id] = self._contacts
        oldest = next(iter(self._last_contact))
        if self._last_contact[oldest] <= self._contacts - RECENT_CONTACTS:
            del self._last_contact[oldest]

    def __len__(self) -> int:
        """Distinct members met lately, who are therefore likely to be online."""
        return len(self._last_contact)

    def believable(self, members: float) -> float:
        # The agent's own number may be the highest, hence the one.
        return max(1.0, min(members, self.invited + 1))
