"""The CPU that a real swarm spends on an exchange, with learning and TLS."""

from collections.abc import Iterator

from peermf.lab.bench.figure import Figure
from peermf.lab.bench.workbench import Workbench, first_users
from peermf.lab.bench.yardsticks import bare_swap
from peermf.lab.datasets import read_split
from peermf.lab.swarm import LocalSwarm
from peermf.lab.swarm_plan import this_machine
from peermf.node import service
from peermf.protocol.settings import ModelSettings


def exchange(bench: Workbench) -> Iterator[Figure]:
    agents, rounds, swaps = bench.size((100, 150, 3000), (12, 10, 50))
    whole, settings = read_split(bench.usual_ratings, seed=bench.seed), ModelSettings()
    this_machine()  # raises the limit on open files, which the yardstick needs too

    def yardstick(peers: int) -> float:
        return 1000 * service.run(bare_swap(whole.items, settings.rank, peers, swaps))

    # Before and after, since a shared machine's speed drifts.
    before = yardstick(2)
    result = LocalSwarm(first_users(whole, agents), settings, processes=1).run(rounds)
    ours, pair = result.details["cpu_ms_per_agent_and_exchange"], (before + yardstick(2)) / 2
    crowd = yardstick(agents)
    yield Figure("CPU per agent and exchange", ours, "ms", f"{agents} agents, {whole.items:,} items")
    yield Figure("over a bare swap between two peers", ours / pair, "x", f"{pair:.3f} ms", must=2, aim=1)
    yield Figure("over a bare swap among as many peers", ours / crowd, "x", f"{crowd:.3f} ms")
