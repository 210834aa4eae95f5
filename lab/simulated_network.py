"""A seeded event queue, and a network on it that can drop, delay, repeat and split."""

import heapq
import itertools
from collections.abc import Generator, Iterable
from dataclasses import dataclass, fields
from random import Random

from peermf.protocol.errors import UserError

Process = Generator[float, None, None]
"""Yields how long to sleep. Time is in dialling intervals, of which a round takes about one."""

LATENCY = 0.005


@dataclass(frozen=True)
class Faults:
    crash: float = 0.0
    """Chance per agent and round to lose all unsaved state and return 20 rounds later."""
    drop: float = 0.0
    """Chance per message."""
    repeat: float = 0.0
    """Chance that a request arrives a second time, later."""
    delay: float = 0.0
    """The longest extra time that a message takes, in dialling intervals."""
    dial_out_only: float = 0.0
    """The fraction of agents that cannot be called."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if not 0 <= getattr(self, field.name) < 1:
                raise UserError(
                    f"{field.name} must be at least 0 and under 1, not {getattr(self, field.name)}"
                )


class Network:
    def __init__(self, faults: Faults, random: Random) -> None:
        self.now = 0.0
        self.faults = faults
        self._random = random
        self._events: list[tuple[float, int, Process]] = []
        self._order = itertools.count()
        self._cut_off: frozenset[int] = frozenset()

    def start(self, process: Process, after: float = 0.0) -> None:
        heapq.heappush(self._events, (self.now + after, next(self._order), process))

    def advance(self) -> bool:
        """Run the next event; False if there is none."""
        if not self._events:
            return False
        self.now, _, process = heapq.heappop(self._events)
        pause = next(process, None)
        if pause is not None:
            self.start(process, pause)
        return True

    def split(self, one_side: Iterable[int]) -> None:
        self._cut_off = frozenset(one_side)

    def heal(self) -> None:
        self.split(())

    def delivers(self, sender: int, receiver: int) -> bool:
        return (sender in self._cut_off) == (receiver in self._cut_off) and not self.happens(self.faults.drop)

    def happens(self, chance: float) -> bool:
        return chance > 0 and self._random.random() < chance

    def transit(self) -> float:
        return LATENCY + self.faults.delay * self._random.random()
