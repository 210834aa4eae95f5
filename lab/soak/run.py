"""The soak: rate, kill, restart and check, over and over, while watching the agents that are spared."""

import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import NamedTuple

from peermf.lab.enrolment.scoreboard import popularity_precision
from peermf.lab.enrolment.seats import Population
from peermf.lab.soak.daemons import BOOTSTRAP, Daemons
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

INTERVAL = 0.25
# A restart would hide a leak, so this part of the agents is never killed.
SPARED_EVERY = 3
RATINGS_BETWEEN_KILLS = 3
LONGEST_BURST_SECONDS = 0.2
ERRORS_SHOWN = 10
MEMORY_GROWTH_ALLOWED = 1.05
DESCRIPTOR_GROWTH_ALLOWED = 4


class Usage(NamedTuple):
    megabytes: float
    descriptors: float

    @classmethod
    def of(cls, pid: int) -> "Usage":
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        return cls(pages * os.sysconf("SC_PAGE_SIZE") / 1e6, len(list(Path(f"/proc/{pid}/fd").iterdir())))

    @classmethod
    def median(cls, samples: list["Usage"]) -> "Usage":
        return cls(*(round(statistics.median(column), 1) for column in zip(*samples, strict=True)))


class Outcome(NamedTuple):
    kills: int
    ratings_acknowledged: int
    ratings_lost: int
    errors_logged: int
    cycles: int
    precision_at_10: float
    popularity_precision_at_10: float | None
    second_quarter: list[Usage]
    """The median of each spared agent. The first quarter is for filling caches and neighbour tables."""
    last_quarter: list[Usage]

    @property
    def failures(self) -> list[str]:
        pairs = list(zip(self.second_quarter, self.last_quarter, strict=True))
        checks = {
            "acknowledged ratings were lost": self.ratings_lost > 0,
            "errors were logged": self.errors_logged > 0,
            "memory grew": any(new.megabytes > MEMORY_GROWTH_ALLOWED * old.megabytes for old, new in pairs),
            "descriptors grew": any(
                new.descriptors > DESCRIPTOR_GROWTH_ALLOWED + old.descriptors for old, new in pairs
            ),
        }
        return [failure for failure, happened in checks.items() if happened]


class Rater:
    """Changes ratings that an agent already has, and remembers what it was promised."""

    def __init__(self, daemons: Daemons, random: Random) -> None:
        self.acknowledged = 0
        self.lost = 0
        self._daemons = daemons
        self._random = random
        self._allowed: dict[int, dict[str, set[float]]] = {}

    def rate(self, agent: int) -> bool:
        item = self._random.choice(list(self._daemons.population.history(agent)))
        stars = round(self._random.uniform(4, 5), 4)
        allowed = self._allowed.setdefault(agent, {})
        try:
            self._daemons.ask(agent, "rate", item=item, rating=stars)
        except UserError:
            # Unacknowledged, so it may or may not have been stored.
            allowed.get(item, set()).add(stars)
            return False
        allowed[item] = {stars}
        self.acknowledged += 1
        return True

    def check(self, agent: int) -> None:
        held = {
            row["item"]: row["rating"] for row in self._daemons.ask(agent, "history", count=1000)["items"]
        }
        self.lost += sum(held.get(item) not in stars for item, stars in self._allowed.get(agent, {}).items())


def soak(
    agents: int, seconds: float, kill_every: float, seed: int, say: Callable[[str], None] = print
) -> Outcome:
    if sys.platform != "linux":
        raise UserError("the soak reads memory and descriptors from /proc, so it needs Linux")
    population, everyone, random = Population.generated(agents, seed=seed), range(agents), Random(seed)
    spared = everyone[::SPARED_EVERY]
    mortal = [BOOTSTRAP, *(agent for agent in everyone if agent not in spared)]
    with (
        tempfile.TemporaryDirectory(prefix="peermf-soak-") as path,
        Daemons(Path(path), population, ModelSettings(initial_seed=seed), INTERVAL) as daemons,
    ):
        daemons.start([BOOTSTRAP, *everyone])
        rater, kills, began = Rater(daemons, random), 0, time.monotonic()
        samples: list[list[Usage]] = []
        while (elapsed := time.monotonic() - began) < seconds or len(samples) < 4:
            for agent in random.choices(everyone, k=RATINGS_BETWEEN_KILLS):
                rater.rate(agent)
            _kill_and_restart(daemons, rater, random.choice(mortal), random, kill_every)
            kills += 1
            samples.append([Usage.of(daemons.processes[agent].pid) for agent in spared])
            if kills % 10 == 0:
                usage = Usage.median(samples[-1])
                say(
                    f"{elapsed:4.0f} s: {kills} kills, {rater.acknowledged} ratings, {rater.lost} lost, "
                    f"cycle {daemons.cycle(spared)}, precision@10 {daemons.precision(everyone):.3f}, "
                    f"{usage.megabytes} MB, {usage.descriptors:g} descriptors"
                )
        for agent in everyone:
            rater.check(agent)
        daemons.check_alive()
        errors = daemons.errors_logged()
        for line in errors[:ERRORS_SHOWN]:
            say(line)
        quarter = len(samples) // 4
        return Outcome(
            kills,
            rater.acknowledged,
            rater.lost,
            len(errors),
            daemons.cycle(spared),
            daemons.precision(everyone),
            popularity_precision(population, list(everyone)),
            _medians(samples[quarter : 2 * quarter]),
            _medians(samples[-quarter:]),
        )


def _kill_and_restart(daemons: Daemons, rater: Rater, victim: int, random: Random, every: float) -> None:
    """An agent is killed in the middle of a burst of ratings."""
    killer = threading.Timer(random.uniform(0, LONGEST_BURST_SECONDS), daemons.kill, [[victim]])
    killer.start()
    while victim != BOOTSTRAP and killer.is_alive() and rater.rate(victim):
        pass
    killer.join()
    time.sleep(random.uniform(0, every))
    daemons.start([victim])
    if victim != BOOTSTRAP:
        rater.check(victim)
    time.sleep(random.uniform(0, every))


def _medians(samples: list[list[Usage]]) -> list[Usage]:
    return [Usage.median(list(of_one_agent)) for of_one_agent in zip(*samples, strict=True)]
