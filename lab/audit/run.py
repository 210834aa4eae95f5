"""The audit: which scenarios make up each case, run side by side."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

from peermf.lab.audit import listening, meddling, membership, sums
from peermf.lab.audit.measures import Finding
from peermf.lab.audit.plan import SMALL_SWARM, Plan
from peermf.protocol.errors import UserError

CASES = frozenset(range(1, 7))
DIRECT_CASES = frozenset({1, 3})
LARGER_SWARM = 200
# Each process holds a whole swarm.
MOST_PROCESSES = 4


class Job(NamedTuple):
    name: str
    cases: Collection[int]
    run: Callable[[Plan], list[Finding | None]]
    beyond: bool = False
    """It grants the observers more than the bounds assume."""


def jobs(plan: Plan, cases: frozenset[int], beyond: bool) -> list[Job]:
    """The longest first, so that the processes finish together."""
    if plan.settings.rule == "direct":
        from peermf.lab.audit import direct  # its compiled kernels take a while to load

        return [Job("a training run", cases, partial(direct.training_run, cases=cases))]
    users = len(plan.histories)
    sizes = sorted({min(size, users) for size in (SMALL_SWARM, LARGER_SWARM)}, reverse=True)
    every = [
        *(
            Job(f"a long watch of {size} members", [2], partial(listening.long_watch, members=size))
            for size in sizes
        ),
        Job("a training run", [1, 3], partial(listening.training_run, cases=cases)),
        Job("newcomers, absences and new ratings", [5], sums.changes),
        Job("a long watch of the sums", [5], sums.long_watched_joins, beyond=True),
        Job(
            "a long watch of the model",
            [6],
            partial(membership.ten_known_items, long_watch=True),
            beyond=True,
        ),
        Job("coalitions that see all traffic", [3], listening.watched_network, beyond=True),
        Job("a prober", [4], meddling.prober),
        Job("a coalition of probers", [4], meddling.probing_coalition, beyond=True),
        Job("shutdowns", [4], meddling.shutdown),
        Job("a forged model", [4], meddling.forger),
        Job("a forged census", [4], meddling.size_liar),
        Job("ten known items", [6], membership.ten_known_items),
    ]
    return [job for job in every if cases.intersection(job.cases) and (beyond or not job.beyond)]


@dataclass(frozen=True)
class Audit:
    plan: Plan
    cases: frozenset[int]
    findings: list[Finding]
    seconds: float

    @property
    def unmeasured(self) -> list[int]:
        """Cases in which nobody sent anything to study, as in a swarm too small to give cover."""
        return sorted(self.cases - {finding.case for finding in self.findings})

    def summary(self) -> dict[str, Any]:
        first = next((finding for finding in self.findings if finding.case == 1), None)
        headline = (
            "history_auc",
            "vector_cosine",
            "average_user_cosine",
            "no_message_auc",
            "longest_auc",
            "match_rate",
        )
        settings = self.plan.settings
        return {
            **{name: getattr(first, name, None) for name in headline},
            "within_bounds": all(f.holds is not False for f in self.findings) if self.findings else None,
            **settings.model_dump(include={"rule", "loss", "rank"}),
            "mask_noise": settings.mask_noise if settings.rule == "pooled" else None,
            "without": sorted(self.plan.without),
            "agents": len(self.plan.histories),
            "rounds": self.plan.rounds,
            "seed": self.plan.seed,
            "seconds": self.seconds,
            "findings": [{**asdict(finding), "holds": finding.holds} for finding in self.findings],
            "unmeasured_cases": self.unmeasured,
        }


def run_audit(
    plan: Plan,
    cases: Collection[int] = (),
    *,
    beyond: bool = False,
    processes: int | None = None,
    announce: Callable[[str], None] = lambda text: None,
) -> Audit:
    """Without `cases`, all that apply to the plan's rule."""
    possible = DIRECT_CASES if plan.settings.rule == "direct" else CASES
    if wrong := set(cases) - possible:
        known = ", ".join(map(str, sorted(possible)))
        raise UserError(f"the {plan.settings.rule} rule has no case {min(wrong)}; choose from {known}")
    chosen, started = frozenset(cases or possible), time.perf_counter()
    work = jobs(plan, chosen, beyond)
    processes = min(processes or min(os.cpu_count() or 1, MOST_PROCESSES), len(work))
    results: dict[str, list[Finding | None]] = {}

    def finished(job: Job, findings: list[Finding | None]) -> None:
        results[job.name] = findings
        announce(f"done {len(results)} of {len(work)}: {job.name}")

    announce(f"simulating {len(plan.histories):,} members for case {', '.join(map(str, sorted(chosen)))}")
    if processes == 1:
        for job in work:
            finished(job, job.run(plan))
    else:
        # Leaving this block ends the workers, also after an error or Ctrl-C.
        with multiprocessing.get_context("spawn").Pool(processes, _ignore_interrupts) as pool:
            for job, findings in pool.imap_unordered(partial(_run, plan), work):
                finished(job, findings)
    found = [finding for job in work for finding in results[job.name] if finding]
    found.sort(key=lambda finding: (finding.bound is None, finding.case))
    return Audit(plan, chosen, found, time.perf_counter() - started)


def _run(plan: Plan, job: Job) -> tuple[Job, list[Finding | None]]:
    return job, job.run(plan)


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
