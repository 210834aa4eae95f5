"""Members who depart from the protocol. They exist only in the simulator."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from peermf.agent.pooled.cycle import Cycle, Offer
from peermf.lab.audit.recording import RecordedSwarm, RecordingCore
from peermf.lab.simulated_network import LATENCY, Process
from peermf.learning import census
from peermf.protocol import limits
from peermf.protocol.errors import Refusal
from peermf.protocol.peer import Peer
from peermf.protocol.pooled import CENSUS_DRAWS, PooledMessage, PoolPart

FORGED_LEAD = 1000
ROUNDS_PER_FORGERY = 10


def exchange(swarm: RecordedSwarm, caller: int, callee: int) -> None:
    """A whole exchange in no time, out of the caller's turn."""
    first, second, now = swarm.cores[caller], swarm.cores[callee], swarm.simulation.network.now
    agents = swarm.simulation.agents
    if first.partner is not None:
        return
    with suppress(Refusal):
        request: bytes | None = first.call(agents[callee].peer, now)
        while request is not None:
            request = first.hear(second.answer(agents[caller].peer, request, now), now)
    first.abandon()


class Prober(RecordingCore):
    """Shows its pool to anyone at any time, and is otherwise a good member, so the swarm learns."""

    _mixing = False

    def identify(self, own_id: str) -> None:
        """It never waits."""

    def _enter(self, age: float) -> None:
        super()._enter(age)
        assert self.cycle is not None
        self.cycle._spacing = 0

    def _open(self, peer: Peer, now: float) -> bytes:
        self._fruitless_calls = 0  # most of its calls are refused, which is no reason to drop its pool
        return super()._open(peer, now)

    def _mix(self, cycle: Cycle, peer: Peer, dialled: bool, ours: Offer, theirs: Offer, now: float) -> None:
        self._mixing = True
        super()._mix(cycle, peer, dialled, ours, theirs, now)
        self._mixing = False

    def _close(self, cycle: Cycle, now: float, received: PoolPart | None = None) -> None:
        """Only after a partner has: its many merges would make it the first."""
        if not self._mixing:
            super()._close(cycle, now, received)


def probing(swarm: RecordedSwarm, probers: Sequence[int], victims: Sequence[int]) -> Process:
    """The probers call a victim whenever its pool has changed, even in the middle of its own call.

    Real ones would call without pause. Looking at the victim's state here only saves the calls that would
    be refused or would show nothing new.
    """
    states: dict[int, tuple[Cycle, int, int]] = {}
    while True:
        for victim in victims:
            cycle = swarm.cores[victim].cycle
            if cycle is None or cycle.shares is None:
                continue
            shares, last = cycle.shares, states.get(victim)
            # Once it has seen the pool with all shares out, there is nothing more to see.
            if last and last[0] is cycle and (last[1:] == (cycle.merges, shares.added) or last[1] < 0):
                continue
            finished = shares.all_out
            for prober in probers:
                name = swarm.simulation.agents[prober].peer.id
                if cycle.may_show(name):
                    before = shares.added
                    exchange(swarm, prober, victim)
                    if shares.added == before:
                        break
            states[victim] = (cycle, -1 if finished else cycle.merges, shares.added)
        yield LATENCY * 0.9


class SizeLiar(RecordingCore):
    """Claims that countless members have contributed, so that each of the others adds less noise."""

    def _enter(self, age: float) -> None:
        super()._enter(age)
        assert self.cycle is not None
        self.cycle._minima = np.full(CENSUS_DRAWS, census.ORIGIN // 2, np.uint16)


class Forger(RecordingCore):
    """Once `forge` is called, offers a model from a far later cycle and a far larger swarm, whose clip bound
    makes every contribution as loud as it can be."""

    forging = False

    def forge(self) -> None:
        self.forging = True
        model = replace(self.holding.model, clip=1e-6, stiffness=0.0, members=float(limits.MAX_MEMBERS))
        self.holding.take(model, self.holding.standing.cycle + FORGED_LEAD, self.index + 1)
        self._enter(age=0)

    def _adopt(self, peer: Peer, message: PooledMessage, now: float) -> None:
        if not self.forging:
            super()._adopt(peer, message, now)


def forging(swarm: RecordedSwarm, forger: Forger, victims: Sequence[int]) -> Process:
    """It calls every victim in every round, and forges anew to make them contribute again."""
    while True:
        if forger.partner is None:
            forger.forge()
        for _ in range(ROUNDS_PER_FORGERY):
            for victim in victims:
                exchange(swarm, forger.index, victim)
                yield 1 / len(victims)


class Quitter(RecordingCore):
    """Once `quitting` is set, is told to stop just after its next first share."""

    quitting = False
    first_partner: int | None = None

    def _mix(self, cycle: Cycle, peer: Peer, dialled: bool, ours: Offer, theirs: Offer, now: float) -> None:
        super()._mix(cycle, peer, dialled, ours, theirs, now)
        if self.quitting and cycle.shares and cycle.shares.partners == {peer.id}:
            self.quitting, self.first_partner = False, peer.number - 1
            self.swarm.simulation.network.start(self._stop(cycle, self.first_partner), 1.1 * LATENCY)

    def _stop(self, cycle: Cycle, partner: int) -> Process:
        self.swarm.simulation.leave([self.index])
        yield from ()


class HandingQuitter(Quitter):
    """Keeps the swarm's sum whole by giving all that it still owes to its last partner."""

    def _stop(self, cycle: Cycle, partner: int) -> Process:
        shares, other = cycle.shares, self.swarm.cores[partner].cycle
        assert shares is not None
        self.swarm.simulation.stop([self.index])
        while not shares.all_out:
            stand_in = f"nobody {len(shares.partners)}"
            shares.add_next(cycle.pool, stand_in, True, limits.MAX_MEMBERS, limits.MAX_MEMBERS)
            shares.mixed(stand_in, True, shares.added)
        if other is not None:
            cycle._spacing = other._spacing = 0
            exchange(self.swarm, self.index, partner)
        yield from ()
