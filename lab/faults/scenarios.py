"""Each scenario plays one fault and returns its measures, most as a fraction of a clean run's precision."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from peermf.agent.core import Core
from peermf.agent.pooled import PooledCore
from peermf.agent.pooled.lineage import likeness
from peermf.lab.datasets import Split
from peermf.lab.faults.members import BAD_MEMBERS
from peermf.lab.metrics import LIST_LENGTH, Ranking, accuracy
from peermf.lab.simulator import Faults, Simulation
from peermf.learning.history import History
from peermf.protocol.settings import ModelSettings

Measures = dict[str, float]

TRAINING_ROUNDS = 200
WATCHED_ROUNDS = 200
WATCH_EVERY = 25
BAD_EVERY = 20
CYCLES_ASLEEP = 100


@dataclass
class Trial:
    split: Split
    settings: ModelSettings
    seed: int

    @property
    def everyone(self) -> range:
        return range(len(self.split.histories))

    @cached_property
    def _clean(self) -> tuple[list[bytes], list[Ranking]]:
        simulation = self.fresh()
        simulation.run_until(TRAINING_ROUNDS)
        cores = simulation.cores
        return [core.snapshot() for core in cores], [Ranking(*core.recommend(LIST_LENGTH)) for core in cores]

    def fresh(self, faults: Faults | None = None, bad: type[PooledCore] = PooledCore) -> Simulation:
        def make(index: int, history: History, secret: bytes) -> Core:
            kind = PooledCore if index % BAD_EVERY else bad
            return kind(self.settings, self.split.items, history, secret)

        split = self.split
        return Simulation(
            split.histories, split.items, self.settings, self.seed, faults=faults, core_maker=make
        )

    def trained(self, faults: Faults | None = None, bad: type[PooledCore] = PooledCore) -> Simulation:
        snapshots = self._clean[0]
        simulation = self.fresh(faults, bad)
        for agent, snapshot in zip(simulation.agents, snapshots, strict=True):
            agent.core.restore(snapshot)
            agent.saved = snapshot
        return simulation

    def precision(self, simulation: Simulation, among: Sequence[int] | None = None) -> float:
        """Over that of the same agents after a clean run."""
        among = self.everyone if among is None else among
        held_out, cores = [self.split.held_out[index] for index in among], simulation.cores
        now = accuracy([Ranking(*cores[index].recommend(LIST_LENGTH)) for index in among], held_out)
        return now.precision / accuracy([self._clean[1][index] for index in among], held_out).precision

    def watch(self, simulation: Simulation, among: Sequence[int], rounds: int = WATCHED_ROUNDS) -> Measures:
        first, lowest = usual_cycle(simulation, among), float("inf")
        for _ in range(rounds // WATCH_EVERY):
            simulation.run_until(simulation.rounds + WATCH_EVERY)
            lowest = min(lowest, self.precision(simulation, among))
        return {"lowest": lowest, "cycles": usual_cycle(simulation, among) - first}


def usual_cycle(simulation: Simulation, among: Iterable[int]) -> int:
    agents = simulation.agents
    return Counter(agents[index].core.progress().cycle for index in among).most_common(1)[0][0]


def agreement(simulation: Simulation) -> float:
    """The fraction of agents whose Q is all but the same as the usual one."""
    standings = [core.holding.standing for core in simulation.cores if isinstance(core, PooledCore)]
    line = Counter(standing.line for standing in standings).most_common(1)[0][0]
    usual = next(standing for standing in standings if standing.line == line)
    near = (
        abs(s.cycle - usual.cycle) <= 1 and likeness(s.fingerprint, usual.fingerprint) > 0.9
        for s in standings
    )
    return sum(near) / len(standings)


def _from_scratch(faults: Faults, rounds: int, trial: Trial) -> Measures:
    simulation = trial.fresh(faults)
    simulation.run_until(rounds)
    return {"precision": trial.precision(simulation)}


def _crashes_once_trained(trial: Trial) -> Measures:
    return trial.watch(trial.trained(Faults(crash=0.01)), trial.everyone)


def _half_go(cleanly: bool, trial: Trial) -> Measures:
    simulation = trial.trained()
    simulation.run_until(5)  # while the masks are at their largest
    (simulation.leave if cleanly else simulation.stop)(trial.everyone[1::2])
    return trial.watch(simulation, trial.everyone[::2])


def _split(trained: bool, trial: Trial) -> Measures:
    simulation = trial.trained() if trained else trial.fresh()
    simulation.run_until(5)
    simulation.network.split(trial.everyone[::2])
    simulation.run_until(205)
    apart = trial.precision(simulation)
    simulation.network.heal()
    simulation.run_until(305)
    return {
        "while apart": apart,
        "precision": trial.precision(simulation),
        "agreement": agreement(simulation),
    }


def _no_bootstrap(trial: Trial) -> Measures:
    simulation = trial.fresh()
    late = trial.everyone[::10]
    simulation.stop(late)
    simulation.run_until(2)
    simulation.swarm.bootstrap_up = False
    simulation.run_until(100)
    for index in late:
        simulation.agents[index].forget_neighbours(but=simulation.agents[index - 1].contact)
    simulation.resume(late)
    simulation.run_until(TRAINING_ROUNDS)
    return {"precision": trial.precision(simulation), "newcomers": trial.precision(simulation, late)}


def _bad_members(kind: str, trained: bool, trial: Trial) -> Measures:
    honest = [index for index in trial.everyone if index % BAD_EVERY]
    if trained:
        return trial.watch(trial.trained(bad=BAD_MEMBERS[kind]), honest)
    simulation = trial.fresh(bad=BAD_MEMBERS[kind])
    simulation.run_until(TRAINING_ROUNDS)
    return {"precision": trial.precision(simulation, honest), "cycles": usual_cycle(simulation, honest)}


def _sleeper(trial: Trial) -> Measures:
    simulation = trial.fresh()
    simulation.run_until(30)
    simulation.stop([0])
    wake = usual_cycle(simulation, trial.everyone) + CYCLES_ASLEEP
    while usual_cycle(simulation, trial.everyone) < wake:
        simulation.run_until(simulation.rounds + 10)
    simulation.resume([0])
    woke = simulation.rounds
    while usual_cycle(simulation, [0]) < wake and simulation.rounds < woke + 100:
        simulation.run_until(simulation.rounds + 1)
    return {"rounds to catch up": simulation.rounds - woke, "precision": trial.precision(simulation)}


SCENARIOS: dict[str, Callable[[Trial], Measures]] = {
    "lossy": partial(_from_scratch, Faults(drop=0.1, repeat=0.1, delay=0.1), 200),
    "crash-0.1%": partial(_from_scratch, Faults(crash=0.001), 400),
    "crash-1%": partial(_from_scratch, Faults(crash=0.01), 800),
    "crash-1%-trained": _crashes_once_trained,
    "half-vanish": partial(_half_go, False),
    "half-leave": partial(_half_go, True),
    "split-trained": partial(_split, True),
    "split-untrained": partial(_split, False),
    "dial-out": partial(_from_scratch, Faults(dial_out_only=0.8), 300),
    "no-bootstrap": _no_bootstrap,
    **{f"{kind}-trained": partial(_bad_members, kind, True) for kind in BAD_MEMBERS},
    **{f"{kind}-untrained": partial(_bad_members, kind, False) for kind in BAD_MEMBERS},
    "sleeper": _sleeper,
}
