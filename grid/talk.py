"""How a block talks without I/O: it yields what to send and what it waits for, and a driver obliges."""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from peermf.protocol.grid import Body, GridSettings, Position, pack_array, unpack_doubles

Doubles = NDArray[np.float64]
T = TypeVar("T")

USERS, ITEMS = SIDES = 0, 1


class Send(NamedTuple):
    to: Position
    body: Body


class Receive(NamedTuple):
    """Answered with the neighbour's next message. Messages on one link keep their order."""

    sender: Position
    limit: int


Talk = Generator[Send | Receive, Body, T]


def receive_doubles(sender: Position, shape: tuple[int, ...]) -> Talk[Doubles]:
    body = yield Receive(sender, 8 * math.prod(shape))
    return unpack_doubles(body, *shape)


@dataclass(frozen=True)
class Line:
    """A block's place in its row or its column. Parts travel to the last block, and results come back."""

    before: Position | None
    after: Position | None
    length: int

    def spread(self, body: Body | None, limit: int) -> Talk[Body]:
        """Everyone gets the last block's `body`."""
        if self.after is not None:
            body = yield Receive(self.after, limit)
        assert body is not None
        if self.before is not None:
            yield Send(self.before, body)
        return body

    def spread_doubles(self, array: Doubles) -> Talk[Doubles]:
        """Everyone gets the last block's `array`; the others' only gives the shape."""
        return unpack_doubles((yield from self.spread(pack_array(array), array.nbytes)), *array.shape)

    def combine(self, part: Doubles, merge: Callable[[Doubles, Doubles], Doubles] = np.add) -> Talk[Doubles]:
        if self.before is not None:
            part = merge((yield from receive_doubles(self.before, part.shape)), part)
        if self.after is not None:
            yield Send(self.after, pack_array(part))
        return (yield from self.spread_doubles(part))


class Place:
    def __init__(self, settings: GridSettings, position: Position) -> None:
        self.position = row, column = position
        known = settings.neighbours(position)
        left, right, above, below = (
            other if other in known else None
            for other in ((row, column - 1), (row, column + 1), (row - 1, column), (row + 1, column))
        )
        self.lines = Line(left, right, settings.columns), Line(above, below, settings.rows)
        """By side: a row shares its users and a column its items."""

    def total(self, part: ArrayLike, merge: Callable[[Doubles, Doubles], Doubles] = np.add) -> Talk[Doubles]:
        """Merge a few numbers over the whole grid. All blocks get the same bits, so they decide alike."""
        merged = np.array(part, np.float64)
        for line in self.lines:
            merged = yield from line.combine(merged, merge)
        return merged
