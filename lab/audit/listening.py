"""Cases 1 to 3: members who follow the protocol and study what they receive."""

import itertools
import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from peermf.lab.audit.estimators import Estimators
from peermf.lab.audit.evidence import Listener, Tracer
from peermf.lab.audit.measures import Finding, Tally, Targets
from peermf.lab.audit.plan import Plan
from peermf.lab.audit.recording import RecordedSwarm

LONE_BOUND = 0.55
BOUND = 0.60
COALITIONS = (0.1, 0.3)
MOST_TARGETS = 180
LONE_OBSERVERS = 120
# Each of them meets about this many members, and keeps estimates of a pool's size for each target among them.
PARTNERS = 50
KEPT_NUMBERS = 40_000_000
LONG_WATCHERS = 8
LONG_WATCH_TARGETS = 48
TRACED_SWARM = 100


def tally(plan: Plan, estimators: Estimators, listeners: Iterable[Listener], targets: Targets) -> Tally:
    trials = Tally()
    for listener in listeners:
        for user in sorted(listener.exposed):
            guess = estimators.guess(listener.evidence[user])
            rated = plan.histories[user].items
            trials.add(user, targets, guess, rated, estimators.counts, vector=estimators.vectors[user])
    return trials


def cast(plan: Plan) -> tuple[list[int], dict[float, list[int]], Targets]:
    """Observers who work alone, the coalitions, and targets from outside all of them."""
    random = plan.random("cast")
    order = random.permutation(len(plan.histories)).tolist()
    coalitions = {part: order[: max(1, round(part * len(order)))] for part in COALITIONS}
    largest = coalitions[max(COALITIONS)]
    targets = Targets.among(order[len(largest) :], plan.histories, MOST_TARGETS, random)
    met = PARTNERS * len(targets.weights) / len(order)
    room = KEPT_NUMBERS / (met * plan.items * plan.settings.rank)
    return largest[: min(LONE_OBSERVERS, math.ceil(room))], coalitions, targets


def comparing_notes(part: float) -> str:
    return f"{part:.0%} of the members compare notes"


class Scenario(NamedTuple):
    case: int
    name: str
    bound: float
    groups: list[list[int]]
    """Each works apart from the others."""


def scenarios(plan: Plan, cases: frozenset[int]) -> tuple[list[Scenario], Targets]:
    """Cases 1 and 3, which share one run of the whole swarm."""
    alone, coalitions, targets = cast(plan)
    every = [Scenario(1, "one curious neighbour", LONE_BOUND, [[observer] for observer in alone])]
    every += [Scenario(3, comparing_notes(part), BOUND, [group]) for part, group in coalitions.items()]
    return [scenario for scenario in every if scenario.case in cases], targets


def _keeping(plan: Plan, observers: Collection[int], targets: Targets) -> RecordedSwarm:
    return RecordedSwarm(
        plan, observers, lambda member, other: member in observers and other in targets.weights
    )


def training_run(plan: Plan, cases: frozenset[int]) -> list[Finding | None]:
    chosen, targets = scenarios(plan, cases)
    swarm = _keeping(plan, {member for one in chosen for group in one.groups for member in group}, targets)
    listeners = [[Listener(swarm, group, targets.weights) for group in one.groups] for one in chosen]
    swarm.run(plan.rounds)
    swarm.finish()
    estimators = Estimators(plan, swarm.model)
    if not any(core.contributor.contributions for core in swarm.cores.values()):
        # With no crowd to hide in nobody sends a share, and the observers have only what they knew before.
        chosen = [one._replace(name=f"{one.name}; nobody contributed") for one in chosen]
        for listener in itertools.chain(*listeners):
            listener.evidence, listener.exposed = {user: {} for user in targets.weights}, set(targets.weights)
    return [
        tally(plan, estimators, group, targets).finding(one.case, one.name, len(plan.histories), one.bound)
        for one, group in zip(chosen, listeners, strict=True)
    ]


def long_watch(plan: Plan, members: int) -> list[Finding | None]:
    plan = plan.sample(members, f"long watch {members}")
    members = len(plan.histories)
    targets = Targets.among(range(members), plan.histories, LONG_WATCH_TARGETS, plan.random("targets"))
    observers = range(min(LONG_WATCHERS, members))
    swarm = _keeping(plan, observers, targets)
    listeners = [Listener(swarm, [observer], targets.weights) for observer in observers]
    swarm.run_to_cycle(plan.cycles - 1)
    swarm.finish()
    trials = tally(plan, Estimators(plan, swarm.model), listeners, targets)
    return [trials.finding(2, f"a neighbour stays for {swarm.cycle} cycles", members, BOUND)]


def watched_network(plan: Plan) -> list[Finding | None]:
    """Case 3 for coalitions that can also see who calls whom anywhere in the swarm."""
    plan = plan.sample(TRACED_SWARM, "watched network")
    _, coalitions, targets = cast(plan)
    observers = set(coalitions[max(COALITIONS)])
    swarm = RecordedSwarm(plan, observers, lambda member, _: member in observers, traced=True)
    tracers = {part: Tracer(swarm, group, targets.weights) for part, group in coalitions.items()}
    swarm.run(plan.rounds)
    swarm.finish()
    estimators = Estimators(plan, swarm.model)
    return [
        tally(plan, estimators, [tracer], targets).finding(
            3, f"{comparing_notes(part)} and see all traffic", len(plan.histories), None
        )
        for part, tracer in tracers.items()
    ]
