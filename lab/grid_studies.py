"""Runs of the grid, with their measurements as plain values that can be saved as JSON."""

import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from peermf.data.interactions import Interactions
from peermf.data.splits import Split, random_split
from peermf.grid.completion import Completion
from peermf.grid.files import cut
from peermf.grid.kernels import sums_width
from peermf.grid.local import complete, complete_blocks
from peermf.lab.grid_baselines import Attempt, central_als, first_to_reach, surprise_svd
from peermf.lab.memory import free_memory
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.grid import GridSettings

SYNTHETIC_RANK = 5
OVERSAMPLING = 6
"""Entries per degree of freedom. At 500 x 500 it gives about the poster's first cost, 1.45e5."""


def experiment(
    data: Interactions, settings: GridSettings, holdout: float, seed: int, *, networked: bool, compare: bool
) -> tuple[Completion, dict[str, Any]]:
    """What `peermf grid` does, and what it prints."""
    _require_memory(data, settings, networked)
    train, test = random_split(data, holdout, seed)
    # A few huge play counts would be all that a squared error sees.
    logarithmic = data.kind == "count"
    fitted = replace(train, values=np.log1p(train.values)) if logarithmic else train
    started = time.monotonic()
    if networked:
        from peermf.lab.grid_launcher import launch

        outcome = launch(cut(fitted, settings), settings, seed)
    else:
        try:
            outcome = complete_blocks(cut(fitted, settings), settings, seed)
        except Refusal as refusal:
            raise UserError(
                f"the fit diverged ({refusal.detail}), as one extreme value can make it: "
                "try a higher --rank or another --seed"
            ) from None
    seconds, model = time.monotonic() - started, replace(outcome.completion, logarithmic=logarithmic)
    cost = outcome.completion.squared_error(fitted)
    summary = {
        "blocks": f"{settings.rows}x{settings.columns}",
        "rank": settings.rank,
        "method": settings.method,
        "users": len(model.users),
        "items": len(model.items),
        "train_entries": len(train),
        "test_entries": len(test),
        "sweeps": len(outcome.costs) - 1,
        "converged": outcome.converged,
        "block_updates": outcome.block_updates,
        "bytes_per_block": outcome.bytes_sent // len(settings.positions()),
        "seconds": round(seconds, 2),
        "first_cost": outcome.costs[0],
        "cost": cost,
        "logarithmic": logarithmic,
        "train_rmse": model.rmse(train) if logarithmic else (cost / len(train)) ** 0.5,
        "rmse": model.rmse(test) if len(test) else None,
    }
    if compare:
        summary["central_als_rmse"] = (
            replace(central_als(fitted, settings.rank, seed), logarithmic=logarithmic).rmse(test)
            if len(test)
            else None
        )
    return model, summary


def _require_memory(data: Interactions, settings: GridSettings, networked: bool) -> None:
    users, items = len(data.users), len(data.items)
    copies = users * settings.columns + items * settings.rows
    needed = 64 * len(data) + 48 * copies * (settings.rank + 1)
    if settings.method == "sums":
        # A networked block keeps two sweeps' sums; in one process only a few are in flight.
        in_hand = copies if networked else max(users // settings.rows, items // settings.columns)
        needed += 32 * sums_width(settings.rank) * in_hand
    if needed > (free := free_memory()):
        raise UserError(
            f"this grid needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free: "
            "lower --rank or change --blocks"
        )


def planted(users: int, items: int, rank: int, entries: int, seed: int = 0) -> Interactions:
    """Random entries of the product of two standard normal matrices, with no noise."""
    rng = np.random.default_rng(seed)
    u, w = rng.standard_normal((users, rank)), rng.standard_normal((items, rank))
    rows, columns = np.divmod(rng.choice(users * items, entries, replace=False).astype(np.int32), items)
    values = np.einsum("ij,ij->i", u[rows], w[columns]).astype(np.float32)
    return Interactions(
        [f"u{n}" for n in range(users)], [f"i{n}" for n in range(items)], rows, columns, values
    )


def synthetic_split(size: int) -> Split:
    known = OVERSAMPLING * SYNTHETIC_RANK * (2 * size - SYNTHETIC_RANK)
    data = planted(size, size, SYNTHETIC_RANK, known + known // 4)
    return data.select(np.arange(known)), data.select(np.arange(known, len(data)))


def measure(split: Split, settings: GridSettings) -> dict[str, Any]:
    train, test = split
    started = time.process_time()
    outcome = complete(train, settings)
    return {
        "cpu_seconds": time.process_time() - started,
        "rmse": outcome.completion.rmse(test),
        "costs": outcome.costs,
        "assembled_cost": outcome.completion.squared_error(train),
        "converged": outcome.converged,
        "block_updates": outcome.block_updates,
        "bytes_per_block": outcome.bytes_sent / len(settings.positions()),
    }


def race(split: Split, settings: GridSettings, target: float) -> dict[str, Any]:
    """CPU time to reach `target`, from entries in memory and with code loaded, for the grid and for SVD."""

    def grid(sweeps: int | None) -> Attempt:
        result = measure(split, settings.model_copy(update={"sweeps": sweeps}))
        return Attempt(len(result["costs"]) - 1, result["rmse"], result["cpu_seconds"])

    attempts = {
        f"SVD, learning rate {step}": attempt
        for step, attempt in surprise_svd(*split, settings.rank, target).items()
    }
    grid(1)
    attempts |= {"grid, stopped there": first_to_reach(target, grid, 32), "grid, to its end": grid(None)}
    return {name: attempt and asdict(attempt) for name, attempt in attempts.items()}
