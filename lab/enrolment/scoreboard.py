"""The agents' latest reports, summed up as the progress of the whole swarm."""

import statistics
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from peermf.lab.enrolment.messages import REPORT_SECONDS, Progress, Report
from peermf.lab.enrolment.seats import Population
from peermf.lab.metrics import LIST_LENGTH, Ranking, accuracy
from peermf.learning.history import Indices
from peermf.learning.ranking import top_items
from peermf.node.metrics import Measure

FORGOTTEN_AFTER_SECONDS = 6 * REPORT_SECONDS


def precision_of(population: Population, lists: dict[int, list[str]]) -> float | None:
    """Of some users' recommendations. None if none of them has a held-out item."""
    position = population.catalogue.position
    known = {user: [at for at in map(position, items) if at is not None] for user, items in lists.items()}
    return _precision(population, {user: np.array(items, np.intp) for user, items in known.items()})


def popularity_precision(population: Population, users: list[int]) -> float | None:
    """What these users would get from the items most common among themselves."""
    seen = [population.split.histories[user].items for user in users]
    counts = np.bincount(np.concatenate(seen), minlength=population.split.items).astype(np.float32)
    heads = (top_items(counts, own, LIST_LENGTH) for own in seen)
    return _precision(population, dict(zip(users, heads, strict=True)))


def _precision(population: Population, lists: dict[int, Indices]) -> float | None:
    held_out = [population.split.held_out[user] for user in lists]
    if not any(map(len, held_out)):
        return None
    rankings = [Ranking(items, np.zeros(len(items), np.float32)) for items in lists.values()]
    return round(accuracy(rankings, held_out).precision, 4)


class _Heard(NamedTuple):
    time: float
    report: Report


class Scoreboard:
    def __init__(self, population: Population) -> None:
        self._population = population
        self._heard: dict[int, _Heard] = {}

    def note(self, user: int, report: Report) -> None:
        self._heard[user] = _Heard(time.monotonic(), report)

    def progress(self) -> Progress:
        since = time.monotonic() - FORGOTTEN_AFTER_SECONDS
        latest = {user: heard.report for user, heard in self._heard.items() if heard.time > since}
        if not latest:
            return Progress()
        reports = latest.values()
        obstacles = Counter(report.waiting_for for report in reports if report.waiting_for)
        lists = {user: report.recommended for user, report in latest.items()}
        return Progress(
            agents=len(latest),
            cycle=statistics.median_low(report.cycle for report in reports),
            rounds=round(statistics.fmean(report.exchanges for report in reports), 1),
            bytes_per_agent=round(statistics.fmean(report.bytes_sent for report in reports)),
            resting=sum(report.resting for report in reports),
            waiting=obstacles.total(),
            waiting_for=obstacles.most_common(1)[0][0] if obstacles else None,
            precision_at_10=precision_of(self._population, lists),
            popularity_precision_at_10=popularity_precision(self._population, list(latest)),
        )


def swarm_measures(progress: Progress) -> list[Measure]:
    meanings = {
        "agents": "Agents that have reported lately.",
        "cycle": "The median agent's cycle.",
        "waiting": "Agents that cannot contribute yet.",
        "precision_at_10": "Of each agent's own recommendations, on held-out ratings.",
        "popularity_precision_at_10": "Of recommending the most popular items.",
    }
    values = progress.model_dump()
    return [
        Measure(f"swarm_{name}", text, values[name])
        for name, text in meanings.items()
        if values[name] is not None
    ]
