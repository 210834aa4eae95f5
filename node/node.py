"""What members and bootstrap services share: a channel, description updates, call-backs and health."""

import asyncio
import time
from typing import TYPE_CHECKING, Self

from peermf.node import logs, updates
from peermf.node.address import join_address, may_dial
from peermf.node.channel import Channel
from peermf.node.client import Silence
from peermf.node.description import Swarm
from peermf.node.identity import SERVICE
from peermf.node.invitation import Invitation
from peermf.node.metrics import Measure
from peermf.node.neighbours import Contact
from peermf.node.saved_swarm import newest_swarm
from peermf.node.server import Caller
from peermf.node.service import Tasks
from peermf.node.settings import NetworkSettings
from peermf.node.store import Store
from peermf.protocol.errors import Refusal
from peermf.protocol.membership import Greeting

if TYPE_CHECKING:
    from peermf.node.health import Health

GREET, PING, LOCATE = "greet", "ping", "locate"
HEARTBEAT_SECONDS = 1.0
MAX_RECONCILIATIONS = 2


class Node(Channel):
    def __init__(self, invitation: Invitation, settings: NetworkSettings, store: Store | None = None) -> None:
        super().__init__(newest_swarm(invitation, store), invitation.identity, settings)
        self.store = store
        self.tasks = Tasks()
        self.updates = updates.Updates(self, store, self._take)
        self.health: Health | None = None
        self._reconciling: set[Contact] = set()
        self.open_route(PING, self._answer_ping, 0)

    async def __aenter__(self) -> Self:
        try:
            await self.start()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def start(self) -> None:
        await self.listen()

    async def stop(self) -> None:
        await self.close()
        logs.event("stopped", peer=self.peer.id)

    async def listen(self) -> None:
        await super().listen()
        if self.settings.health_port is not None:
            from peermf.node.health import Health

            self.health = Health(self.settings.health_host, self.settings.health_port)
        self.tasks.spawn(self._beat())
        logs.event(
            "started",
            swarm=self.swarm.description.name,
            peer=self.peer.id,
            port=self.port,
            health_port=self.health and self.health.port,
        )

    async def close(self) -> None:
        """Stops at once, with no goodbye."""
        await self.tasks.close()
        await super().close()
        if health := self.health:
            self.health = None
            await asyncio.to_thread(health.close)

    def waiting_for(self) -> str | None:
        """Why the node cannot do its work yet, as a sentence."""
        return None

    def measures(self) -> list[Measure]:
        return [
            Measure("sent_bytes_total", "Bytes of message bodies sent.", self.traffic.sent),
            Measure("received_bytes_total", "Bytes of message bodies received.", self.traffic.received),
            Measure(
                "handshakes_total", "TLS connections made, in either direction.", self.traffic.handshakes
            ),
            Measure("unanswered_total", "Requests that got no answer.", self.silences),
            Measure("turned_away_total", "Requests refused unread.", self.refusals_given.total()),
            Measure("description_version", "Version of the description.", self.swarm.description.version),
            Measure("lag_seconds", "How late the event loop has lately woken.", self.lag),
        ]

    def _offered_address(self, caller: Caller, greeting: Greeting) -> str | None:
        if greeting.port is None or caller.peer.number == SERVICE:
            return None
        address = join_address(greeting.host or caller.host, greeting.port)
        return address if may_dial(address, caller.host) else None

    async def _call_back(self, contact: Contact) -> bool:
        """Gives up in time for the greeting that asked for it to be answered."""
        try:
            await self._attempt(contact, PING, b"", 0, self.patience() / 2)
        except (Silence, Refusal):
            return False
        finally:
            self._release(contact)
        return True

    def _release(self, contact: Contact) -> None:
        self._client.hang_up(contact.__eq__)

    async def _answer_ping(self, _caller: Caller, _body: bytes) -> bytes:
        return b""

    async def _take(self, swarm: Swarm) -> None:
        self._use(swarm)

    def _saw_other_version(self, contact: Contact, route: str) -> None:
        if route in updates.ROUTES or route == PING or contact in self._reconciling:
            return
        if len(self._reconciling) < MAX_RECONCILIATIONS:
            self._reconciling.add(contact)
            task = self.tasks.spawn(self.updates.try_to_reconcile(contact))
            task.add_done_callback(lambda _: self._reconciling.discard(contact))

    async def _beat(self) -> None:
        while True:
            if self.health:
                self.health.update(self.waiting_for(), self.measures())
            due = time.monotonic() + HEARTBEAT_SECONDS
            await asyncio.sleep(HEARTBEAT_SECONDS)
            self.lag = max(time.monotonic() - due, 0.9 * self.lag)
