"""A swarm of `peermf agent` processes on this machine, with state folders, to stop and start at will."""

import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol, Self

from peermf.agent.api.client import ask
from peermf.agent.store.folder import StateFolder
from peermf.lab.enrolment.agent import move_in
from peermf.lab.enrolment.scoreboard import precision_of
from peermf.lab.enrolment.seats import Population
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

BOOTSTRAP = -1
START_SECONDS = 300


class Process(Protocol):
    @property
    def pid(self) -> int: ...
    def poll(self) -> int | None: ...
    def wait(self) -> int: ...
    def kill(self) -> None: ...


class Daemons:
    """Agents go by the position of their user, and the bootstrap service by BOOTSTRAP."""

    def __init__(
        self, path: Path, population: Population, settings: ModelSettings, interval: float, entry: str = ""
    ) -> None:
        self.path = path
        self.population = population
        self.entry = entry or f"127.0.0.1:{_free_port()}"
        self.creator = population.found_swarm(settings, [self.entry], interval, rest=0)
        self.creator.invite_service().write(path / "bootstrap.invitation")
        self.folders = [
            StateFolder(path / f"agent-{user}") for user in range(len(population.split.histories))
        ]
        for user, folder in enumerate(self.folders):
            with folder.locked():
                move_in(folder, self.creator.invite(), population.history(user))
        self.processes: dict[int, Process] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill(list(self.processes))

    def start(self, nodes: Iterable[int], *options: str) -> None:
        """Returns when the agents among them answer."""
        nodes = list(nodes)
        for node in nodes:
            arguments = ["bootstrap", str(self.path / "bootstrap.invitation")]
            if node != BOOTSTRAP:
                # A killed agent leaves its address behind, and that must not pass for the new one's.
                self.folders[node].announce(None)
                arguments = ["agent", f"--state={self.folders[node].path}", "--port=0", "--api-port=0"]
            self.processes[node] = self.spawn(node, [*arguments, "--host=127.0.0.1", *options])
        folders = [self.folders[node] for node in nodes if node != BOOTSTRAP]
        self.wait_until(lambda: all(folder.address() for folder in folders), START_SECONDS)

    def spawn(self, node: int, arguments: list[str]) -> Process:
        with self.log(node).open("a") as log:
            return subprocess.Popen([sys.executable, "-Pm", "peermf.cli", *arguments], stdout=log, stderr=log)

    def log(self, node: int) -> Path:
        return self.path / f"{'bootstrap' if node == BOOTSTRAP else f'agent-{node}'}.log"

    def kill(self, nodes: Iterable[int]) -> None:
        doomed = [self.processes.pop(node) for node in nodes]
        for process in doomed:
            process.kill()
        for process in doomed:
            process.wait()

    def wait_until(self, condition: Callable[[], bool], seconds: float, pause: float = 0.25) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            self.check_alive()
            if time.monotonic() > deadline:
                raise UserError(f"the swarm did not get there in {seconds} seconds")
            time.sleep(pause)

    def check_alive(self) -> None:
        for node, process in self.processes.items():
            if process.poll() is not None:
                raise UserError(f"a process ended by itself: {self.log(node).read_text()[-2000:]}")

    def ask(self, agent: int, operation: str, **fields: object) -> dict[str, Any]:
        return ask(self.folders[agent], operation, **fields)

    def cycle(self, agents: Iterable[int]) -> int:
        return statistics.median_low(int(self.ask(agent, "status")["cycle"]) for agent in agents)

    def precision(self, agents: Iterable[int]) -> float:
        lists = {agent: [row["item"] for row in self.ask(agent, "recommend")["items"]] for agent in agents}
        return precision_of(self.population, lists) or 0.0

    def errors_logged(self) -> list[str]:
        lines = (line for log in self.path.glob("*.log") for line in log.read_text().splitlines())
        return [line for line in lines if '"level": "error"' in line or "Traceback" in line]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
