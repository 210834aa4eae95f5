"""Case 4: a member who does more than listen. It is granted the order of all exchanges in the swarm."""

import itertools

from peermf.lab.audit import meddlers
from peermf.lab.audit.estimators import Estimators
from peermf.lab.audit.evidence import Tracer
from peermf.lab.audit.listening import BOUND, tally
from peermf.lab.audit.measures import Finding, Targets
from peermf.lab.audit.plan import HAND_OVER, Plan
from peermf.lab.audit.recording import CoreKind, Notes, RecordedSwarm
from peermf.learning.model import Model

MEMBERS = 200
QUITTERS_SWARM = 400
HONEST_CYCLES = 3
COALITION = 8
COALITION_SWARM = 64


class Stage:
    """A swarm whose first members meddle, and study all the others."""

    def __init__(self, plan: Plan, kind: CoreKind, count: int = 1, members: int = MEMBERS) -> None:
        self._plan = plan = plan.sample(members, "meddling")
        self.meddlers = range(min(count, len(plan.histories) - 1))
        self.victims = range(len(self.meddlers), len(plan.histories))
        self.swarm = RecordedSwarm(
            plan,
            range(len(plan.histories)),
            lambda member, _: member in self.meddlers,
            traced=True,
            kinds=dict.fromkeys(self.meddlers, kind),
        )
        self._tracer = Tracer(self.swarm, self.meddlers, self.victims)

    def play(
        self, scenario: str, bound: float | None = BOUND, model: Model | None = None
    ) -> list[Finding | None]:
        plan, swarm = self._plan, self.swarm
        swarm.run(max(plan.rounds - swarm.simulation.rounds, plan.rounds / 2))
        swarm.finish()
        self._tracer.centre()
        estimators = Estimators(plan, model or swarm.cores[self.victims[0]].holding.model)
        targets = Targets.among(self.victims, plan.histories, 4 * MEMBERS, plan.random("targets"))
        return [
            tally(plan, estimators, [self._tracer], targets).finding(4, scenario, len(plan.histories), bound)
        ]

    def befriend(self) -> "Stage":
        """The meddler becomes everyone's neighbour, or it would study too few for a figure to mean much."""
        meddler, *others = self.swarm.simulation.agents
        for agent in others:
            agent.neighbours.greeted(meddler.contact)
        return self

    def probe(self) -> "Stage":
        self.swarm.simulation.network.start(meddlers.probing(self.swarm, self.meddlers, self.victims))
        return self


def prober(plan: Plan) -> list[Finding | None]:
    return Stage(plan, meddlers.Prober).probe().play("reads a pool before and after each exchange")


def probing_coalition(plan: Plan) -> list[Finding | None]:
    stage = Stage(plan, meddlers.Prober, COALITION, COALITION_SWARM).probe()
    return stage.play(f"{len(stage.meddlers)} members take turns to read every pool", bound=None)


def size_liar(plan: Plan) -> list[Finding | None]:
    return Stage(plan, meddlers.SizeLiar).befriend().play("lies about the swarm's size")


def forger(plan: Plan) -> list[Finding | None]:
    stage = Stage(plan, meddlers.Forger)
    stage.swarm.run_to_cycle(HONEST_CYCLES)
    stage.befriend()
    liar = stage.swarm.cores[0]
    assert isinstance(liar, meddlers.Forger)
    stage.swarm.simulation.network.start(meddlers.forging(stage.swarm, liar, stage.victims))
    return stage.play("lies about the cycle, the clip bound and the size", model=liar.holding.model)


def shutdown(plan: Plan) -> list[Finding | None]:
    """A third of the members stop just after their first share. Each is studied by the peer who got it."""
    plan = plan.sample(QUITTERS_SWARM, "shutdown")
    everyone = range(len(plan.histories))
    targets = Targets.among(everyone, plan.histories, len(everyone) // 3, plan.random("targets"))
    kind = meddlers.HandingQuitter if HAND_OVER in plan.without else meddlers.Quitter
    staying = [member for member in everyone if member not in targets.weights]
    swarm = RecordedSwarm(plan, staying, traced=True, kinds=dict.fromkeys(targets.weights, kind))
    if not swarm.run_to_cycle(HONEST_CYCLES):
        return []
    quitters = [core for core in swarm.cores.values() if isinstance(core, meddlers.Quitter)]
    for core in quitters:
        core.quitting = True
    swarm.keeps = lambda member, other: member in swarm.observers and other in targets.weights
    cycles: list[Notes] = []
    swarm.readers.append(cycles.append)
    swarm.run_to_cycle(HONEST_CYCLES + 1)
    swarm.finish()
    tracers = [
        Tracer(swarm, [core.first_partner], [core.index])
        for core in quitters
        if core.first_partner is not None
    ]
    for tracer, notes in itertools.product(tracers, cycles):
        tracer.read(notes)
    trials = tally(plan, Estimators(plan, swarm.model), tracers, targets)
    return [trials.finding(4, "gets a share from a member who then shuts down", len(everyone), BOUND)]
