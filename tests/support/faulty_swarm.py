"""Real daemons with faults. They run the real command, but are forked with its imports done, to save time."""

import asyncio
import multiprocessing
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from threadpoolctl import threadpool_limits

from peermf.agent import pooled
from peermf.agent.network_core import SNAPSHOT_KEY
from peermf.agent.pooled.packing import Snapshot
from peermf.cli.main import main
from peermf.lab.datasets import Split
from peermf.lab.enrolment.seats import Population
from peermf.lab.faults.members import BAD_MEMBERS
from peermf.lab.soak.daemons import BOOTSTRAP, Daemons
from peermf.node.client import Client, Silence
from peermf.protocol.codec import decode
from peermf.protocol.settings import ModelSettings
from support import namespaces

# Enough to learn tastes from nothing, and enough to keep a trained model up to date.
AGENTS = 48
FEW = 24
# Slow enough for a third of a core: overlapping exchanges on a saturated machine are a fault of their own.
INTERVAL = 0.5
# Asking every agent for its count of exchanges would cost as much as the exchanges.
COUNTED_EVERY = 5


def first_users(count):
    """They keep the same held-out items, whatever the count."""
    whole = Population.generated(AGENTS)
    halves = (whole.split.train, whole.split.test)
    kept = (replace(half.select(half.user_index < count), users=half.users[:count]) for half in halves)
    return replace(whole, split=Split(*kept))


def lose_messages(chance=0.1):
    """Requests and replies alike. TCP would hide lost packets, so whole messages are lost."""
    post = Client.post

    async def unreliable(*arguments):
        if random.random() < chance:
            await asyncio.sleep(random.uniform(0, INTERVAL))
        if random.random() < chance:
            raise Silence("the request was lost", delivered=True)
        if random.random() < chance:
            await post(*arguments)
        response = await post(*arguments)
        if random.random() < chance:
            raise Silence("the reply was lost", delivered=True)
        return response

    Client.post = unreliable


def misbehave(kind):
    pooled.PooledCore = BAD_MEMBERS[kind]


def _run_command(arguments, log, prepare):
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    threadpool_limits(1)
    if prepare:
        prepare()
    sys.argv[1:] = arguments
    main()


class Forked:
    def __init__(self, *arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(
            ["peermf.cli.main", "peermf.lab.soak.daemons", "peermf.agent.pooled", "pytest"]
        )
        self._process = context.Process(target=_run_command, args=arguments, daemon=True)
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self.poll()


class FaultySwarm(Daemons):
    def __init__(self, path, agents=AGENTS, snapshots=(), interval=INTERVAL, entry=""):
        super().__init__(path, first_users(agents), ModelSettings(), interval, entry)
        self.everyone = range(agents)
        self.preparations = {}
        """What a node's process calls before the command."""
        self.rounds = 0.0
        self._counted = {}
        for folder, snapshot in zip(self.folders, snapshots, strict=False):
            folder.records.save(SNAPSHOT_KEY, snapshot)

    def spawn(self, node, arguments):
        self._counted.pop(node, None)
        return Forked(arguments, self.log(node), self.preparations.get(node))

    def start_all(self):
        """Returns when all have joined, so that a fault does not catch some still outside."""
        self.start([BOOTSTRAP, *self.everyone])
        self.wait_until(
            lambda: all(self.ask(agent, "status")["neighbours"] for agent in self.everyone), 300, 1
        )

    def snapshots(self):
        return [folder.records.load(SNAPSHOT_KEY) for folder in self.folders]

    def saved_models(self):
        """Two agents hold the same model if cycle and line agree."""
        standings = (decode(Snapshot, snapshot).standing for snapshot in self.snapshots())
        return [(standing.cycle, standing.line) for standing in standings]

    def run(self, rounds, each_second=lambda: None):
        """Rounds are counted on a sample of the agents that are up."""
        end, deadline = self.rounds + rounds, time.monotonic() + 120 + 20 * INTERVAL * rounds
        while self.rounds < end:
            assert time.monotonic() < deadline, f"the swarm stalled at round {self.rounds:.0f}"
            time.sleep(1)
            self.check_alive()
            up = [agent for agent in self.everyone if agent in self.processes]
            counts = {agent: self.ask(agent, "status")["exchanges"] for agent in up[::COUNTED_EVERY]}
            gains = [
                count - self._counted[agent] for agent, count in counts.items() if agent in self._counted
            ]
            self.rounds += sum(gains) / max(len(gains), 1)
            self._counted = counts
            each_second()


class SwarmOnHosts(FaultySwarm):
    """Each process in a network namespace of its own."""

    def __init__(self, path, network, snapshots):
        self.network = network
        self.hosts = {node: network.add_host() for node in (BOOTSTRAP, *range(FEW))}
        super().__init__(path, FEW, snapshots, entry=f"{network.address(self.hosts[BOOTSTRAP])}:7440")

    def spawn(self, node, arguments):
        self.preparations[node] = partial(namespaces.enter, self.network.namespace(self.hosts[node]))
        return super().spawn(node, [*arguments, "--host=0.0.0.0"])

    def ask(self, agent, operation, **fields):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(namespaces.enter, self.network.namespace(self.hosts[agent])).result()
            return thread.submit(super().ask, agent, operation, **fields).result()
