"""Table 1: decentralised against central training."""

from peermf.lab import report
from peermf.lab.report import Html, Line
from peermf.lab.reproduce.runs import TITLES, Runs, precision_at, present
from peermf.lab.run_report import curve_plot

PAPER_ROUNDS = (100, 200, 300, 400)
# Precision@10 of the central model, then of the decentralised one at each of PAPER_ROUNDS.
PAPER = {
    "bpr": {
        "lastfm": (0.145, 0.105, 0.119, 0.133, 0.140),
        "ml-100k": (0.363, 0.284, 0.329, 0.349, 0.357),
        "ml-1m": (0.334, 0.165, 0.225, 0.269, 0.293),
    },
    "wmf": {
        "lastfm": (0.116, 0.052, 0.097, 0.104, 0.105),
        "ml-100k": (0.343, 0.276, 0.279, 0.317, 0.327),
        "ml-1m": (0.295, 0.135, 0.175, 0.213, 0.254),
    },
}
TOLERANCE = 0.97


def section(runs: Runs) -> list[Html]:
    sizes = [
        (title, *(runs.sizes(data) or (None, None, None)), runs.popularity(data))
        for data, title in TITLES.items()
    ]
    parts = [
        report.heading("Table 1: decentralised against central"),
        report.paragraph(
            "Precision@10 on a random graph of density 0.2. The paper's Last.fm sample (28,950 interactions) "
            "is not public, so ours is another draw from HetRec and only its ratio to central compares."
        ),
        report.table(["Data", "Users", "Items", "Interactions", "Popularity's precision@10"], sizes),
    ]
    for loss in PAPER:
        parts += _for_loss(runs, loss)
    return parts


def _for_loss(runs: Runs, loss: str) -> list[Html]:
    marks = [runs.rounds * quarter // 4 for quarter in (1, 2, 3, 4)]
    rows: list[list[object]] = []
    plots, claims = [], []
    for data, (paper_central, *paper) in PAPER[loss].items():
        central = runs.central(data, loss)
        curves = {rule: runs.table1(data, loss, rule) for rule in ("direct", "pooled")}
        if not runs.study.quick:
            rows.append([TITLES[data], "paper", paper_central, *paper, _share(paper[-1], paper_central)])
        for rule, curve in curves.items():
            values = [precision_at(curve, mark) for mark in marks]
            share = "not run" if curve is None else _share(precision_at(curve), central)
            rows.append([TITLES[data], rule, central, *values, share])
        if present(curves):
            comparable = data != "lastfm" and not runs.study.quick
            published = [Line("paper", PAPER_ROUNDS, paper, "o")] if comparable else []
            levels = {"central": central} if central else {}
            title = f"Precision@10, {TITLES[data]}"
            plots.append(curve_plot("precision", present(curves), title, levels, published))
        if not runs.study.quick:
            claims.append(_claim(data, precision_at(curves["direct"]), central, paper[-1], paper_central))
    header = ["Data", "Source", "Central", *(f"Round {mark}" for mark in marks), "End / central"]
    return [report.heading(loss.upper(), 3), report.table(header, rows), report.side_by_side(plots), *claims]


def _claim(data: str, ours: float | None, central: float | None, paper: float, paper_central: float) -> Html:
    measure = "precision"
    if data == "lastfm":
        measure, paper = "ratio to central", paper / paper_central
        ours = ours / central if ours is not None and central else None
    statement = f"On {TITLES[data]}, direct ends within 3% of the paper's {measure}, or above it."
    if ours is None:
        return report.claim(statement, None, "")
    return report.claim(statement, ours >= TOLERANCE * paper, f"{ours:.3f} against {paper:.3f}.")


def _share(value: float | None, whole: float | None) -> str | None:
    return f"{value / whole:.0%}" if value is not None and whole else None
