"""Whom to call, and when. No I/O and no clock, so the daemon and the simulator share it.

A driver takes a *turn* whenever `Pace.due` comes:

    for contact in neighbours.greetings_due():  # may run side by side; each must end in one of:
        neighbours.greeted(contact, their_sample)  # the callee did `introduced(...)` and sent `sample()`
        neighbours.failed(contact.id)
    contact = neighbours.pick(core.wants)  # then `met` on both sides, or `failed` after silence
    pace.dialled(now)  # and the callee does `pace.called(now)`

Only an address that has answered a greeting becomes a neighbour, so gossip alone displaces nobody.
"""

from collections.abc import Callable, Iterable
from random import Random
from typing import NamedTuple

NEIGHBOURS = 16
MAX_HEARD = 96
MAX_DROPPED = 48
PASSED_ON = 8
FAILURES_TO_DROP = 3
# A new neighbour costs a TLS handshake, which is worth five to ten exchanges of CPU.
EXCHANGES_PER_REPLACEMENT = 64
TURNS_PER_RETRY = 4

JITTER = 0.2
RESTING_SLOWDOWN = 60
MAX_INTERVALS_WITHOUT_DIALLING = 4


class Contact(NamedTuple):
    id: str
    address: str


class Neighbours:
    """Each peer id is in at most one of three places: a neighbour, heard of, or dropped."""

    def __init__(self, own_id: str, random: Random, size: int = NEIGHBOURS) -> None:
        self.size = size
        self._own_id = own_id
        self._random = random
        self._working: dict[str, Contact] = {}  # oldest first
        self._by_recency: list[str] = []  # the same ids, least recently met first
        self._heard: dict[str, tuple[Contact, str]] = {}  # with who told us
        self._dropped: dict[str, Contact] = {}
        self._failures: dict[str, int] = {}  # in a row, of neighbours and dropped peers
        self._greeting: set[str] = set()
        self._back: list[str] = []  # dropped peers that showed a sign of life
        self._retries_owed = 0
        self._turns = random.randrange(TURNS_PER_RETRY)
        self._exchanges = random.randrange(EXCHANGES_PER_REPLACEMENT)

    def __len__(self) -> int:
        return len(self._working)

    def __contains__(self, peer_id: str) -> bool:
        return peer_id in self._working

    @property
    def contacts(self) -> list[Contact]:
        return list(self._working.values())

    @property
    def reserve(self) -> list[Contact]:
        return [*self._dropped.values(), *(contact for contact, _ in self._heard.values())]

    @property
    def suspects(self) -> list[Contact]:
        return [contact for contact in self._working.values() if contact.id in self._failures]

    def pick(self, allowed: Callable[[str], bool] = lambda _: True) -> Contact | None:
        """A random unsuspected neighbour, from the half met least lately if any of them is allowed."""
        order = self._by_recency
        if not order:
            return None
        start = int(self._random.random() * ((len(order) + 1) // 2))
        for peer_id in order[start::-1] + order[start + 1 :]:
            if peer_id not in self._failures and allowed(peer_id):
                self._touch(peer_id)
                return self._working[peer_id]
        return None

    def met(self, peer_id: str) -> None:
        """An exchange was completed, in either role."""
        self._exchanges += 1
        if peer_id in self._working:
            self._touch(peer_id)
        elif peer_id in self._dropped and peer_id not in self._back:
            self._back.append(peer_id)

    def failed(self, peer_id: str) -> None:
        """A call or a greeting got no answer. A suspect gets greetings, not calls, until it answers."""
        self._greeting.discard(peer_id)
        self._heard.pop(peer_id, None)
        if peer_id not in self._working and peer_id not in self._dropped:
            return
        self._failures[peer_id] = self._failures.get(peer_id, 0) + 1
        if peer_id in self._working and self._failures[peer_id] >= FAILURES_TO_DROP:
            self._dropped[peer_id] = self._retire(peer_id)
            if len(self._dropped) > MAX_DROPPED:
                self.forget(max(self._dropped, key=self._failures.__getitem__))

    def forget(self, peer_id: str) -> None:
        if peer_id in self._working:
            self._retire(peer_id)
        self._heard.pop(peer_id, None)
        self._dropped.pop(peer_id, None)
        self._failures.pop(peer_id, None)

    def greetings_due(self) -> list[Contact]:
        """Call once a turn: suspects, dropped peers to retry, and candidates for a free or stale place."""
        self._turns += 1
        retry_turn = self._turns % TURNS_PER_RETRY == 0
        due = self.suspects if self._failures else []
        if self._dropped:
            retries = self._retries_owed + (retry_turn or not self._working)
            chosen = self._random.sample(list(self._dropped), min(retries, len(self._dropped)))
            due += [self._dropped[peer_id] for peer_id in self._back + chosen if peer_id in self._dropped]
        self._back.clear()
        self._retries_owed = 0
        due = due and self._begin(due)

        stale = self._exchanges >= EXCHANGES_PER_REPLACEMENT
        if stale:
            self._exchanges = 0
        newcomers = self.candidates(at_least=int(stale))
        if not newcomers and self._working and (stale or (retry_turn and len(self) < self.size)):
            # Nobody new is known, so ask a neighbour who else there is.
            newcomers = self._begin([self._random.choice(self.contacts)])
        return due + newcomers

    def candidates(self, at_least: int = 0) -> list[Contact]:
        """Addresses to greet for the free places. A driver in a hurry may also call this between turns."""
        on_their_way = sum(map(self._heard.__contains__, self._greeting))
        wanted = max(self.size - len(self._working) - on_their_way, at_least)
        if wanted <= 0:
            return []
        untried = [contact for contact, _ in self._heard.values() if contact.id not in self._greeting]
        return self._begin(self._random.sample(untried, min(wanted, len(untried))))

    def greeted(self, contact: Contact, sample: Iterable[Contact] = ()) -> None:
        """It answered our greeting at this address, so it becomes or stays a neighbour."""
        self._greeting.discard(contact.id)
        self._failures.pop(contact.id, None)
        self._heard.pop(contact.id, None)
        if self._dropped.pop(contact.id, None):
            # One that comes back hints that a split has healed, so the others are tried sooner.
            self._retries_owed += 2
        if contact.id not in self._working:
            if len(self._working) >= self.size:
                self._make_room()
            self._by_recency.insert(0, contact.id)
        self._working[contact.id] = contact
        self.hear(contact.id, sample)

    def introduced(self, peer_id: str, address: str | None, sample: Iterable[Contact] = ()) -> None:
        """It greeted us. Its word on its own address, None if it cannot be dialled, outranks gossip."""
        self.hear(peer_id, sample)
        if address is None or peer_id == self._own_id:
            return
        contact = Contact(peer_id, address)
        if peer_id in self._working:
            self._working[peer_id] = contact
        elif peer_id in self._dropped:
            self._dropped[peer_id] = contact
            if peer_id not in self._back:
                self._back.append(peer_id)
        else:
            self._note(contact, peer_id)

    def hear(self, source: str, sample: Iterable[Contact]) -> None:
        """Gossip. It replaces what `source` said before, so one source cannot fill the reserve."""
        for peer_id in [peer_id for peer_id, (_, teller) in self._heard.items() if teller == source]:
            if peer_id != source and peer_id not in self._greeting:
                del self._heard[peer_id]
        for contact in sample:
            if contact.id in self._dropped:
                if contact != self._dropped[contact.id] and contact.id not in self._back:
                    self._dropped[contact.id] = contact
                    self._back.append(contact.id)
            elif not (contact.id == self._own_id or contact.id in self._working or contact.id in self._heard):
                self._note(contact, source)

    def sample(self) -> list[Contact]:
        """What to pass on in a greeting or its answer: only addresses that work."""
        sound = self.contacts
        if self._failures:
            sound = [contact for contact in sound if contact.id not in self._failures]
        return self._random.sample(sound, min(PASSED_ON, len(sound)))

    def _begin(self, contacts: list[Contact]) -> list[Contact]:
        fresh = [contact for contact in dict.fromkeys(contacts) if contact.id not in self._greeting]
        self._greeting.update(contact.id for contact in fresh)
        return fresh

    def _note(self, contact: Contact, source: str) -> None:
        self._heard[contact.id] = (contact, source)
        if len(self._heard) > MAX_HEARD:
            del self._heard[next(iter(self._heard))]

    def _make_room(self) -> None:
        if suspects := self.suspects:
            for _ in range(FAILURES_TO_DROP - self._failures[suspects[0].id]):
                self.failed(suspects[0].id)
        else:
            oldest = self._retire(next(iter(self._working)))
            self._note(oldest, oldest.id)

    def _retire(self, peer_id: str) -> Contact:
        self._by_recency.remove(peer_id)
        return self._working.pop(peer_id)

    def _touch(self, peer_id: str) -> None:
        self._by_recency.remove(peer_id)
        self._by_recency.append(peer_id)


class Pace:
    """Dial about one interval after the last exchange in either role, which evens out exchanges."""

    def __init__(self, random: Random, now: float) -> None:
        self._random = random
        self._last_exchange = self._last_dial = now
        self._intervals = random.random()  # agents started together must not dial together

    def due(self, interval: float) -> float:
        """When to take the next turn. Being called postpones it, but not for ever."""
        return min(
            self._last_exchange + self._intervals * interval,
            self._last_dial + MAX_INTERVALS_WITHOUT_DIALLING * interval,
        )

    def called(self, now: float) -> None:
        self._last_exchange = now
        self._intervals = self._random.uniform(1 - JITTER, 1 + JITTER)

    def dialled(self, now: float) -> None:
        """A turn is over, whether or not it led to an exchange."""
        self.called(now)
        self._last_dial = now
