"""What the daemon does around a core, on the simulated network."""

import base64
from collections.abc import Callable
from contextlib import suppress
from random import Random

from peermf.agent.core import Core
from peermf.lab.simulated_network import LATENCY, Network, Process
from peermf.node.neighbours import RESTING_SLOWDOWN, Contact, Neighbours, Pace
from peermf.protocol import codec
from peermf.protocol.errors import Refusal
from peermf.protocol.membership import PEER_ID_LENGTH, Greeting, Welcome
from peermf.protocol.peer import Peer

ATTEMPTS = 8
INTRODUCED = 16


class Swarm:
    """What simulated agents share: the network, a bootstrap service and counters. No model or history."""

    def __init__(self, network: Network, random: Random) -> None:
        self.network = network
        self.agents: list[SimulatedAgent] = []
        self.by_id: dict[str, SimulatedAgent] = {}
        self.callable: list[Contact] = []
        self.bootstrap_up = True
        self.exchanges = 0
        self.messages = 0
        self.bytes = 0
        self._random = random

    def introductions(self) -> list[Contact]:
        return (
            self._random.sample(self.callable, min(INTRODUCED, len(self.callable)))
            if self.bootstrap_up
            else []
        )

    def count(self, body: bytes) -> None:
        self.messages += 1
        self.bytes += len(body)


class SimulatedAgent:
    def __init__(self, swarm: Swarm, core: Core, random: Random, reachable: bool) -> None:
        self.index = len(swarm.agents)
        self.peer = Peer(
            base64.b32encode(random.randbytes(15)).decode().lower()[:PEER_ID_LENGTH], self.index + 1
        )
        self.contact = Contact(self.peer.id, f"198.51.100.{self.index % 256}:7441")
        self.reachable = reachable
        self.core = core
        self.saves = False
        self.saved: bytes | None = None
        self.fixed_neighbours: list[Contact] | None = None
        self.neighbours = Neighbours(self.peer.id, random)
        self._swarm = swarm
        self._network = swarm.network
        self._random = random
        self._pace = Pace(random, swarm.network.now)
        self._life: Process | None = None
        swarm.agents.append(self)
        swarm.by_id[self.peer.id] = self
        if reachable:
            swarm.callable.append(self.contact)

    @property
    def up(self) -> bool:
        return self._life is not None

    def start(self) -> None:
        self._pace = Pace(self._random, self._network.now)
        self._life = self._run()
        self._network.start(self._life)

    def stop(self) -> None:
        if self._life is not None:
            self._life.close()
            self._life = None
            self.core.abandon()

    def forget_neighbours(self, but: Contact) -> None:
        self.neighbours = Neighbours(self.peer.id, self._random)
        self.neighbours.hear("owner", [but])

    def _run(self) -> Process:
        self.core.identify(self.peer.id)
        fixed = self.fixed_neighbours or []
        for contact in self._random.sample(fixed, min(INTRODUCED, len(fixed))):
            self._greet(contact)
        self._keep_neighbours()
        while True:
            now = self._network.now
            wait = self._pace.due(RESTING_SLOWDOWN if self.core.resting(now) else 1.0) - now
            if wait > 1e-9:
                yield min(wait, 1.2)  # a call may end the rest
                continue
            self._keep_neighbours()
            if partner := self._pick():
                yield from self._exchange(self._swarm.by_id[partner.id])
            self._pace.dialled(self._network.now)

    def _pick(self) -> Contact | None:
        prefers, wants = self.core.prefers, self.core.wants
        return self._pick_among(lambda peer_id: prefers(peer_id) and wants(peer_id)) or self._pick_among(
            wants
        )

    def _pick_among(self, allowed: Callable[[str], bool]) -> Contact | None:
        if self.fixed_neighbours is None:
            return self.neighbours.pick(allowed)
        shuffled = self._random.sample(self.fixed_neighbours, min(8, len(self.fixed_neighbours)))
        return next((contact for contact in shuffled if allowed(contact.id)), None)

    def _keep_neighbours(self) -> None:
        if self.fixed_neighbours is not None:
            return
        if len(self.neighbours) < self.neighbours.size // 2:
            self.neighbours.hear("bootstrap", self._swarm.introductions())
        for contact in self.neighbours.greetings_due():
            self._greet(contact)

    def _greet(self, contact: Contact) -> None:
        other = self._swarm.by_id[contact.id]
        if not self._reaches(other):
            self.neighbours.failed(contact.id)
            return
        ours, theirs = self.neighbours.sample(), other.neighbours.sample()
        other.neighbours.introduced(self.peer.id, self.contact.address if self.reachable else None, ours)
        other.core.meet(self.peer)
        self.neighbours.greeted(contact, theirs)
        self.core.meet(other.peer)
        self._swarm.count(codec.encode(Greeting(port=7441, contacts=dict(ours))))
        self._swarm.count(codec.encode(Welcome(contacts=dict(theirs), address=self.contact.address)))

    def _reaches(self, other: "SimulatedAgent") -> bool:
        return other.up and other.reachable and self._network.delivers(self.index, other.index)

    def _exchange(self, callee: "SimulatedAgent") -> Process:
        network = self._network
        if not (callee.up and callee.reachable):
            self.neighbours.failed(callee.peer.id)  # no connection, so nothing was sent
            return
        request: bytes | None = self.core.call(callee.peer, network.now)
        failures = 0
        try:
            while request is not None:
                if failures == ATTEMPTS:
                    self.core.abandon()
                    self.neighbours.failed(callee.peer.id)
                    return
                self._send(request)
                yield network.transit()
                reply = callee.answer(self, request) if self._reaches(callee) else None
                if reply is not None and network.happens(network.faults.repeat):
                    network.start(self._repeat(callee, request), network.transit())
                yield network.transit()
                if reply is None or not network.delivers(callee.index, self.index):
                    failures += 1
                    yield 4 * LATENCY + network.faults.delay
                    continue
                failures = 0
                request = self.core.hear(reply, network.now)
                self._save()
        except Refusal:
            self.core.abandon()
            return
        self.neighbours.met(callee.peer.id)
        self._swarm.exchanges += 1

    def _repeat(self, callee: "SimulatedAgent", request: bytes) -> Process:
        if callee.up:
            with suppress(Refusal):
                callee.answer(self, request)
        yield from ()

    def answer(self, caller: "SimulatedAgent", request: bytes) -> bytes:
        before = self.core.exchanges
        reply = self.core.answer(caller.peer, request, self._network.now)
        self._send(reply)
        if self.core.exchanges > before:
            self.neighbours.met(caller.peer.id)
            self._pace.called(self._network.now)
        return reply

    def _send(self, body: bytes) -> None:
        self._save()
        self._swarm.count(body)

    def _save(self) -> None:
        if self.saves and self.core.must_save:
            self.saved = self.core.snapshot()
