"""A whole swarm in one process: the shipped cores and codec, driven from a seeded event queue."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from random import Random

from peermf.agent.core import Core
from peermf.agent.rules import make_core
from peermf.lab.memory import require_memory
from peermf.lab.simulated_agent import SimulatedAgent, Swarm
from peermf.lab.simulated_network import Faults, Network, Process
from peermf.learning.history import History
from peermf.protocol import limits
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

__all__ = ["CoreMaker", "Faults", "Simulation"]

CoreMaker = Callable[[int, History, bytes], Core]
"""From an agent's index, history and secret to its core."""

ROUNDS_DOWN = 20
LONGEST_SILENCE = 200


class Simulation:
    def __init__(
        self,
        histories: Sequence[History],
        items: int,
        settings: ModelSettings,
        seed: int,
        *,
        faults: Faults | None = None,
        graph: Sequence[Sequence[int]] | None = None,
        start: bytes | None = None,
        core_maker: CoreMaker | None = None,
    ) -> None:
        """With `graph`, each agent calls only the agents listed for it; otherwise they find their own."""
        if len(histories) < 2:
            raise UserError(f"a swarm needs at least two users, and there are {len(histories)}")
        if items > limits.MAX_ITEMS:
            raise UserError(f"{items:,} items are more than the limit of {limits.MAX_ITEMS:,}")
        self.faults = faults or Faults()
        require_memory(self._memory_needed(len(histories), items, settings), len(histories), items)
        self.rounds = 0.0
        self._seed = seed
        self._random = Random(f"simulation {seed}")
        self._make_core = core_maker or (
            lambda _, history, secret: make_core(settings, items, history, secret, start=start)
        )
        self._starts = 0
        self._present = 0
        self._returns: dict[int, list[SimulatedAgent]] = {}
        self.network = Network(self.faults, self._random)
        self.swarm = Swarm(self.network, self._random)
        hidden = set(
            self._random.sample(range(len(histories)), int(self.faults.dial_out_only * len(histories)))
        )
        for index, history in enumerate(histories):
            self.add(history, reachable=index not in hidden)
        for agent, others in zip(self.agents, graph or (), strict=graph is not None):
            agent.fixed_neighbours = [self.agents[other].contact for other in others]

    def _memory_needed(self, agents: int, items: int, settings: ModelSettings) -> float:
        # Under `pooled`: Q, the pool, the mask that is owed, and a fraction for messages.
        copies = (
            (3.3 if settings.rule == "pooled" else 1.3) + (self.faults.crash > 0) + (self.faults.drop > 0)
        )
        return agents * (copies * 4 * (items + settings.rank) * (settings.rank + 2) + 100_000)

    @property
    def agents(self) -> list[SimulatedAgent]:
        return self.swarm.agents

    @property
    def cores(self) -> list[Core]:
        return [agent.core for agent in self.agents]

    @property
    def messages(self) -> int:
        return self.swarm.messages

    @property
    def bytes_per_agent(self) -> float:
        return self.swarm.bytes / len(self.agents)

    def run_until(self, rounds: float) -> None:
        """Rounds are counted over the agents that have not been stopped."""
        network, swarm = self.network, self.swarm
        counted, last_exchange = swarm.exchanges, network.now
        while self.rounds < rounds - 1e-6:
            if not network.advance() or network.now > last_exchange + LONGEST_SILENCE:
                raise UserError("no two agents can reach each other, so no round can be completed")
            if swarm.exchanges > counted:
                counted, last_exchange, before = swarm.exchanges, network.now, self.rounds
                self.rounds += 2 / self._present
                if self.faults.crash and int(self.rounds) > int(before):
                    self._crash_some(int(self.rounds))

    def add(self, history: History, *, reachable: bool = True) -> SimulatedAgent:
        core = self._new_core(len(self.agents), history)
        agent = SimulatedAgent(self.swarm, core, self._random, reachable)
        agent.saves = self.faults.crash > 0
        self.resume([len(self.agents) - 1])
        return agent

    def stop(self, indices: Iterable[int]) -> None:
        """They fall silent at once and keep their state, as a sleeping laptop does."""
        for index in indices:
            self._present -= self.agents[index].up
            self.agents[index].stop()

    def resume(self, indices: Iterable[int]) -> None:
        for index in indices:
            if not self.agents[index].up:
                self._present += 1
                self.agents[index].start()

    def leave(self, indices: Iterable[int], patience: float = 30) -> None:
        """They stop cleanly, as on SIGTERM."""

        def leaving(agent: SimulatedAgent) -> Process:
            agent.core.leave()
            deadline = self.network.now + patience
            while not agent.core.may_stop and self.network.now < deadline:
                yield 0.25
            self.stop([agent.index])

        for index in indices:
            self.network.start(leaving(self.agents[index]))

    def reboot(self, index: int, snapshot: bytes | None) -> None:
        """Replace a stopped agent's core with one that knows only its history and `snapshot`."""
        agent = self.agents[index]
        agent.core = self._new_core(index, agent.core.history)
        if snapshot is not None:
            agent.core.restore(snapshot)

    def _new_core(self, index: int, history: History) -> Core:
        self._starts += 1
        core = self._make_core(
            index, history, hashlib.sha256(f"{self._seed} {self._starts}".encode()).digest()
        )
        if not (self.faults.drop or self.faults.repeat):
            core.kept_reply_bytes = 0  # nothing will be asked twice
        else:
            core.kept_reply_bytes = limits.exchange_body_limit(core.items, core.settings.rank)
        return core

    def _crash_some(self, round_number: int) -> None:
        for agent in self._returns.pop(round_number, ()):
            agent.start()
        for agent in self.agents:
            if agent.up and self.network.happens(self.faults.crash):
                agent.stop()
                self.reboot(agent.index, agent.saved)
                self._returns.setdefault(round_number + ROUNDS_DOWN, []).append(agent)
        if sum(agent.up for agent in self.agents) < 2:
            raise UserError("nearly all agents are down at once, so no round can be completed; lower crash")
