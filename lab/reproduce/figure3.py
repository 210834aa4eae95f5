"""Figure 3: compressed messages."""

from collections.abc import Callable, Mapping

from peermf.lab import report
from peermf.lab.report import Html, Line
from peermf.lab.reproduce.runs import Curve, Runs, precision_at

CHOICES = ("random", "rated")
DENSITY = 0.2
TARGET = 0.2

Grid = Mapping[tuple[str, int], Curve | None]


def section(runs: Runs) -> list[Html]:
    ratios = (1, 4, 16) if runs.study.quick else (1, 2, 4, 8, 16, 32)
    return [
        report.heading("Figure 3: compression"),
        report.paragraph(
            "BPR on a random graph of density 0.2. An exchange covers one item in 2 to 32, drawn at random "
            "or from the two partners' rated items. The paper's text gives no values for this figure. "
            "pooled has no such setting."
        ),
        *_time_to_target(runs, ratios),
        *_final_precision(runs, ratios),
    ]


def _time_to_target(runs: Runs, ratios: tuple[int, ...]) -> list[Html]:
    whole = runs.swarm("figure3/ml-100k/whole", "ml-100k", "bpr", "direct", density=DENSITY, until=TARGET)
    pooled = runs.swarm("figure3/ml-100k/pooled", "ml-100k", "bpr", "pooled", density=DENSITY, until=TARGET)
    grid = _grid(runs, "ml-100k", ratios, whole, TARGET)

    def rounds(curve: Curve | None) -> float | None:
        return curve[-1].round if curve and (curve[-1].precision or 0) >= TARGET else None

    def megabytes(curve: Curve | None) -> float | None:
        return (curve[-1].bytes_per_agent or 0) / 1e6 if curve and rounds(curve) else None

    def cells(curve: Curve | None) -> list[object]:
        return [rounds(curve) or (f"over {curve[-1].round}" if curve else "not run"), megabytes(curve)]

    rows = [[f"{ratio}:1", *cells(grid["random", ratio]), *cells(grid["rated", ratio])] for ratio in ratios]
    header = ["Compression", "Random: rounds", "MB per agent", "Rated: rounds", "MB per agent"]
    parts = [
        report.heading(f"(a) Reaching precision@10 of {TARGET} on ML-100K, with a constant step", 3),
        report.table(header, [*rows, ["pooled", *cells(pooled), None, None]]),
        report.side_by_side(
            [*_plot("Rounds", grid, rounds, pooled), *_plot("MB per agent", grid, megabytes, pooled)]
        ),
    ]
    if runs.study.quick:
        return parts

    def speed(curve: Curve) -> float:
        return -(rounds(curve) or float("inf"))

    statement = "With random items, compressing beyond 16:1 saves no more bytes."
    some, more = megabytes(grid["random", 16]), megabytes(grid["random", 32])
    if some is None or grid["random", 32] is None:
        limit = report.claim(statement, None, "")
    elif more is None:
        limit = report.claim(statement, None, "32:1 had not reached the target when its run ended.")
    else:
        limit = report.claim(statement, more >= some, f"{more:.2f} MB at 32:1, {some:.2f} MB at 16:1.")
    return [*parts, *_claims(grid, speed), limit]


def _final_precision(runs: Runs, ratios: tuple[int, ...]) -> list[Html]:
    grid = _grid(runs, "ml-1m", ratios, runs.table1("ml-1m", "bpr", "direct"), None)
    pooled = runs.table1("ml-1m", "bpr", "pooled")

    def cell(curve: Curve | None) -> object:
        return "not run" if curve is None else precision_at(curve)

    rows = [[f"{ratio}:1", *(cell(grid[choice, ratio]) for choice in CHOICES)] for ratio in ratios]
    return [
        report.heading(f"(b) Precision@10 on ML-1M after {runs.rounds} rounds", 3),
        report.table(["Compression", "Random", "Rated"], [*rows, ["pooled", cell(pooled), None]]),
        report.side_by_side(_plot("Precision@10", grid, precision_at, pooled)),
        *([] if runs.study.quick else _claims(grid, lambda curve: precision_at(curve) or 0)),
    ]


def _grid(runs: Runs, data: str, ratios: tuple[int, ...], whole: Curve | None, until: float | None) -> Grid:
    def run(choice: str, ratio: int) -> Curve | None:
        name, direct = f"figure3/{data}/{choice}/{ratio}", {"compression": ratio, "shared_items": choice}
        return runs.swarm(name, data, "bpr", "direct", density=DENSITY, direct=direct, until=until)

    return {
        (choice, ratio): run(choice, ratio) if ratio > 1 else whole for choice in CHOICES for ratio in ratios
    }


def _plot(
    title: str, grid: Grid, measure: Callable[[Curve | None], float | None], pooled: Curve | None
) -> list[Html]:
    lines = []
    for choice in CHOICES:
        values = {ratio: measure(curve) for (chosen, ratio), curve in grid.items() if chosen == choice}
        known = {ratio: value for ratio, value in values.items() if value is not None}
        if known:
            lines.append(Line(choice, list(known), list(known.values()), "o-"))
    level, ticks = measure(pooled), sorted({ratio for _, ratio in grid})
    levels = {} if level is None else {"pooled": level}
    return [report.plot(title, "compression", lines, levels=levels, x_ticks=ticks)] if lines else []


def _claims(grid: Grid, merit: Callable[[Curve], float]) -> list[Html]:
    merits = {key: merit(curve) for key, curve in grid.items() if curve is not None}
    ratios = [ratio for choice, ratio in merits if choice == "random" and ratio > 1]
    slower = {r: merits["random", r] < merits["random", 1] for r in ratios if ("random", 1) in merits}
    better = {r: merits["rated", r] > merits["random", r] for r in ratios if ("rated", r) in merits}
    statements = {"Compression slows learning.": slower, "Rated items do better than random ones.": better}
    return [
        report.claim(
            statement,
            all(found.values()) if found else None,
            ", ".join(f"{ratio}:1 {'yes' if holds else 'no'}" for ratio, holds in found.items()),
        )
        for statement, found in statements.items()
    ]
