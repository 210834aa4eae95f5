"""How cost grows with users and items, on generated data, and what that implies for a million agents."""

import math
import resource
import statistics
import time
from collections.abc import Iterator
from typing import NamedTuple

from peermf.bootstrap.service import Bootstrap, lease_for
from peermf.data.generated import synthetic
from peermf.lab.bench.figure import Figure
from peermf.lab.bench.workbench import USUAL_SHAPE, Workbench
from peermf.lab.datasets import split_data
from peermf.lab.metrics import LIST_LENGTH, Ranking, accuracy
from peermf.lab.simulator import Simulation
from peermf.lab.swarm_processes import Workers
from peermf.lab.swarm_worker import LOOPBACK
from peermf.node import service
from peermf.node.creator import Creator
from peermf.node.member import Member
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

MILLION = 1_000_000
MOST_ROUNDS_PER_CYCLE = 100


class Trained(NamedTuple):
    """A simulated swarm once half of its agents have finished some cycles. Costs are for one agent."""

    users: int
    rounds: int
    precision: float
    sent_bytes: float
    cpu: float
    memory: float


class Projection(NamedTuple):
    rounds: float
    sent_bytes: float

    @classmethod
    def of(cls, small: Trained, large: Trained, users: int) -> "Projection":
        """Gossip averages n numbers in about log n rounds, so rounds are taken as linear in log n."""
        slope = (large.rounds - small.rounds) / math.log(large.users / small.users)
        rounds = large.rounds + max(slope, 0) * math.log(users / large.users)
        return cls(rounds, rounds * large.sent_bytes / large.rounds)


def users(bench: Workbench) -> Iterator[Figure]:
    count, items, cycles = bench.size((400, 400, 4), (20, 60, 1))
    small, large = (_train(n, items, 30, cycles, bench.seed) for n in (count, 10 * count))
    for run in (small, large):
        name = f"rounds for {cycles} cycles, {run.users:,} users"
        yield Figure(name, run.rounds, "rounds", f"precision {run.precision:.3f}")
    yield Figure("ten times the users: rounds", large.rounds / small.rounds, "x", must=1.4)
    work = [1e6 * run.cpu / run.rounds for run in (small, large)]
    note = f"{work[0]:.0f} to {work[1]:.0f} microseconds"
    yield Figure("ten times the users: an agent's CPU per exchange", work[1] / work[0], "x", note)
    note = f"{small.memory / 1e3:.0f} to {large.memory / 1e3:.0f} kB"
    yield Figure("ten times the users: an agent's memory", large.memory / max(small.memory, 1), "x", note)

    far, note = Projection.of(small, large, MILLION), "projected, not measured"
    yield Figure(f"a million agents: rounds for {cycles} cycles", far.rounds, "rounds", note)
    sent = far.sent_bytes / items * USUAL_SHAPE[1] / 1e6
    yield Figure(f"a million agents: bytes each, at {USUAL_SHAPE[1]:,} items", sent, "MB", note)
    rate, cpu = MILLION / lease_for(MILLION), service.run(_registration_cpu(bench.size(100, 5)))
    yield Figure("CPU for a registration, both ends", 1000 * cpu, "ms")
    yield Figure("a million agents: registrations", rate, "a second", note)
    yield Figure("a million agents: bootstrap load, at most", rate * cpu, "cores", note)


def items(bench: Workbench) -> Iterator[Figure]:
    sizes = bench.size((1000, 10_000, 100_000), (100, 1000))
    runs = {size: _train(24, size, 30, bench.size(2, 1), bench.seed) for size in sizes}
    for size in sizes[:-1]:
        small, large = runs[size], runs[10 * size]
        yield from tenfold(f"items from {size:,}", (small.cpu, large.cpu), (small.memory, large.memory))


def tenfold(what: str, cpu: tuple[float, float], memory: tuple[float, float]) -> Iterator[Figure]:
    note = f"{cpu[0]:.3g} to {cpu[1]:.3g} s"
    yield Figure(f"ten times the {what}: CPU", cpu[1] / cpu[0], "x", note, must=12)
    note = f"{memory[0] / 1e6:.3g} to {memory[1] / 1e6:.3g} MB"
    yield Figure(f"ten times the {what}: memory", memory[1] / max(memory[0], 1), "x", note, must=12)


def _train(users: int, items: int, per_user: int, cycles: int, seed: int) -> Trained:
    """In a new process, so that its peak memory is this run's alone."""
    with Workers([__name__]) as workers:
        trained: Trained = workers.ask([workers.add(_Trial, users, items, per_user, seed)], "run", cycles)[0]
    return trained


class _Trial:
    def __init__(self, users: int, items: int, per_user: int, seed: int) -> None:
        self._split = split_data(synthetic(users, items, per_user, seed), seed=seed)
        self._seed = seed
        # What a process sets up once is no cost of an agent's.
        few = split_data(synthetic(12, 20, 5, seed))
        Simulation(few.histories, few.items, ModelSettings(), seed).run_until(30)

    def run(self, cycles: int) -> Trained:
        histories, users = self._split.histories, len(self._split.histories)
        memory, began = _peak_bytes(), time.process_time()
        simulation = Simulation(histories, self._split.items, ModelSettings(), self._seed)
        for rounds in range(1, MOST_ROUNDS_PER_CYCLE * cycles):
            simulation.run_until(rounds)
            if statistics.median_low(core.progress().cycle for core in simulation.cores[:200]) >= cycles:
                break
        else:
            raise UserError(f"{users:,} simulated agents did not finish {cycles} cycles")
        cpu, memory = time.process_time() - began, _peak_bytes() - memory
        rankings = [Ranking(*core.recommend(LIST_LENGTH)) for core in simulation.cores]
        precision = accuracy(rankings, self._split.held_out).precision
        return Trained(users, rounds, precision, simulation.bytes_per_agent, cpu / users, memory / users)


def _peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


async def _registration_cpu(count: int) -> float:
    """With its two handshakes: the member's call, and the service's call back."""
    creator = Creator.new("bench", catalogue=b"", items=1, settings=ModelSettings())
    async with Bootstrap(creator.invite_service(), LOOPBACK) as bootstrap:
        settings, cpu = LOOPBACK.model_copy(update={"join": (bootstrap.address,)}), 0.0
        for _ in range(count):
            member = Member(creator.invite(), settings)
            try:
                await member.listen()
                began = time.process_time()
                await member.register()
                cpu += time.process_time() - began
            finally:
                await member.close()
    return cpu / count
