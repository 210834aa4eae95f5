"""What the two methods have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from peermf.data.interactions import Interactions
from peermf.grid.survey import Survey, group
from peermf.grid.talk import Doubles, Place, Talk
from peermf.protocol.grid import GridSettings


@dataclass(frozen=True)
class Fit:
    """All that a block carries from one sweep to the next."""

    sides: list[Doubles]
    """The block's own U and W, in the method's layout."""
    constants: Doubles
    """Whatever the method estimates over the whole grid."""
    errors: list[float]
    """The grid's mean squared training error in scaled units: at the start, then after each sweep."""
    updates: int = 0
    """How often this block has recomputed factors from its entries."""


class Method(ABC):
    most_sweeps: int

    def __init__(self, settings: GridSettings, place: Place, survey: Survey, entries: Interactions) -> None:
        self.settings = settings
        self.place = place
        self.survey = survey
        self.offset, scale = self.units()
        self.scale = scale or 1.0
        self.rows = group(entries, survey.ids, self.offset, self.scale)

    @abstractmethod
    def units(self) -> tuple[float, float]:
        """The offset and scale that free the method's constants from the rating scale."""

    @abstractmethod
    def start(self, rng: np.random.Generator) -> Talk[Fit]: ...

    @abstractmethod
    def sweep(self, fit: Fit) -> Talk[Fit]:
        """Must be repeatable: a block that resumes sends the same messages again."""

    @abstractmethod
    def settled(self, errors: list[float]) -> bool: ...

    @abstractmethod
    def agreed(self, fit: Fit, side: int) -> Talk[Doubles]:
        """The line's common factors, with the bias as a last column."""


def level(errors: list[float], window: int, tolerance: float) -> bool:
    recent = errors[-window:]
    return len(errors) > window and max(recent) - min(recent) <= tolerance * max(recent)
