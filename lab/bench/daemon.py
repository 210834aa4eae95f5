"""A real `peermf agent` while it trains: its memory, its local API and the commands that talk to it."""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

from peermf.agent.api import PREFIX
from peermf.agent.network import NetworkedAgent
from peermf.agent.network_core import load_core
from peermf.agent.store.membership import member_of
from peermf.data.generated import synthetic
from peermf.lab.bench.figure import Figure
from peermf.lab.bench.workbench import Workbench, first_users, titled
from peermf.lab.bench.yardsticks import bare_ranking, elapsed
from peermf.lab.datasets import Split, read_split, split_data
from peermf.lab.enrolment.seats import Population
from peermf.lab.soak.daemons import BOOTSTRAP, Daemons
from peermf.lab.swarm_processes import Workers
from peermf.lab.swarm_worker import LOOPBACK
from peermf.learning.history import History
from peermf.node.invitation import Invitation
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

PATIENCE_SECONDS = 900
PAUSE_SECONDS = 0.004
REQUESTS_PER_OPERATION = 20


def memory(bench: Workbench) -> Iterator[Figure]:
    # With this many members the daemon has all its neighbours, and as many callers.
    members, cycles = bench.size((33, 3), (12, 1))
    split = first_users(read_split(bench.usual_ratings, seed=bench.seed), members)
    with _training(bench, split, interval=0.1, cycles=cycles) as daemons:
        fields = Path(f"/proc/{daemons.processes[0].pid}/status").read_text().split()
        now, peak, private = (
            int(fields[fields.index(name) + 1]) * 1024 / 1e6 for name in ("VmRSS:", "VmHWM:", "RssAnon:")
        )
        note = (
            f"{split.items:,} items; {private:.0f} MB are its own, the rest shared code; peak {peak:.0f} MB"
        )
        yield Figure("resident memory of a daemon that trains", now, "MB", note, must=85, aim=65)
        yield from _operations(bench, daemons)


def serving(bench: Workbench) -> Iterator[Figure]:
    items, requests = bench.size((100_000, 2000), (1000, 20))
    split = split_data(synthetic(12, items, 300, bench.seed), holdout=0)
    with _training(bench, split, bench.size(1.0, 0.1), cycles=1) as daemons, closing(_Api(daemons)) as api:
        bare, before = bare_ranking(items, ModelSettings().rank), daemons.ask(0, "status")["exchanges"]
        ours, theirs, fresh = [], [], []
        for _ in range(requests):
            ours.append(api.time("recommend"))
            theirs.append(elapsed(bare))
        exchanges = daemons.ask(0, "status")["exchanges"] - before
        # The list is kept until the model or the history changes, so the first one after a rating costs most.
        for item in split.train.items[: requests // 10]:
            api.time("rate", item=item, rating=4)
            fresh.append(api.time("recommend"))
        yardstick = float(np.percentile(theirs, 99))
        for name, times in {"recommend": ours, "recommend, just after a rating": fresh}.items():
            worst = float(np.percentile(times, 99))
            note = f"{1000 * worst:.2f} ms against {1000 * yardstick:.2f} ms, at {items:,} items"
            yield Figure(f"{name}: 99th percentile", worst / yardstick, "x", note, must=5, aim=2)
        yield Figure("exchanges while the first was measured", exchanges, "")
        yield from _operations(bench, daemons)


def _operations(bench: Workbench, daemons: Daemons) -> Iterator[Figure]:
    catalogue = daemons.population.catalogue
    item, size = catalogue.ids[-1], f"{len(catalogue):,} items"
    operations: dict[str, dict[str, object]] = {
        "status": {},
        "recommend": {},
        "similar": {"item": item},
        "search": {"query": "tale 7 mill"},
        "history": {},
        "export": {},
        "rate": {"item": item, "rating": 4},
    }
    with closing(_Api(daemons)) as api:
        for name, fields in operations.items():
            pairs = [(api.time(name, **fields), api.time_page()) for _ in range(REQUESTS_PER_OPERATION)]
            ours, page = map(statistics.median, zip(*pairs, strict=True))
            yield Figure(f"HTTP {name}, {size}", ours / page, "x a page", f"{1000 * ours:.2f} ms")
    state = f"--state={daemons.folders[0].path}"
    yield bench.timed(f"`recommend` with a daemon, {size}", "recommend", state)
    yield bench.timed(f"`rate` with a daemon, {size}", "rate", item, 5, state)


@contextmanager
def _training(bench: Workbench, split: Split, interval: float, cycles: int) -> Iterator[Daemons]:
    """The first user gets a daemon, and the others share one process."""
    population = Population(split, titled(split.train.items))
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    with Daemons(folder, population, ModelSettings(), interval) as daemons, Workers([__name__]) as workers:
        daemons.start([BOOTSTRAP, 0])
        others = list(zip(map(member_of, daemons.folders), split.histories, strict=True))[1:]
        workers.ask([workers.add(_Company, others)], "start")
        daemons.wait_until(lambda: daemons.cycle([0]) >= cycles, PATIENCE_SECONDS, pause=0.5)
        yield daemons


class _Company:
    def __init__(self, members: Sequence[tuple[Invitation, History]]) -> None:
        self._agents = [
            NetworkedAgent(invitation, load_core(invitation, None, history), LOOPBACK)
            for invitation, history in members
        ]

    async def start(self) -> None:
        for agent in self._agents:
            await agent.start()


class _Api:
    """One kept connection to the daemon. Each method returns the seconds that a request took."""

    def __init__(self, daemons: Daemons) -> None:
        address = daemons.folders[0].address()
        assert address is not None
        self._connection = HTTPConnection(address.url.removeprefix("http://"), timeout=PATIENCE_SECONDS)
        self._headers = {"Authorization": f"Bearer {address.token}", "Content-Type": "application/json"}

    def time(self, operation: str, **fields: object) -> float:
        time.sleep(PAUSE_SECONDS)
        return elapsed(partial(self._request, "POST", PREFIX + operation, json.dumps(fields).encode()))

    def time_page(self) -> float:
        time.sleep(PAUSE_SECONDS)
        return elapsed(partial(self._request, "GET", "/", None))

    def close(self) -> None:
        self._connection.close()

    def _request(self, method: str, path: str, body: bytes | None) -> None:
        self._connection.request(method, path, body, self._headers)
        response = self._connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise UserError(f"the daemon answered {path} with {response.status}: {answer.decode()}")
