"""Who did what with which item: a whole data set in memory."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from peermf.data.errors import DataError
from peermf.data.strength import Kind, data_set_strengths


@dataclass(frozen=True, eq=False)
class Interactions:
    """Parallel arrays with one entry for each distinct (user, item) pair."""

    users: list[str]
    """In order of first appearance, as are `items`."""
    items: list[str]
    user_index: NDArray[np.int32]
    item_index: NDArray[np.int32]
    values: NDArray[np.float32]
    """As in the source. NaN is seen but unrated."""
    times: NDArray[np.float64] | None = None
    """Seconds since 1970. NaN is unknown."""
    kind: Kind = "rating"
    format: str = "table"
    scale: tuple[float, float] = (0.0, 5.0)
    """The ends of the source's rating scale."""
    notes: tuple[str, ...] = ()
    """What the reader left out, and why."""

    def __len__(self) -> int:
        return len(self.values)

    @staticmethod
    def from_frame(frame: Any, **columns: str) -> "Interactions":
        """From a pandas or polars DataFrame.

        Columns are found by name, as in a file, unless given as `user=`, `item=`, `rating=`, `count=`
        or `time=`.
        """
        from peermf.data.frames import from_frame

        return from_frame(frame, columns)

    @staticmethod
    def from_sparse(matrix: Any) -> "Interactions":
        """From a scipy sparse matrix of users by items. Ids are the row and column numbers, as text."""
        from peermf.data.frames import from_sparse

        return from_sparse(matrix)

    def select(self, rows: NDArray[Any]) -> Self:
        """Some rows, by mask or position, with the same users and items."""
        return replace(
            self,
            user_index=self.user_index[rows],
            item_index=self.item_index[rows],
            values=self.values[rows],
            times=None if self.times is None else self.times[rows],
        )

    def compact(self) -> Self:
        """Without the users and items that have no row."""
        users, user_index = _used(self.users, self.user_index)
        items, item_index = _used(self.items, self.item_index)
        return replace(self, users=users, items=items, user_index=user_index, item_index=item_index)

    def first_users(self, count: int | None) -> Self:
        """The first `count` users and the items that they have. None keeps everything."""
        if count is not None and count < 1:
            raise DataError(f"the number of users must be at least 1, not {count}")
        if count is None or count >= len(self.users):
            return self
        return self.select(self.user_index < count).compact()

    def with_min_ratings(self, count: int) -> Self:
        """The users with at least `count` rows and the items that they have."""
        rows = np.bincount(self.user_index)[self.user_index] >= count
        if not rows.any():
            raise DataError(f"no user has {count} or more ratings")
        return self.select(rows).compact()

    def by_user(self) -> list[tuple[NDArray[np.intp], NDArray[np.float32]]]:
        """Each user's item positions, ascending, and their strengths."""
        order = np.argsort(self.pair_keys())
        items, values = self.item_index[order].astype(np.intp), self.values[order]
        ends = np.cumsum(np.bincount(self.user_index, minlength=len(self.users))).tolist()
        return [
            (items[start:end], data_set_strengths(values[start:end], self.kind, self.scale))
            for start, end in pairwise([0, *ends])
        ]

    def pair_keys(self) -> NDArray[np.int64]:
        """One number for each row, ordered as (user, item) is."""
        return self.user_index.astype(np.int64) * len(self.items) + self.item_index


def _used(ids: list[str], index: NDArray[np.int32]) -> tuple[list[str], NDArray[np.int32]]:
    used = np.zeros(len(ids), bool)
    used[index] = True
    positions = np.cumsum(used, dtype=np.int32) - 1
    return [ids[old] for old in np.flatnonzero(used).tolist()], positions[index]
