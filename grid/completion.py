"""A fitted model, of one block or of the whole matrix."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from peermf.data.interactions import Interactions
from peermf.data.splits import positions_in
from peermf.grid.talk import Doubles

FORMAT = 1
ENTRIES_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Completion:
    """An entry is mean + user bias + item bias + U W^T, clipped to `bounds`."""

    users: list[str]
    items: list[str]
    user_side: Doubles
    """A row of factors and bias for each user. A last row, the average user, stands in for unseen ones."""
    item_side: Doubles
    mean: float
    bounds: tuple[float, float]
    logarithmic: bool = False
    """Whether that sum stands for log(1 + entry)."""

    def predict(self, pairs: list[tuple[str, str]]) -> Doubles:
        users, items = [user for user, _ in pairs], [item for _, item in pairs]
        return self._at(positions_in(self.users, users), positions_in(self.items, items))

    def squared_error(self, entries: Interactions) -> float:
        users = positions_in(self.users, entries.users)[entries.user_index]
        items = positions_in(self.items, entries.items)[entries.item_index]
        return float(np.square(self._at(users, items) - entries.values).sum())

    def rmse(self, entries: Interactions) -> float:
        return float(np.sqrt(self.squared_error(entries) / len(entries)))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(
                file,
                format=FORMAT,
                users=np.array(self.users, str),
                items=np.array(self.items, str),
                U=self.user_side[:-1, :-1],
                W=self.item_side[:-1, :-1],
                user_bias=self.user_side[:-1, -1],
                item_bias=self.item_side[:-1, -1],
                mean=self.mean,
                bounds=self.bounds,
                logarithmic=self.logarithmic,
            )

    def _at(self, users: NDArray[np.int32], items: NDArray[np.int32]) -> Doubles:
        predictions = np.empty(len(users))
        for start in range(0, len(users), ENTRIES_AT_ONCE):
            part = slice(start, start + ENTRIES_AT_ONCE)
            u, w = self.user_side.take(users[part], axis=0), self.item_side.take(items[part], axis=0)
            predictions[part] = np.einsum("ij,ij->i", u[:, :-1], w[:, :-1]) + u[:, -1] + w[:, -1]
        predictions = np.clip(predictions + self.mean, *self.bounds)
        return np.expm1(predictions) if self.logarithmic else predictions


def assemble(column: list[Completion], row: list[Completion]) -> Completion:
    """The whole model, from the blocks of any one column (every user) and any one row (every item)."""
    return replace(
        row[0],
        users=[user for block in column for user in block.users],
        items=[item for block in row for item in block.items],
        user_side=np.vstack([*(block.user_side[:-1] for block in column), row[0].user_side[-1]]),
        item_side=np.vstack([*(block.item_side[:-1] for block in row), row[0].item_side[-1]]),
    )
