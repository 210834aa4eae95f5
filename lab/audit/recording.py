"""A simulated `pooled` swarm in which chosen members keep what they receive."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from peermf.agent.pooled import PooledCore
from peermf.agent.pooled.contributor import Contributor
from peermf.agent.pooled.cycle import Cycle, Offer, portions
from peermf.lab.audit.plan import Plan
from peermf.lab.simulator import Simulation
from peermf.learning.history import Floats, History
from peermf.learning.model import Model
from peermf.learning.pool import anchor
from peermf.protocol.peer import Peer
from peermf.protocol.pooled import PooledMessage, PoolPart
from peermf.protocol.quantise import Quantised

# A swarm that closes no cycle in this many rounds has too few members to contribute.
STALLED_ROUNDS = 400


class Seen(NamedTuple):
    """A pool that an observer received from `partner`, or sent to it."""

    observer: int
    partner: int
    received: bool
    pool: Quantised
    weight: float
    age: float
    trace: Floats | None
    """By member: how much of its contribution is in this pool. Only someone who knows the order of all
    exchanges can work it out, and it says nothing of any history."""


@dataclass
class Notes:
    """What the observers keep of one cycle."""

    number: int
    seen: list[Seen] = field(default_factory=list)
    model: Model | None = None
    anchor: Floats | None = None
    mean: Floats | None = None
    """The swarm's mean contribution, which every member has at the close."""
    mean_trace: Floats | None = None


class _OpenContributor(Contributor):
    """With spacing off, nothing else keeps a caller from the pool either."""

    def shows_caller(self, cycle: Cycle, peer_id: str) -> bool:
        return True


class RecordingCore(PooledCore):
    """Follows the protocol to the letter."""

    def __init__(self, swarm: "RecordedSwarm", index: int, history: History, secret: bytes) -> None:
        plan = swarm.plan
        super().__init__(plan.settings, plan.items, history, secret, safeguards=plan.safeguards)
        if self.safeguards.spacing == 0:
            self.contributor = _OpenContributor(plan.settings, self.loss, self.crowd, self.safeguards, secret)
        self.swarm = swarm
        self.index = index
        self._answering = False
        self._out = 0.0
        self._own_part = 0.0
        self._trace = np.zeros(swarm.traced_members, np.float32)

    @property
    def _notes(self) -> Notes:
        return self.swarm.notes_on(self.holding.standing.cycle, self.holding.standing.line)

    def _enter(self, age: float) -> None:
        super()._enter(age)
        self._out, self._own_part, self._trace = 0.0, 0.0, np.zeros_like(self._trace)
        if self.index in self.swarm.observers and self._notes.model is None:
            self._notes.model = self.holding.model
            self._notes.anchor = anchor(self.holding.model, self.loss)

    def _offer(self, cycle: Cycle, peer: Peer, dialled: bool, to_carrier: bool) -> Offer:
        offer = super()._offer(cycle, peer, dialled, to_carrier)
        out = offer.shares_added / self.safeguards.shares
        fresh, self._out = out - self._out, out
        if self.index in self.swarm.observers and cycle.shares:
            self.swarm.own_offers[round(offer.age)] += (1, fresh, self._own_part, out)
        self._own_part += fresh
        if len(self._trace):
            self._trace[self.index] += fresh
            self.swarm.traces[self.index, peer.number - 1, dialled] = self._trace.copy()
        return offer

    def _answer(self, peer: Peer, request: bytes, now: float) -> bytes:
        self._answering = True
        return super()._answer(peer, request, now)

    def _hear(self, peer: Peer, reply: bytes, now: float) -> bytes | None:
        self._answering = False
        return super()._hear(peer, reply, now)

    def _read(self, peer: Peer, body: bytes) -> tuple[PooledMessage, Offer | None]:
        message, offer = super()._read(peer, body)
        partner, dialled = peer.number - 1, self._answering
        if offer and self.swarm.keeps(self.index, partner):
            notes = self.swarm.notes_on(message.standing.cycle, message.standing.line)
            self._keep(notes, partner, True, offer, self.swarm.traces.get((partner, self.index, dialled)))
        return message, offer

    def _mix(self, cycle: Cycle, peer: Peer, dialled: bool, ours: Offer, theirs: Offer, now: float) -> None:
        partner, traces = peer.number - 1, self.swarm.traces
        gone, come = portions(ours, theirs)
        sent = traces.get((self.index, partner, dialled))
        if self.swarm.keeps(self.index, partner):
            self._keep(self._notes, partner, False, ours, sent)
        if sent is not None:
            self._trace = self._trace + come * traces[partner, self.index, not dialled] - gone * sent
        self._own_part *= 1 - gone
        super()._mix(cycle, peer, dialled, ours, theirs, now)

    def _close(self, cycle: Cycle, now: float, received: PoolPart | None = None) -> None:
        # A member that waited is sent these sums, so observers are granted the first that anyone closes on.
        if (notes := self._notes).mean is None and notes.anchor is not None and received is None:
            notes.mean = cycle.pool / np.float32(cycle.weight)
            notes.mean[:-1, : self.items] -= notes.anchor
            notes.mean_trace = self._trace / np.float32(cycle.weight)
        super()._close(cycle, now, received)

    def _keep(self, notes: Notes, partner: int, received: bool, offer: Offer, trace: Floats | None) -> None:
        notes.seen.append(
            Seen(self.index, partner, received, offer.quantised, offer.part.weight, offer.age, trace)
        )


CoreKind = Callable[["RecordedSwarm", int, History, bytes], RecordingCore]


class RecordedSwarm:
    def __init__(
        self,
        plan: Plan,
        observers: Collection[int],
        keeps: Callable[[int, int], bool] = lambda observer, partner: False,
        *,
        traced: bool = False,
        kinds: Mapping[int, CoreKind] | None = None,
    ) -> None:
        """`keeps` says whose messages a member keeps. With `traced`, each comes with its `trace`."""
        self.plan = plan
        self.observers = frozenset(observers)
        self.keeps = keeps
        self.traced_members = len(plan.histories) if traced else 0
        self.traces: dict[tuple[int, int, bool], Floats] = {}
        """Of the latest pool, by sender, receiver and whether the sender dialled."""
        self.own_offers: defaultdict[int, np.ndarray] = defaultdict(lambda: np.zeros(4))
        """By age, over the observers' own pools: their count, and the totals of `evidence.Expected`."""
        self.cores: dict[int, RecordingCore] = {}
        self.readers: list[Callable[[Notes], None]] = []
        """Each is given every cycle's notes, once that cycle is over."""
        self._notes: dict[tuple[int, int], Notes] = {}

        def make(index: int, history: History, secret: bytes) -> RecordingCore:
            self.cores[index] = (kinds or {}).get(index, RecordingCore)(self, index, history, secret)
            return self.cores[index]

        self.simulation = Simulation(plan.histories, plan.items, plan.settings, plan.seed, core_maker=make)

    @property
    def cycle(self) -> int:
        """The one that the typical running member is in."""
        numbers = [self.cores[a.index].holding.standing.cycle for a in self.simulation.agents if a.up]
        return sorted(numbers)[len(numbers) // 2]

    @property
    def model(self) -> Model:
        return self.cores[min(self.observers)].holding.model

    def notes_on(self, cycle: int, line: int) -> Notes:
        return self._notes.setdefault((cycle, line), Notes(cycle))

    def run(self, rounds: float) -> None:
        end = self.simulation.rounds + rounds
        while self.simulation.rounds < end - 1e-6:
            self.simulation.run_until(min(self.simulation.rounds + 1, end))
            oldest = min(self.cores[observer].holding.standing.cycle for observer in self.observers)
            self._read_notes(before=oldest)

    def run_to_cycle(self, number: int) -> bool:
        """False if the swarm stopped learning first."""
        reached, since = self.cycle, self.simulation.rounds
        while reached < number:
            self.run(1)
            if self.cycle > reached:
                reached, since = self.cycle, self.simulation.rounds
            elif self.simulation.rounds > since + STALLED_ROUNDS:
                return False
        return True

    def finish(self) -> None:
        """Complete the current cycle. The next is left out, since its mean is not there to subtract."""
        following = self.cycle + 1
        if self.run_to_cycle(following):
            self._notes = {key: notes for key, notes in self._notes.items() if key[0] != following}
        self._read_notes(before=float("inf"))

    def _read_notes(self, before: float) -> None:
        for key in sorted(key for key in self._notes if key[0] < before):
            notes = self._notes.pop(key)
            if notes.model is not None:
                for reader in self.readers:
                    reader(notes)
