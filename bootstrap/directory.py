"""The members that can be dialled, and where. Every operation takes constant time."""

from random import Random
from typing import NamedTuple

from peermf.node.neighbours import Contact


class _Entry(NamedTuple):
    contact: Contact
    expires: float


class Directory:
    """One entry per certified peer id, so its size is bounded by the creator's invitations."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._entries: list[_Entry] = []
        self._positions: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, contact: Contact, expires: float) -> None:
        self.remove(contact.id)
        self._positions[contact.id] = len(self._entries)
        self._entries.append(_Entry(contact, expires))

    def remove(self, peer_id: str) -> None:
        position = self._positions.pop(peer_id, None)
        if position is None:
            return
        last = self._entries.pop()
        if position < len(self._entries):
            self._entries[position] = last
            self._positions[last.contact.id] = position

    def find(self, peer_id: str) -> Contact | None:
        position = self._positions.get(peer_id)
        return None if position is None else self._entries[position].contact

    def holds(self, contact: Contact, beyond: float) -> bool:
        position = self._positions.get(contact.id)
        entry = None if position is None else self._entries[position]
        return entry is not None and entry.contact == contact and entry.expires > beyond

    def sample(self, count: int, now: float) -> list[Contact]:
        """Up to `count` random members. Expired entries are cleared out as they are drawn."""
        drawn = self._random.sample(self._entries, min(2 * count, len(self._entries)))
        for entry in drawn:
            if entry.expires < now:
                self.remove(entry.contact.id)
        return [entry.contact for entry in drawn if entry.expires >= now][:count]
