"""What runs inside the processes of a local swarm: a bootstrap service, or some of its agents."""

import asyncio
import gc
import time
from collections.abc import Sequence
from multiprocessing.sharedctypes import RawArray

import numpy as np
from numpy.typing import NDArray

from peermf.agent.network import NetworkedAgent
from peermf.agent.network_core import load_core
from peermf.bootstrap.service import Bootstrap
from peermf.lab.metrics import LIST_LENGTH, Ranking
from peermf.learning.history import History
from peermf.node.invitation import Invitation
from peermf.node.neighbours import Contact
from peermf.node.settings import NetworkSettings
from peermf.protocol.peer import Peer

# Nothing is lost on loopback, so a late answer means a busy machine and not a dead peer.
LOOPBACK = NetworkSettings(host="127.0.0.1", port=0, timeout=60)


class Tally:
    """The launcher's stopwatch and throttle, in shared memory. No agent learns anything from it."""

    def __init__(self, workers: int, wanted: int, most_open: int) -> None:
        self.wanted = wanted
        """The number of exchanges at which agents stop dialling."""
        self.most_open = most_open
        """Exchanges under way at once. After a stall every agent is due, and they must not all overlap."""
        self._memory = RawArray("d", 1 + 4 * workers)

    @property
    def interval(self) -> float:
        return float(self._memory[0])

    @interval.setter
    def interval(self, seconds: float) -> None:
        self._memory[0] = seconds

    @property
    def rows(self) -> NDArray[np.float64]:
        """A column for each worker: calls begun, failed and completed, and the seconds that those took."""
        return np.frombuffer(self._memory, np.float64, offset=8).reshape(4, -1)


BEGUN, FAILED, COMPLETED, SECONDS = range(4)


class _TimedAgent(NetworkedAgent):
    def __init__(
        self, invitation: Invitation, history: History, entry: str, tally: Tally, worker: int
    ) -> None:
        settings = LOOPBACK.model_copy(update={"join": (entry,)})
        core = load_core(invitation, None, history)
        core.kept_reply_bytes = 0  # loopback loses nothing, so the few that an agent insists on are enough
        super().__init__(invitation, core, settings)
        self._tally = tally
        self._counts = [row.data for row in tally.rows]  # quicker than numpy for single numbers
        self._worker = worker
        self.released = False

    def interval(self) -> float:
        return self._tally.interval

    def fill_places(self) -> None:
        # Else the first greeting would set off every agent's handshakes at once.
        if self.released:
            super().fill_places()

    def _may_dial(self) -> bool:
        begun, failed, completed = (sum(self._counts[row]) for row in (BEGUN, FAILED, COMPLETED))
        return bool(
            begun - failed < self._tally.wanted and begun - failed - completed < self._tally.most_open
        )

    async def _call(self, contact: Contact) -> bool:
        counts, worker, began = self._counts, self._worker, time.perf_counter()
        counts[BEGUN][worker] += 1
        completed = False
        try:
            completed = await super()._call(contact)
        finally:
            counts[SECONDS][worker] += completed * (time.perf_counter() - began)
            counts[COMPLETED if completed else FAILED][worker] += 1
        return completed


class BootstrapHost:
    def __init__(self, invitation: Invitation) -> None:
        self._service = Bootstrap(invitation, LOOPBACK)

    async def listen(self) -> str:
        await self._service.start()
        return self._service.address


class AgentHost:
    """Each agent has its own socket, identity, core and history; they share only the event loop."""

    def __init__(
        self, members: Sequence[tuple[Invitation, History]], entry: str, tally: Tally, worker: int
    ) -> None:
        self._agents = [_TimedAgent(*member, entry, tally, worker) for member in members]
        self._leases: list[float | None] = []
        self._sample = members[0]

    def rehearse(self) -> None:
        """One exchange between throwaway cores, so that kernels are compiled before the clock starts."""
        invitation, history = self._sample
        caller, callee = (load_core(invitation, None, history) for _ in range(2))
        request: bytes | None = caller.call(Peer("callee", 2), 0)
        while request is not None:
            request = caller.hear(callee.answer(Peer("caller", 1), request, 0), 0)

    async def listen(self) -> None:
        for agent in self._agents:
            await agent.listen()

    async def register(self) -> None:
        self._leases = [await agent.register() for agent in self._agents]

    async def greet(self) -> None:
        for agent in self._agents:
            agent.released = True
            agent.fill_places()
            await agent.greetings_done()

    def begin(self) -> None:
        gc.freeze()  # a full collection over every connection would stall all the agents of this process
        for agent, lease in zip(self._agents, self._leases, strict=True):
            agent.tasks.spawn(agent.stay_registered(after=(lease or 0) * agent.random.uniform(0.5, 1)))
            agent.tasks.spawn(agent.take_turns())

    async def rankings(self) -> list[Ranking]:
        lists = []
        for agent in self._agents:
            lists.append(Ranking(*await agent.with_core(lambda core: core.recommend(LIST_LENGTH))))
            await asyncio.sleep(0)
        return lists

    def statuses(self) -> list[dict[str, object]]:
        return [agent.status() for agent in self._agents]

    def cpu_seconds(self) -> float:
        return time.process_time()
