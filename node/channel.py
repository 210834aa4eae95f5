"""A node's authenticated channel to the rest of its swarm: routes and requests, bytes in and out."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from peermf.node import tls
from peermf.node.address import is_wildcard, join_address
from peermf.node.client import Client, Silence
from peermf.node.description import Swarm
from peermf.node.identity import SERVICE, Identity
from peermf.node.neighbours import Contact
from peermf.node.server import Caller, Route, Server, bind
from peermf.node.settings import NetworkSettings
from peermf.node.traffic import Traffic
from peermf.node.wire import Stamp
from peermf.protocol.codec import decode
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.membership import Refused
from peermf.protocol.peer import Peer

# In units of the timeout. The first is short, because the usual cause is a kept connection gone stale.
RETRY_PAUSES = (0.002, 0.05, 0.2)

Limit = int | Callable[[], int]


class Reply(NamedTuple):
    peer: Peer
    body: bytes
    host: str


class _Offer(NamedTuple):
    handle: Callable[[Caller, bytes], Awaitable[bytes]]
    limit: Limit
    members_only: bool


class Channel:
    usual_port = 0

    def __init__(self, swarm: Swarm, identity: Identity, settings: NetworkSettings) -> None:
        self.settings = settings
        self.peer = identity.peer
        self.traffic = Traffic(settings.traffic_cap)
        self.port: int | None = None
        self.lag = 0.0
        """How late this process has lately been woken. A node short of CPU must not blame its peers."""
        self.was_called = False
        self.silences = 0
        self.refusals_given: Counter[str] = Counter()
        self._use(swarm)
        self._server_context, client_context = tls.contexts(identity, swarm.root)
        self._client = Client(client_context, self.traffic, self.welcomes)
        self._server: Server | None = None
        self._offers: dict[str, _Offer] = {}

    @property
    def address(self) -> str:
        """Where a process on this machine reaches the node."""
        assert self.port is not None, "not listening"
        return join_address("127.0.0.1" if is_wildcard(self.settings.host) else self.settings.host, self.port)

    def welcomes(self, peer: Peer | Contact) -> bool:
        return peer.id not in self.swarm.description.revoked

    def patience(self) -> float:
        return self.settings.timeout + 8 * min(self.lag, self.settings.timeout)

    def route(self, name: str, handler: Callable[[Peer, bytes], Awaitable[bytes]], limit: Limit) -> None:
        """Serve members who have the same catalogue. `limit` bounds a request; `handler` may refuse."""
        self._offers[name] = _Offer(lambda caller, body: handler(caller.peer, body), limit, True)

    def open_route(
        self, name: str, handler: Callable[[Caller, bytes], Awaitable[bytes]], limit: Limit
    ) -> None:
        """Serve every node of the swarm, bootstrap services too."""
        self._offers[name] = _Offer(handler, limit, False)

    async def request(
        self, contact: Contact, route: str, body: bytes, limit: int, *, persist: bool = False
    ) -> Reply:
        """Raises `Refusal` or `Silence`. With `persist`, bytes that may have arrived are sent again."""
        delivered = False
        for pause in RETRY_PAUSES if persist else ():
            try:
                return await self._attempt(contact, route, body, limit, self.patience())
            except Silence as silence:
                delivered |= silence.delivered
                if not delivered:
                    raise
            await asyncio.sleep(pause * self.settings.timeout)
        return await self._attempt(contact, route, body, limit, self.patience())

    async def listen(self) -> None:
        if self.settings.dial_out_only:
            return
        host, port = self.settings.host, self.settings.port
        listener = None
        if port is None:
            with suppress(UserError):
                listener = bind(host, self.usual_port)
        listener = listener or bind(host, port or 0)
        self.port = listener.getsockname()[1]
        self._server = Server(self._admit, lambda: self._stamp_text, self.traffic, self.patience)
        self._server.listen(listener, self._server_context)

    async def close(self) -> None:
        if self._server:
            await self._server.close()
        self._client.close()

    def _use(self, swarm: Swarm) -> None:
        self.swarm = swarm
        self._stamp = Stamp.of(swarm.description)
        self._stamp_text = str(self._stamp)

    def _saw_other_version(self, contact: Contact, route: str) -> None:
        """The contact answered with another version of the description."""

    def _check_cap(self) -> None:
        """May refuse any request, unread."""

    async def _attempt(self, contact: Contact, route: str, body: bytes, limit: int, patience: float) -> Reply:
        try:
            response = await self._client.post(contact, route, self._stamp_text, body, limit, patience)
        except Silence:
            self.silences += 1
            raise
        if response.stamp != self._stamp_text:
            if not response.stamp:
                raise Refusal("malformed", "the reply has no stamp")
            self._stamp.admit(response.stamp)
            self._saw_other_version(contact, route)
        if not response.accepted:
            refused = decode(Refused, response.body)
            raise Refusal(refused.reason, "".join(filter(str.isprintable, refused.detail[:250])))
        return Reply(response.peer, response.body, response.host)

    def _admit(self, caller: Caller, name: str, stamp: str) -> Route:
        try:
            theirs = self._stamp if stamp == self._stamp_text else self._stamp.admit(stamp)
            if not self.welcomes(caller.peer):
                raise Refusal("revoked", "the swarm's creator has revoked this invitation")
            self.was_called = True
            offer = self._offers.get(name)
            if offer is None or (offer.members_only and caller.peer.number == SERVICE):
                raise Refusal("malformed", "there is no such route for this caller")
            if offer.members_only and theirs.items != self._stamp.items:
                raise Refusal(
                    "catalogue", f"this side has {self._stamp.items} items, the other {theirs.items}"
                )
            self._check_cap()
        except Refusal as refusal:
            self.refusals_given[refusal.reason] += 1
            raise
        return Route(offer.handle, offer.limit() if callable(offer.limit) else offer.limit)
