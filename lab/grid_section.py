"""The part of `peermf reproduce` on Bhutani and Mishra's poster."""

from functools import cache, partial
from typing import Any

from peermf.data.generated import synthetic
from peermf.data.splits import Split, random_split
from peermf.lab.grid_baselines import central_als
from peermf.lab.grid_studies import OVERSAMPLING, SYNTHETIC_RANK, measure, race, synthetic_split
from peermf.lab.report import Html, Line, claim, heading, paragraph, plot, side_by_side, table
from peermf.lab.reproduce.study import Study
from peermf.protocol.grid import GridSettings

METHODS = ("published", "sums")
RANKS = (5, 10, 15)
# Matrix size, rows and columns of blocks, and the iterations after which the poster has converged.
POSTER_SHAPES = (
    (500, 4, 4, 240_000),
    (500, 4, 5, 260_000),
    (500, 5, 5, 280_000),
    (500, 6, 6, 400_000),
    (5000, 5, 5, 400_000),
)
# By blocks a side, for each of RANKS.
POSTER_ML_1M = {
    2: (0.87, 0.86, 0.86),
    3: (0.99, 0.99, 0.99),
    4: (1.04, 1.03, 1.03),
    5: (0.99, 1.00, 0.99),
    10: (1.13, 1.22, 1.34),
}
PUBLISHED_SWEEPS = 100
RACE_TARGET = 0.865
LARGE = {"users": 138_493, "items": 26_744, "per_user": 145}
"""The shape of MovieLens 20M."""


def section(study: Study) -> list[Html]:
    parts = [heading("Matrix completion on a grid of blocks"), *_convergence(study), *_ratings(study)]
    return parts if study.quick else [*parts, *_race(study), *_large(study)]


def _convergence(study: Study) -> list[Html]:
    rows, plots, pairs = [], [], []
    for size, p, q, iterations in POSTER_SHAPES[:1] if study.quick else POSTER_SHAPES:
        runs, shape = {}, f"{size} x {size} in {p} x {q}"
        for method in METHODS:
            settings = GridSettings.model_validate(
                {"rows": p, "columns": q, "rank": SYNTHETIC_RANK, "method": method}
            )
            compute = partial(_synthetic_run, size, settings)
            if run := study.cell(f"grid/synthetic/{size}/{p}x{q}/{method}", compute, settings.model_dump()):
                runs[method] = run
                costs = (f"{cost:.2e}" for cost in (run["costs"][0], run["assembled_cost"], run["rmse"]))
                rows.append([shape, method, *costs, run["block_updates"], 3 * iterations])
        if len(runs) == len(METHODS):
            pairs.append((runs["published"], runs["sums"]))
            lines = [_cost_line(method, run) for method, run in runs.items()]
            plots.append(plot(f"Cost, {shape}", "block updates", lines, log_y=True))
    header = ["matrix", "method", "first cost", "last cost", "test RMSE", "block updates", "poster's updates"]
    shares = [ours["block_updates"] / theirs["block_updates"] for theirs, ours in pairs]
    cuts = [[run["assembled_cost"] / run["costs"][0] for run in pair] for pair in pairs]
    return [
        heading("Convergence on synthetic matrices", 3),
        paragraph(
            f"Noiseless matrices of rank {SYNTHETIC_RANK} with {OVERSAMPLING} known entries per degree of "
            "freedom; the poster gives neither number. The last cost is the squared training error of the "
            "assembled U and W. One of the poster's iterations updates three blocks."
        ),
        table(header, rows),
        side_by_side(plots),
        claim(
            "The published method converges.",
            all(theirs < 1e-8 for theirs, _ in cuts) if pairs else None,
            f"At worst it leaves {max(cut[0] for cut in cuts):.0e} of the cost." if pairs else "",
        ),
        claim(
            "The default cuts the cost by ten orders of magnitude in a tenth of those block updates.",
            max(shares) <= 0.1 and all(ours <= 1e-10 for _, ours in cuts) if pairs else None,
            f"It needs at most {max(shares):.1%} of them." if pairs else "",
        ),
    ]


def _synthetic_run(size: int, settings: GridSettings) -> dict[str, Any]:
    return measure(synthetic_split(size), settings)


def _cost_line(method: str, run: dict[str, Any]) -> Line:
    per_sweep = run["block_updates"] / (len(run["costs"]) - 1)
    return Line(method, [per_sweep * sweep for sweep in range(len(run["costs"]))], run["costs"])


def _split(study: Study, name: str) -> Split:
    data = study.data(name)
    assert data is not None, "a cell whose data is missing does not run"
    return random_split(data, 0.2, 0)


def _ratings(study: Study) -> list[Html]:
    name, ranks, sides = ("ml-100k", (10,), (2, 5, 10)) if study.quick else ("ml-1m", RANKS, range(2, 11))
    split = cache(partial(_split, study, name))

    def central(rank: int) -> float:
        return central_als(split()[0], rank).rmse(split()[1])

    def rmse(side: int, rank: int, **more: Any) -> float | None:
        settings = GridSettings(rows=side, columns=side, rank=rank, **more)
        cell = f"grid/{name}/{settings.method}/rank{rank}/{side}x{side}"
        run = study.cell(cell, lambda: measure(split(), settings), settings.model_dump(), name)
        return None if run is None else float(run["rmse"])

    rows: list[list[object]] = []
    gaps = []
    for rank in ranks:
        reference = study.cell(f"grid/{name}/central/rank{rank}", partial(central, rank), {}, name)
        ours = [rmse(side, rank) for side in sides]
        gaps += [value / reference - 1 for value in ours if value and reference]
        rows.append([rank, "sums", *ours, reference])
        if not study.quick:
            budget = {"method": "published", "sweeps": PUBLISHED_SWEEPS}
            published = [rmse(side, rank, **budget) if side in POSTER_ML_1M else None for side in sides]
            poster = [POSTER_ML_1M[s][RANKS.index(rank)] if s in POSTER_ML_1M else None for s in sides]
            rows += [
                [rank, f"published, {PUBLISHED_SWEEPS} sweeps", *published, None],
                [rank, "poster", *poster, None],
            ]
    return [
        heading(f"RMSE on {name}", 3),
        paragraph("A random 80/20 split. Central ALS has biases, and a ridge chosen on validation data."),
        table(["rank", "method", *(f"{side} x {side}" for side in sides), "central ALS"], rows),
        claim(
            "On every grid the default is at most 1% worse than central ALS.",
            max(gaps) <= 0.01 if gaps else None,
            f"The gap runs from {min(gaps):+.1%} to {max(gaps):+.1%} over {len(gaps)} runs." if gaps else "",
        ),
    ]


def _race(study: Study) -> list[Html]:
    settings = GridSettings(rows=5, columns=5, rank=10)
    attempts = study.cell(
        "grid/race",
        lambda: race(_split(study, "ml-1m"), settings, RACE_TARGET),
        settings.model_dump(),
        "ml-1m",
    )
    reached = {name: attempt for name, attempt in (attempts or {}).items() if attempt}
    theirs = [attempt["cpu_seconds"] for name, attempt in reached.items() if name.startswith("SVD")]
    ours = reached.get("grid, stopped there")
    share = ours["cpu_seconds"] / min(theirs) if ours and theirs else None
    return [
        heading(f"CPU time to an RMSE of {RACE_TARGET} on ml-1m", 3),
        table(["fit", "passes", "RMSE", "CPU seconds"], [[name, *a.values()] for name, a in reached.items()]),
        claim(
            "A 5 x 5 grid at rank 10 needs under half the time of scikit-surprise's SVD at its best rate.",
            None if not theirs else share is not None and share < 0.5,
            "" if share is None else f"It needs {share:.0%}.",
        ),
    ]


def _large(study: Study) -> list[Html]:
    @cache
    def split() -> Split:
        return random_split(synthetic(**LARGE), 0.2, 0)

    def run(settings: GridSettings) -> list[float]:
        result = measure(split(), settings)
        return [result["rmse"], float(split()[1].values.std()), result["cpu_seconds"]]

    rows = []
    for rank in RANKS:
        for side in POSTER_ML_1M:
            settings = GridSettings(rows=side, columns=side, rank=rank)
            name = f"grid/generated-20m/rank{rank}/{side}x{side}"
            if measured := study.cell(name, partial(run, settings), settings.model_dump() | LARGE):
                rows.append([rank, f"{side} x {side}", *measured])
    return [
        heading("Twenty million generated ratings", 3),
        paragraph(
            "These stand in for MovieLens 20M and Netflix. They show the cost at that size and that the cut "
            "does not matter; the RMSE cannot be compared with the poster's."
        ),
        table(["rank", "grid", "RMSE", "RMSE of the mean", "CPU seconds"], rows),
    ]
