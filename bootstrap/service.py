"""Introduces members to each other. It has no route that takes a factor, a gradient or a rating."""

import time
from random import Random

from peermf.bootstrap.directory import Directory
from peermf.node.address import split_address
from peermf.node.description import BOOTSTRAP_PORT, Swarm
from peermf.node.identity import SERVICE
from peermf.node.invitation import Invitation
from peermf.node.metrics import Measure
from peermf.node.neighbours import Contact
from peermf.node.node import GREET, LOCATE, Node
from peermf.node.server import Caller
from peermf.node.service import until_signalled
from peermf.node.settings import NetworkSettings
from peermf.protocol.codec import decode, encode
from peermf.protocol.errors import UserError
from peermf.protocol.membership import MAX_GREETING_BYTES, Greeting, Search, Welcome

INTRODUCTIONS = 24
# Members register again less often as the swarm grows, which holds the service's load at this rate.
REGISTRATIONS_PER_SECOND = 5
LONGEST_LEASE = 86400.0
LEASES_BEFORE_EXPIRY = 3
JUST_REACHED = 0.5  # of a lease


def lease_for(members: int) -> float:
    return min(members / REGISTRATIONS_PER_SECOND, LONGEST_LEASE)


class Bootstrap(Node):
    shortest_lease = 60.0

    def __init__(self, invitation: Invitation, settings: NetworkSettings) -> None:
        super().__init__(invitation, settings)
        if self.peer.number != SERVICE:
            raise UserError(
                "this is a member's invitation: make the service's with `peermf invite --bootstrap`"
            )
        self.directory = Directory(Random())
        self.registrations = 0
        self.open_route(GREET, self._register, MAX_GREETING_BYTES)
        self.route(LOCATE, self._locate, MAX_GREETING_BYTES)

    def measures(self) -> list[Measure]:
        return [
            *super().measures(),
            Measure("reachable_members", "Members that can be introduced.", len(self.directory)),
            Measure("registrations_total", "Greetings answered.", self.registrations),
        ]

    async def _register(self, caller: Caller, body: bytes) -> bytes:
        peer_id = caller.peer.id
        address = self._offered_address(caller, decode(Greeting, body))
        lease = max(self.shortest_lease, lease_for(len(self.directory)))
        if address is None:
            self.directory.remove(peer_id)
        else:
            await self._list_if_reached(Contact(peer_id, address), lease)
        self.registrations += 1
        contacts = dict(self.directory.sample(INTRODUCTIONS, time.monotonic()))
        contacts.pop(peer_id, None)
        reachable = self.directory.find(peer_id) is not None
        return encode(Welcome(contacts=contacts, address=address, reachable=reachable, again_in=lease))

    async def _list_if_reached(self, contact: Contact, lease: float) -> None:
        """Only an address at which the member has just been reached is handed out."""
        expires = time.monotonic() + LEASES_BEFORE_EXPIRY * lease
        # In a crowded start members give up and ask again. Calling each back anew would prolong the crowd.
        if self.directory.holds(contact, beyond=expires - JUST_REACHED * lease):
            return
        listed = self.directory.find(contact.id)
        if await self._call_back(contact) and self.welcomes(contact):
            self.directory.put(contact, expires)
        elif self.directory.find(contact.id) is listed:  # else it has registered anew in the meantime
            self.directory.remove(contact.id)

    async def _locate(self, _: object, body: bytes) -> bytes:
        contact = self.directory.find(decode(Search, body).id)
        return encode(Welcome(contacts=dict([contact] if contact else [])))

    async def _take(self, swarm: Swarm) -> None:
        await super()._take(swarm)
        for peer_id in swarm.description.revoked:
            self.directory.remove(peer_id)


def described_port(swarm: Swarm) -> int | None:
    addresses = swarm.description.bootstrap
    return split_address(addresses[0])[1] if addresses else BOOTSTRAP_PORT


async def serve(invitation: Invitation, settings: NetworkSettings) -> None:
    signalled = until_signalled()
    async with Bootstrap(invitation, settings):
        await signalled
