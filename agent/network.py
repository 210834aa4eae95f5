"""An agent on the network: answers calls, dials at its own pace, and keeps its core saved."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from operator import methodcaller
from typing import Any, TypeVar

from peermf.agent.core import Core
from peermf.agent.network_core import CoreRunner
from peermf.agent.network_status import Learning, agent_measures, agent_status
from peermf.node import logs, resume
from peermf.node.client import Silence
from peermf.node.description import Swarm
from peermf.node.invitation import Invitation
from peermf.node.member import Member
from peermf.node.metrics import Measure
from peermf.node.neighbours import RESTING_SLOWDOWN, Contact, Pace
from peermf.node.settings import NetworkSettings
from peermf.node.store import Store
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.limits import exchange_body_limit
from peermf.protocol.peer import Peer

T = TypeVar("T")

EXCHANGE = "exchange"
PARTNERS_TRIED_PER_TURN = 3
SHUN_FACTOR = 10
FIRST_SAVE_SECONDS = 2.0
SAVE_EVERY_SECONDS = 60.0
LEAVE_SECONDS = 5.0
LEAVING_INTERVAL = 0.05


class NetworkedAgent(Member):
    def __init__(
        self,
        invitation: Invitation,
        core: Core,
        settings: NetworkSettings,
        store: Store | None = None,
        on_swarm: Callable[[Swarm], Awaitable[None]] | None = None,
    ) -> None:
        """From here on the core is reached only through `with_core`."""
        super().__init__(invitation, settings, store)
        core.identify(self.peer.id)
        self._runner = CoreRunner(core, store)
        # However large the model, a few replies must be kept, or a lost one could not be repeated.
        core.kept_reply_bytes = max(core.kept_reply_bytes, self._body_limit())
        self._on_swarm = on_swarm
        self._pace = Pace(self.random, time.monotonic())
        self._nap: asyncio.Future[None] | None = None
        self._exchange_bytes = 0
        self._leaving = False
        self._answered_at = -math.inf
        self._shunned_until: dict[str, float] = {}
        self._peers: dict[str, Peer] = {}
        """Neighbours as their certificates describe them."""
        self.learning = Learning.of(core)
        self.route(EXCHANGE, self._answer, self._body_limit)

    async def with_core(self, step: Callable[[Core], T]) -> T:
        return await self._runner.run(step)

    async def save(self) -> None:
        await self._runner.save()

    def status(self) -> dict[str, Any]:
        return agent_status(self, self.learning)

    async def start(self) -> None:
        if self.store is not None:
            await asyncio.to_thread(resume.recall, self, self.store)
        await super().start()
        self.fill_places()
        self.tasks.spawn(self.take_turns())
        if self.store is not None:
            self.tasks.spawn(self._save_regularly())

    async def stop(self) -> None:
        await self.with_core(lambda core: core.leave())
        self._leaving = True
        self._wake()
        with suppress(TimeoutError):
            async with asyncio.timeout(LEAVE_SECONDS):
                while self.neighbours and not await self.with_core(lambda core: core.may_stop):  # noqa: ASYNC110
                    await asyncio.sleep(LEAVING_INTERVAL)
            # Hanging up in the middle of an exchange would lose what its reply carries.
            async with asyncio.timeout(1.0):
                while await self.with_core(lambda core: core.partner):  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
        await self.close()
        await self._save_all()
        await self._runner.close()
        logs.event("stopped", peer=self.peer.id)

    def interval(self) -> float:
        """Seconds from an exchange to the next call, when not resting."""
        return self.swarm.description.interval

    async def take_turns(self) -> None:
        self._pace = Pace(self.random, time.monotonic())
        while True:
            interval = min(self.interval(), LEAVING_INTERVAL) if self._leaving else self.interval()
            slowdown = RESTING_SLOWDOWN if self.learning.resting and not self._leaving else 1
            wait = self._pace.due(slowdown * interval) - time.monotonic()
            if wait > 0:
                await self._sleep(min(wait, max(interval, 0.05) * 1.25))
                if self.learning.resting:
                    await self.with_core(self._observe)
                continue
            if not self._may_dial():
                self._pace = Pace(self.random, time.monotonic())
                continue
            try:
                await self._turn()
            except Exception:
                logs.logger.exception("a turn failed")
            self._pace.dialled(time.monotonic())

    async def met(self, peer: Peer) -> None:
        known = {**self._peers, peer.id: peer}
        self._peers = {peer_id: member for peer_id, member in known.items() if peer_id in self.neighbours}

        def meet(core: Core) -> None:
            core.meet(peer)
            self._observe(core)

        await self.with_core(meet)

    def waiting_for(self) -> str | None:
        if self._runner.save_failure:
            return f"Nothing is sent until the model can be saved: {self._runner.save_failure}"
        if self._capped():
            return "The traffic cap is used up until midnight UTC."
        # The only member that can be dialled has no neighbours, and works all the same.
        in_demand = time.monotonic() - self._answered_at < 2 * RESTING_SLOWDOWN * self.interval()
        waiting = None if in_demand and not self.rejection else super().waiting_for()
        return waiting or self.learning.progress.waiting_for

    def measures(self) -> list[Measure]:
        return [*super().measures(), *agent_measures(self.learning)]

    def _may_dial(self) -> bool:
        return not self._capped()

    async def _turn(self) -> None:
        self.tend()
        now = time.monotonic()
        self._shunned_until = {peer_id: end for peer_id, end in self._shunned_until.items() if end > now}
        passed_over = set(self._shunned_until)
        for _ in range(PARTNERS_TRIED_PER_TURN):
            contact, began = await self._pick(passed_over), time.monotonic()
            if contact is None or await self._call(contact):
                return
            # A peer that answers greetings but stalls exchanges can waste only a small part of our time.
            self._shunned_until[contact.id] = began + SHUN_FACTOR * (time.monotonic() - began)

    async def _pick(self, passed_over: set[str]) -> Contact | None:
        last_resort = None
        while contact := self.neighbours.pick(lambda peer_id: peer_id not in passed_over):
            passed_over.add(contact.id)
            if contact.id in self._peers and await self.with_core(methodcaller("wants", contact.id)):
                if await self.with_core(methodcaller("prefers", contact.id)):
                    return contact
                last_resort = last_resort or contact
        return last_resort

    async def _call(self, contact: Contact) -> bool:
        """Whether the exchange was completed."""
        peer, items = self._peers.get(contact.id), self.swarm.description.items
        if peer is None:
            return False  # it was replaced while others were being considered

        def call(core: Core) -> bytes | None:
            return core.call(peer, time.time()) if core.wants(peer.id) else None

        def hear(core: Core) -> bytes | None:
            if core.items != items:
                raise Refusal("catalogue", "the catalogue grew during the exchange")
            return core.hear(reply, time.time())

        try:
            request = await self._runner.run_to_send(call)
            if request is None:
                return False
            while request is not None:
                reply = (
                    await self.request(contact, EXCHANGE, request, self._body_limit(), persist=True)
                ).body
                self._exchange_bytes = max(self._exchange_bytes, len(request) + len(reply))
                request = await self._runner.run_to_send(hear)
        except Silence as silence:
            logs.debug("no answer", peer=contact.id, cause=str(silence))
            self.neighbours.failed(contact.id)
            return False
        except Refusal as refusal:
            if refusal.reason != "too-soon":
                self.note_refusal(contact, refusal)
            if refusal.reason not in ("too-soon", "catalogue") and not self._runner.save_failure:
                self.neighbours.failed(contact.id)
            return False
        finally:
            await self.with_core(self._end_call)
        self.neighbours.met(contact.id)
        return True

    async def _answer(self, peer: Peer, request: bytes) -> bytes:
        if peer.id == self.peer.id:
            raise Refusal("malformed", "the caller holds this agent's own invitation")

        def answer(core: Core) -> tuple[bytes, bool]:
            before = core.exchanges
            reply = core.answer(peer, request, time.time())
            self._observe(core)
            return reply, core.exchanges > before

        was_resting = self.learning.resting
        reply, completed = await self._runner.run_to_send(answer)
        if completed:
            self.neighbours.met(peer.id)
            self._answered_at = time.monotonic()
            self._pace.called(self._answered_at)
        # Moving the next turn's timer now spares the process a wake-up in which it would only do that.
        if completed or (was_resting and not self.learning.resting):
            self._wake()
        return reply

    def _end_call(self, core: Core) -> None:
        core.abandon()
        self._observe(core)

    def _observe(self, core: Core) -> None:
        self.learning = Learning.of(core)

    def _body_limit(self) -> int:
        description = self.swarm.description
        return exchange_body_limit(description.items, description.settings.rank)

    def _capped(self) -> bool:
        # Room is kept for one exchange, unless that would leave a small cap used up for ever.
        room = min(self._exchange_bytes, (self.traffic.cap or 0) // 2)
        return super()._capped() or not self.traffic.allows(room)

    async def _sleep(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        self._nap = loop.create_future()
        # uvloop rounds to milliseconds, and a sleep rounded to nothing would spin.
        timer = loop.call_later(max(seconds, 0.001), self._wake)
        try:
            await self._nap
        finally:
            timer.cancel()

    def _wake(self) -> None:
        if self._nap and not self._nap.done():
            self._nap.set_result(None)

    async def _take(self, swarm: Swarm) -> None:
        old, new = self.swarm.description, swarm.description
        if new.items > old.items:
            await self.with_core(lambda core: core.grow(new.items))
        await super()._take(swarm)
        if self._on_swarm and new.catalogue_digest != old.catalogue_digest:
            await self._on_swarm(swarm)

    async def _save_regularly(self) -> None:
        saved, pause = self.learning.exchanges, FIRST_SAVE_SECONDS
        while True:
            await asyncio.sleep(pause)
            pause = min(2 * pause, SAVE_EVERY_SECONDS)
            if saved != self.learning.exchanges:
                saved = self.learning.exchanges
                await self._save_all()

    async def _save_all(self) -> None:
        if self.store is not None:
            with suppress(UserError, OSError):  # the runner has logged it, and status shows it
                await self._runner.save(if_changed=True)
                await resume.remember(self, self.store)
