"""A node that finds other members: through entry addresses at first, then by greeting its neighbours."""

import asyncio
import time
from contextlib import suppress
from random import Random

from peermf.node import logs
from peermf.node.address import is_wildcard, may_dial, split_address
from peermf.node.channel import Reply
from peermf.node.client import Silence
from peermf.node.description import Swarm
from peermf.node.identity import ANYONE, SERVICE
from peermf.node.invitation import Invitation
from peermf.node.metrics import Measure
from peermf.node.neighbours import PASSED_ON, Contact, Neighbours
from peermf.node.node import GREET, LOCATE, Node
from peermf.node.server import Caller
from peermf.node.settings import AGENT_PORT, NetworkSettings
from peermf.node.store import Store
from peermf.protocol.codec import decode, encode
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.membership import MAX_GREETING_BYTES, Greeting, Search, Welcome
from peermf.protocol.peer import Peer

ENOUGH_NEIGHBOURS = 8
FIRST_RETRY_SECONDS = 0.25
LAST_RETRY_SECONDS = 30.0


class Member(Node):
    usual_port = AGENT_PORT

    def __init__(self, invitation: Invitation, settings: NetworkSettings, store: Store | None = None) -> None:
        super().__init__(invitation, settings, store)
        if self.peer.number == SERVICE:
            raise UserError("this invitation is for a bootstrap service: ask the creator for a member's")
        self.random = Random()
        self.neighbours = Neighbours(self.peer.id, self.random, settings.neighbours)
        self.public_address: str | None = None
        self.entry_failure: str | None = None
        """Why no entry address answered, the last time that they were tried."""
        self.registered = False
        self.rejection: Refusal | None = None
        """A refusal that only the owner can cure, until a greeting succeeds again."""
        self._called_back: bool | None = None
        self._greetings: set[asyncio.Task[None]] = set()
        self.open_route(GREET, self._welcome, MAX_GREETING_BYTES)

    @property
    def entries(self) -> list[Contact]:
        addresses = dict.fromkeys((*self.settings.join, *self.swarm.description.bootstrap))
        return [Contact(ANYONE, address) for address in addresses]

    @property
    def reachable(self) -> bool | None:
        """Whether others can dial this node; None until someone has tried."""
        if self.settings.dial_out_only:
            return False
        return self._called_back if self._called_back is not None else self.was_called or None

    async def start(self) -> None:
        await super().start()
        self.tasks.spawn(self.stay_registered())

    async def met(self, peer: Peer) -> None:
        """Called after each greeting to or from another member."""

    def fill_places(self) -> None:
        self._greet_all(self.neighbours.candidates())

    def tend(self) -> None:
        """Once a turn: sends the greetings that are due, and hangs up on former neighbours."""
        self._greet_all(self.neighbours.greetings_due())
        if len(self._client) > len(self.neighbours):
            self._client.hang_up(lambda contact: contact.id not in self.neighbours)

    async def greetings_done(self) -> None:
        while self._greetings:
            await asyncio.wait(self._greetings)

    async def locate(self, peer_id: str) -> Contact | None:
        """Asks the bootstrap services where one member is."""
        for entry in self.entries:
            with suppress(Refusal, Silence):
                reply = await self.request(entry, LOCATE, encode(Search(id=peer_id)), MAX_GREETING_BYTES)
                for contact in self._usable(decode(Welcome, reply.body).contacts, reply.host):
                    if contact.id == peer_id:
                        return contact
        return None

    async def register(self) -> float | None:
        """Greets every entry address. Returns the seconds until one wants it again; None if none answered."""
        outcomes = await asyncio.gather(*map(self._register_at, self.entries))
        waits = [outcome for outcome in outcomes if isinstance(outcome, float)]
        failure = None if waits else "; ".join(map(str, outcomes)) or "the swarm names none: use --join"
        if failure and failure != self.entry_failure:
            logs.warn("no bootstrap service answers", cause=failure, neighbours=len(self.neighbours))
        elif waits and not self.registered:
            logs.event("joined", address=self.public_address, reachable=self.reachable)
        self.registered, self.entry_failure = bool(waits), failure
        return min(waits, default=None)

    async def stay_registered(self, after: float = 0.0) -> None:
        """Also refills a bootstrap service that restarted empty."""
        await asyncio.sleep(after)
        retry = FIRST_RETRY_SECONDS
        while True:
            asked = time.monotonic()
            wait = await self.register() if not self._capped() else None
            self.fill_places()
            retry = min(1.5 * retry, LAST_RETRY_SECONDS)
            await asyncio.sleep(min(retry * self.random.uniform(0.7, 1), wait or retry))
            if wait is None:
                continue
            # While short of neighbours ask again soon; otherwise only when the service wants it.
            due = asked + wait * self.random.uniform(0.8, 1)
            while (
                len(self.neighbours) >= min(self.neighbours.size, ENOUGH_NEIGHBOURS)
                and time.monotonic() < due
            ):
                retry = FIRST_RETRY_SECONDS
                await asyncio.sleep(min(due - time.monotonic(), 5.0))

    def waiting_for(self) -> str | None:
        if self.rejection and not self.neighbours:
            return f"The swarm refuses this agent: {self.rejection.detail}."
        if self.neighbours or not self.neighbours.size:
            return None
        if not self.registered:
            return f"Waiting for the bootstrap service ({self.entry_failure or 'calling it now'})."
        return "Waiting for another member that accepts connections."

    def measures(self) -> list[Measure]:
        return [
            *super().measures(),
            Measure("neighbours", "Members that this one dials.", len(self.neighbours)),
            Measure("reachable", "1 if other members can dial this one.", bool(self.reachable)),
        ]

    def note_refusal(self, contact: Contact, refusal: Refusal) -> None:
        if refusal.reason not in ("version", "settings", "revoked"):
            logs.debug("refused", peer=contact.id, reason=refusal.reason)
            return
        if not self.rejection:
            logs.warn("refused", address=contact.address, reason=refusal.reason, detail=refusal.detail)
        self.rejection = refusal

    def _capped(self) -> bool:
        return not self.traffic.allows(MAX_GREETING_BYTES)

    def _check_cap(self) -> None:
        if self._capped():
            raise Refusal("busy", "this member's traffic cap is used up for today")

    def _greet_all(self, contacts: list[Contact]) -> None:
        for contact in contacts:
            task = self.tasks.spawn(self._greet_neighbour(contact))
            self._greetings.add(task)
            task.add_done_callback(self._greetings.discard)

    async def _greet_neighbour(self, contact: Contact) -> None:
        try:
            # A member is asked to call back only while nothing else has told us.
            ask = self.reachable is None and len(self._greetings) == 1
            reply, welcome = await self._greet(contact, call_back=ask)
            if reply.peer.number == SERVICE or not self.welcomes(contact):
                raise Refusal("malformed", "that node is not a member")
        except (Refusal, Silence):
            self.neighbours.failed(contact.id)
            self._release(contact)
        else:
            self.neighbours.greeted(contact, self._usable(welcome.contacts, reply.host)[:PASSED_ON])
            await self.met(reply.peer)
        self.fill_places()

    async def _register_at(self, entry: Contact) -> float | str:
        try:
            reply, welcome = await self._greet(entry, call_back=True)
        except (Refusal, Silence) as error:
            return f"{entry.address}: {error}"
        finally:
            self._release(entry)
        contacts = self._usable(welcome.contacts, reply.host)
        if reply.peer.number != SERVICE:
            contacts.append(Contact(reply.peer.id, entry.address))
        self.neighbours.hear(entry.address, contacts)
        return welcome.again_in

    async def _greet(self, contact: Contact, call_back: bool) -> tuple[Reply, Welcome]:
        host, port = split_address(self.settings.advertise) if self.settings.advertise else (None, None)
        greeting = Greeting(
            host=host or (None if is_wildcard(self.settings.host) else self.settings.host),
            port=self.port and (port or self.port),
            contacts={} if contact.id == ANYONE else dict(self.neighbours.sample()),
            call_back=call_back,
        )
        try:
            reply = await self.request(contact, GREET, encode(greeting), MAX_GREETING_BYTES)
        except Refusal as refusal:
            self.note_refusal(contact, refusal)
            raise
        welcome = decode(Welcome, reply.body)
        self.rejection = None
        if welcome.address and may_dial(welcome.address, reply.host):
            self.public_address = welcome.address
        if call_back and welcome.reachable is not None:
            self._called_back = welcome.reachable
        return reply, welcome

    async def _welcome(self, caller: Caller, body: bytes) -> bytes:
        greeting = decode(Greeting, body)
        peer = caller.peer
        address = self._offered_address(caller, greeting)
        reachable = None
        if greeting.call_back:
            reachable = address is not None and await self._call_back(Contact(peer.id, address))
        welcome = Welcome(contacts=dict(self.neighbours.sample()), address=address, reachable=reachable)
        if peer.number != SERVICE and peer != self.peer:
            self._called_back = True
            heard = self._usable(greeting.contacts, caller.host)[:PASSED_ON]
            self.neighbours.introduced(peer.id, None if reachable is False else address, heard)
            self.fill_places()
            await self.met(peer)
        return encode(welcome)

    def _usable(self, contacts: dict[str, str], teller: str) -> list[Contact]:
        named = [Contact(*entry) for entry in contacts.items()]
        return [contact for contact in named if self.welcomes(contact) and may_dial(contact.address, teller)]

    async def _take(self, swarm: Swarm) -> None:
        await super()._take(swarm)
        for peer_id in swarm.description.revoked:
            self.neighbours.forget(peer_id)
