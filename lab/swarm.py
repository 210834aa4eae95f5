"""A real swarm on this machine: a bootstrap service and one networked agent per user, over loopback."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from peermf.lab import swarm_worker
from peermf.lab.datasets import Split
from peermf.lab.metrics import Ranking, accuracy
from peermf.lab.results import Point, Result
from peermf.lab.swarm_plan import plan_processes, this_machine
from peermf.lab.swarm_processes import Workers
from peermf.lab.swarm_worker import BEGUN, COMPLETED, FAILED, SECONDS, AgentHost, BootstrapHost, Tally
from peermf.node.creator import Creator
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

# Averaging slows when an agent's exchanges overlap, so the pace is held at this many times their duration.
INTERVAL_OVER_LATENCY = 12
AGENTS_PER_OPEN_CALL = 12
FIRST_INTERVAL_PER_AGENT = 0.003
CALLS_PER_ADJUSTMENT = 16
TICK_SECONDS = 0.05
STALLED_AFTER_SECONDS = 60


class Glimpse(NamedTuple):
    """The swarm at one moment. The statuses are what each agent would tell its owner."""

    point: Point
    statuses: list[dict[str, Any]]


@dataclass(frozen=True)
class LocalSwarm:
    split: Split
    settings: ModelSettings
    processes: int | None = None
    interval: float | None = None
    """Seconds between an agent's exchanges. By default, as few as the machine can take."""

    def run(
        self,
        rounds: int,
        *,
        every: float | None = None,
        announce: Callable[[str], None] = lambda text: None,
        on_round: Callable[[float, int], None] = lambda done, total: None,
        on_glimpse: Callable[[Glimpse], None] = lambda glimpse: None,
    ) -> Result:
        """With `every`, measures a curve at about that interval, without pausing the agents."""
        agents = len(self.split.histories)
        if agents < 2:
            raise UserError("a swarm needs at least two users")
        if self.interval is not None and not 0 < self.interval <= 3600:
            raise UserError(f"interval must be above 0 and at most 3600 seconds, not {self.interval}")
        processes = plan_processes(agents, self.processes, self.split.items, self.settings, this_machine())
        started = time.perf_counter()
        with Workers([swarm_worker.__name__, f"peermf.agent.{self.settings.rule}"]) as workers:
            announce(f"Connecting {agents:,} agents in {processes} processes over TLS")
            run = _Run(self, workers, processes, rounds)
            connecting, idle_cpu = time.perf_counter() - started, run.cpu_seconds()
            curve: list[Point] = []
            run.begin()
            while not run.finished():
                run.tick()
                on_round(min(run.rounds, rounds), rounds)
                last = curve[-1].round if curve else 0
                if every and last // every < run.rounds // every and run.rounds < rounds:
                    glimpse = run.glimpse(run.ask("rankings"))
                    curve.append(glimpse.point)
                    on_glimpse(glimpse)
            cpu = run.cpu_seconds() - idle_cpu
            rankings = run.ask("rankings")
            final = run.glimpse(rankings)
            on_glimpse(final)
        if all(status["waiting_for"] and not status["contributions"] for status in final.statuses):
            announce(f"Nothing was learned. The agents wait for: {final.statuses[0]['waiting_for']}")
        details = {
            "processes": processes,
            "cycles": statistics.median_low(status["cycle"] for status in final.statuses),
            "connecting_seconds": round(connecting, 2),
            "cpu_ms_per_agent_and_exchange": round(1000 * cpu / (agents * run.rounds), 3),
        }
        return Result(
            self.settings,
            self.split,
            rankings,
            run.rounds,
            final.point.bytes_per_agent or 0.0,
            time.perf_counter() - started,
            [*curve, final.point] if every else [],
            details=details,
        )


class _Run:
    def __init__(self, swarm: LocalSwarm, workers: Workers, processes: int, rounds: int) -> None:
        self._swarm = swarm
        self._workers = workers
        self._agents = len(swarm.split.histories)
        self._tally = Tally(
            processes, math.ceil(rounds * self._agents / 2), max(2, self._agents // AGENTS_PER_OPEN_CALL)
        )
        self._adjusted_at = (0.0, 0.0)
        self._moved = (0.0, time.monotonic())

        creator = Creator.new(
            "local", catalogue=b"", items=swarm.split.items, settings=swarm.settings, rest=0
        )
        (entry,) = workers.ask([workers.add(BootstrapHost, creator.invite_service())], "listen")
        members = [(creator.invite(), history) for history in swarm.split.histories]
        cuts = pairwise(self._agents * worker // processes for worker in range(processes + 1))
        self._hosts = [
            workers.add(AgentHost, members[first:end], entry, self._tally, worker)
            for worker, (first, end) in enumerate(cuts)
        ]
        workers.ask(self._hosts[:1], "rehearse")  # alone, so that the others find its work cached
        workers.ask(self._hosts[1:], "rehearse")
        # Agents register twice: the first to do so were introduced to nobody but each other.
        for step in ("listen", "register", "register", "greet"):
            workers.ask(self._hosts, step)

    @property
    def rounds(self) -> float:
        return 2 * float(self._tally.rows[COMPLETED].sum()) / self._agents

    def ask(self, method: str) -> list[Any]:
        """One answer for each agent."""
        return [answer for part in self._workers.ask(self._hosts, method) for answer in part]

    def cpu_seconds(self) -> float:
        return float(sum(self._workers.ask(self._hosts, "cpu_seconds")))

    def begin(self) -> None:
        self._tally.interval = self._swarm.interval or FIRST_INTERVAL_PER_AGENT * self._agents
        self._workers.ask(self._hosts, "begin")
        self._moved = (0.0, time.monotonic())

    def finished(self) -> bool:
        totals = self._tally.rows.sum(axis=1)
        return bool(totals[BEGUN] - totals[FAILED] == totals[COMPLETED] >= self._tally.wanted)

    def tick(self) -> None:
        self._workers.pause(TICK_SECONDS)
        calls, seconds = self._tally.rows[[COMPLETED, SECONDS]].sum(axis=1)
        if self._swarm.interval is None:
            self._adjust_pace(calls, seconds)
        if calls > self._moved[0]:
            self._moved = (calls, time.monotonic())
        elif time.monotonic() - self._moved[1] > STALLED_AFTER_SECONDS + 4 * self._tally.interval:
            reason = next(filter(None, (status["waiting_for"] for status in self.ask("statuses"))), "")
            raise UserError(f"the agents stopped exchanging at round {self.rounds:.0f}. {reason}".strip())

    def glimpse(self, rankings: list[Ranking]) -> Glimpse:
        split, statuses = self._swarm.split, self.ask("statuses")
        sent = sum(status["bytes_sent"] for status in statuses)
        measured = accuracy(rankings, split.held_out)._asdict() if len(split.test) else {}
        return Glimpse(
            Point(round(self.rounds, 2), bytes_per_agent=sent / self._agents, **measured), statuses
        )

    def _adjust_pace(self, calls: float, seconds: float) -> None:
        new_calls, new_seconds = calls - self._adjusted_at[0], seconds - self._adjusted_at[1]
        if new_calls < min(CALLS_PER_ADJUSTMENT, self._agents / 2):
            return
        self._adjusted_at = (calls, seconds)
        excess = INTERVAL_OVER_LATENCY * new_seconds / new_calls / self._tally.interval
        # Small steps: latency leaps near saturation, and a sudden cut would make every agent due at once.
        step = min(0.25, max(0.03, new_calls / self._agents))
        self._tally.interval *= min(max(excess, 0.25), 8) ** step
