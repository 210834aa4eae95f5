"""Ordered, lossless links to a block's neighbours, over the swarm's channel.

Nothing is pushed. A block keeps what it has sent in this stage and the last, and its neighbours fetch it
by number, so a lost reply or a restart at either end only means asking again.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from peermf.grid.checkpoint import Outbox
from peermf.grid.plan import Plan
from peermf.node import logs
from peermf.node.client import Silence
from peermf.node.invitation import Invitation
from peermf.node.member import Member
from peermf.node.neighbours import Contact
from peermf.node.settings import NetworkSettings
from peermf.protocol.codec import decode, encode
from peermf.protocol.errors import Refusal
from peermf.protocol.grid import MAX_FETCH_BYTES, Fetch, Position, label
from peermf.protocol.peer import Peer

FETCH, FAREWELL = "grid-fetch", "grid-farewell"
FINISHED = b"1"
FIRST_PAUSE_SECONDS = 0.02
LAST_PAUSE_SECONDS = 2.0
REPORT_AFTER_SECONDS = 5.0


class Links(Member):
    def __init__(self, invitation: Invitation, settings: NetworkSettings) -> None:
        super().__init__(invitation, settings.model_copy(update={"neighbours": 0}))
        self.plan = Plan.of(invitation)
        self.position = self.plan.positions[self.peer.id]
        around = self.plan.settings.neighbours(self.position)
        self.ids = {at: peer_id for peer_id, at in self.plan.positions.items() if at in around}
        self._outboxes: dict[int, Outbox] = {}
        self._contacts: dict[Position, Contact] = {}
        self._missing: set[Position] = set()
        self._changed = asyncio.Event()
        self._parting = False
        self._done: set[str] = set()
        self._told: set[str] = set()
        self.route(FETCH, self._serve, MAX_FETCH_BYTES)
        self.route(FAREWELL, self._hear_farewell, 0)

    def offer(self, stage: int, outbox: Outbox) -> None:
        """Call it again whenever `outbox` has grown."""
        self._outboxes[stage] = outbox
        self._outboxes.pop(stage - 2, None)
        self._wake()

    async def fetch(self, sender: Position, stage: int, index: int, limit: int) -> bytes:
        """Waits as long as it takes: without this neighbour's part the result would be wrong."""
        return await self._ask(sender, FETCH, encode(Fetch(stage=stage, index=index)), limit)

    async def part(self) -> None:
        """Returns once each neighbour has finished, and knows that this block has."""
        self._parting = True
        async with asyncio.TaskGroup() as group:
            farewells = [group.create_task(self._say_farewell(at)) for at in self.ids]
            await self._until(lambda: (self._done & self._told).issuperset(self.ids.values()))
            for farewell in farewells:
                farewell.cancel()

    def waiting_for(self) -> str | None:
        if not self._missing:
            return None
        names = ", ".join(map(label, sorted(self._missing)))
        return (
            f"Waiting for {names}."
            if self.registered
            else f"Waiting for the bootstrap service to find {names}."
        )

    async def _ask(self, neighbour: Position, route: str, body: bytes, limit: int) -> bytes:
        pause, report_at = FIRST_PAUSE_SECONDS, time.monotonic() + REPORT_AFTER_SECONDS
        while True:
            try:
                return await self._ask_once(neighbour, route, body, limit)
            except Silence as silence:
                cause = str(silence)
                await asyncio.sleep(pause)
                pause = min(1.5 * pause, LAST_PAUSE_SECONDS)
            except Refusal as refusal:
                if refusal.reason != "busy":
                    raise Refusal(refusal.reason, f"{label(neighbour)}: {refusal.detail}") from None
                cause = "it is still at work, or waits for another block"
                await asyncio.sleep(FIRST_PAUSE_SECONDS)
            if time.monotonic() > report_at:
                if neighbour not in self._missing:
                    logs.warn("waiting for a neighbour", block=label(neighbour), cause=cause)
                self._missing.add(neighbour)
                # The stall may be that nobody can find this block, as after the service has restarted.
                await self.register()
                report_at = time.monotonic() + REPORT_AFTER_SECONDS

    async def _ask_once(self, neighbour: Position, route: str, body: bytes, limit: int) -> bytes:
        known = self._contacts.get(neighbour)
        try:
            if known is None:
                raise Silence("the bootstrap service does not know where it is", delivered=False)
            reply = await self.request(known, route, body, limit)
        except Silence:
            # The old address stays if there is no newer one, so a grid at work outlives the service.
            found = await self.locate(self.ids[neighbour])
            if found is None or found == known:
                raise
            self._contacts[neighbour] = found
            reply = await self.request(found, route, body, limit)
        self._missing.discard(neighbour)
        return reply.body

    async def _serve(self, peer: Peer, body: bytes) -> bytes:
        self._require_neighbour(peer)
        wanted = decode(Fetch, body)

        def sent() -> bool:
            return wanted.index < len(self._outboxes.get(wanted.stage, {}).get(peer.id, ()))

        if wanted.stage < min(self._outboxes, default=0):
            raise Refusal("expired", "the caller has lost its state; delete every block's state to fit anew")
        with suppress(TimeoutError):
            async with asyncio.timeout(self.settings.timeout / 2):
                await self._until(sent)
        if not sent():
            raise Refusal("busy", "that message has not been sent yet")
        return bytes(self._outboxes[wanted.stage][peer.id][wanted.index])

    async def _say_farewell(self, neighbour: Position) -> None:
        with suppress(Refusal):
            if await self._ask(neighbour, FAREWELL, b"", len(FINISHED)) == FINISHED:
                self._done.add(self.ids[neighbour])
            self._told.add(self.ids[neighbour])
            self._wake()

    async def _hear_farewell(self, peer: Peer, _body: bytes) -> bytes:
        self._require_neighbour(peer)
        self._done.add(peer.id)
        if self._parting:
            self._told.add(peer.id)
        self._wake()
        return FINISHED if self._parting else b""

    def _require_neighbour(self, peer: Peer) -> None:
        if peer.id not in self.ids.values():
            raise Refusal("malformed", "a block talks only to its grid neighbours")

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
