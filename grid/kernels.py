"""The compiled loops, written for users; items swap the roles.

A *belief* holds, for each user, the mean ([:, 0]) and the variance ([:, 1]) of x = (factors, bias).
A user's *sums* are the lower triangle, row by row, of the sum over their entries of E[z z^T], where
z = (the item's factors, 1, entry - the item's bias). So they hold the normal equations G x = r in
their first rows, and r with the squared target in the last.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]
Moments = NDArray[np.float32 | np.float64]

# Users solved side by side, so that the innermost loops fill the vector registers.
BATCH = 64

_ROWS, _TABLE, _BELIEF, _SUMS = "i8[::1], u4[::1], f8[::1]", "f8[:, ::1]", "f8[:, :, ::1]", "i8[:, ::1]"
_MOMENTS = "f?[:, ::1]"  # in either precision

Kernel = TypeVar("Kernel")


def compiled(*types: str) -> Callable[[Kernel], Kernel]:
    """Compiles or loads at import, so that forked processes share the code."""
    signatures = sorted({f"({', '.join(types)})".replace("f?", real) for real in ("f4", "f8")})
    jit = njit(signatures, cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
    return cast(Callable[[Kernel], Kernel], jit)


def sums_width(rank: int) -> int:
    return (rank + 2) * (rank + 3) // 2


@compiled(_BELIEF, _MOMENTS)
def fill_moments(belief: Doubles, moments: Moments) -> None:
    """Each item's E[z z^T] for an entry of zero. The triangle is followed by z itself."""
    rank = belief.shape[2] - 1
    width = moments.shape[1] - rank - 2
    for item in range(len(belief)):
        row = moments[item]
        z = row[width:]
        for a in range(rank):
            z[a] = belief[item, 0, a]
        z[rank] = 1.0
        z[rank + 1] = -belief[item, 0, rank]
        at = 0
        for a in range(rank + 2):
            for b in range(a + 1):
                row[np.uintp(at + b)] = z[a] * z[b]
            at += a + 1
            if a < rank:
                row[at - 1] += belief[item, 1, a]
        row[width - 1] += belief[item, 1, rank]


@compiled(_ROWS, _MOMENTS, "f8", _SUMS)
def add_sums(
    starts: Integers,
    items: NDArray[np.uint32],
    values: Doubles,
    moments: Moments,
    unit: float,
    sums: Integers,
) -> float:
    """Adds a block's part to `sums`, in multiples of `unit`. Returns the largest diagonal total."""
    width = sums.shape[1]
    size = moments.shape[1] - width
    own, weighted = np.empty(width), np.empty(size)
    per_unit, largest = 1.0 / unit, 0.0
    for user in range(len(sums)):
        at, end = starts[user], starts[user + 1]
        if at == end:
            continue
        for c in range(width):
            own[c] = 0.0
        for c in range(size):
            weighted[c] = 0.0
        squares = 0.0
        # Four entries a pass quarter the stores, which are what the loop waits for.
        while at + 4 <= end:
            i0, i1, i2, i3 = items[at], items[at + 1], items[at + 2], items[at + 3]
            y0, y1, y2, y3 = values[at], values[at + 1], values[at + 2], values[at + 3]
            for c in range(width):
                own[c] += moments[i0, c] + moments[i1, c] + moments[i2, c] + moments[i3, c]
            for c in range(size):
                z = np.uintp(width + c)
                weighted[c] += (
                    y0 * moments[i0, z] + y1 * moments[i1, z] + y2 * moments[i2, z] + y3 * moments[i3, z]
                )
            squares += y0 * y0 + y1 * y1 + y2 * y2 + y3 * y3
            at += 4
        for rest in range(at, end):
            i0, y0 = items[rest], values[rest]
            for c in range(width):
                own[c] += moments[i0, c]
            for c in range(size):
                weighted[c] += y0 * moments[i0, np.uintp(width + c)]
            squares += y0 * y0
        for c in range(size):
            own[np.uintp(width - size + c)] += weighted[c]
        own[width - 1] += weighted[size - 1] + squares
        for a in range(size):
            largest = max(largest, own[a * (a + 3) // 2])
        for c in range(width):
            sums[user, c] += np.int64(np.rint(own[c] * per_unit))
    return largest


@compiled(_SUMS, "f8", "f8[::1]", "f8[::1]", "f8", _BELIEF)
def solve(
    sums: Integers, unit: float, centre: Doubles, ridge: Doubles, noise: float, belief: Doubles
) -> float:
    """Fills `belief` from (G + ridge) x = r + ridge centre. Returns the expected squared error."""
    size = len(ridge)
    target = size * (size + 1) // 2
    lower = np.empty((sums.shape[1], BATCH))
    error = 0.0
    for first in range(0, len(sums), BATCH):
        count = min(BATCH, len(sums) - first)
        for u in range(count):
            for c in range(sums.shape[1]):
                lower[c, u] = sums[first + u, c] * unit
        for a in range(size):
            diagonal = a * (a + 3) // 2
            for u in range(count):
                variance = noise / (lower[diagonal, u] + ridge[a])
                belief[first + u, 1, a] = variance
                error += variance * lower[diagonal, u] + ridge[a] * centre[a] ** 2
                lower[diagonal, u] += ridge[a]
                lower[target + a, u] += ridge[a] * centre[a]
        # Cholesky. Carried into the last row, it substitutes forward and leaves the minimum in the corner.
        for a in range(size + 1):
            row = a * (a + 1) // 2
            for b in range(a + 1):
                above = b * (b + 1) // 2
                cell = lower[row + b]
                for c in range(b):
                    left, right = lower[row + c], lower[above + c]
                    for u in range(count):
                        cell[u] -= left[u] * right[u]
                if b < a:
                    pivot = lower[above + b]
                    for u in range(count):
                        cell[u] *= pivot[u]
                elif a < size:
                    for u in range(count):
                        cell[u] = 1.0 / np.sqrt(max(cell[u], ridge[a]))
                else:
                    for u in range(count):
                        error += cell[u]
        for a in range(size - 1, -1, -1):
            unknown = lower[target + a]
            for b in range(a + 1, size):
                left, right = lower[b * (b + 1) // 2 + a], lower[target + b]
                for u in range(count):
                    unknown[u] -= left[u] * right[u]
            for u in range(count):
                unknown[u] *= lower[a * (a + 3) // 2, u]
                belief[first + u, 0, a] = unknown[u]
                error -= ridge[a] * (unknown[u] - centre[a]) ** 2
    return error


@compiled(_ROWS, _TABLE, _TABLE, "f8", "f8", _TABLE, _TABLE)
def descend(
    starts: Integers,
    items: NDArray[np.uint32],
    values: Doubles,
    u: Doubles,
    w: Doubles,
    step: float,
    ridge: float,
    new_u: Doubles,
    new_w: Doubles,
) -> float:
    """One gradient step on (|X - U W^T|^2 + ridge |U|^2 + ridge |W|^2) / 2. Returns |X - U W^T|^2."""
    rank, cost = u.shape[1], 0.0
    for item in range(len(w)):
        for a in range(rank):
            new_w[item, a] = (1 - step * ridge) * w[item, a]
    for user in range(len(u)):
        for a in range(rank):
            new_u[user, a] = (1 - step * ridge) * u[user, a]
        for at in range(starts[user], starts[user + 1]):
            item, residual = items[at], values[at]
            for a in range(rank):
                residual -= u[user, a] * w[item, a]
            cost += residual * residual
            for a in range(rank):
                new_u[user, a] += step * residual * w[item, a]
                new_w[item, a] += step * residual * u[user, a]
    return cost
