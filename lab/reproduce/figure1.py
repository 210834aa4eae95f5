"""Figure 1: a complete graph against a sparse one."""

from peermf.lab import report
from peermf.lab.report import Html
from peermf.lab.reproduce.runs import Runs, precision_at, present
from peermf.lab.run_report import curve_plot

DENSITIES = {"complete": 1.0, "sparse": 0.01}
SMALL_LOSS = 0.05


def section(runs: Runs) -> list[Html]:
    rows, plots, claims = [], [], []
    for loss in ("bpr", "wmf"):
        curves = {
            f"{rule}, {graph}": runs.swarm(
                f"figure1/ml-100k/{loss}/{rule}/{graph}", "ml-100k", loss, rule, density=density
            )
            for rule in ("direct", "pooled")
            for graph, density in DENSITIES.items()
        }
        ends = [precision_at(curve) for curve in curves.values()]
        rows.append([loss.upper(), *("not run" if end is None else end for end in ends)])
        if present(curves):
            plots.append(curve_plot("precision", present(curves), f"Precision@10, {loss.upper()}"))
        complete, sparse = ends[:2]
        statement = f"With {loss.upper()}, direct loses under {SMALL_LOSS:.0%} on the sparse graph."
        if complete is None or sparse is None:
            claims.append(report.claim(statement, None, ""))
        else:
            evidence = f"{sparse:.3f} against {complete:.3f}."
            claims.append(report.claim(statement, sparse >= (1 - SMALL_LOSS) * complete, evidence))
    return [
        report.heading("Figure 1: sparse graphs"),
        report.paragraph(
            "ML-100K on a complete graph and on a random one of density 1%. The paper finds a small drop in "
            "the rate of convergence and gives no number. It counts 16.8 neighbours at 1%, which is 1% of "
            "the items; 1% of the users is 9.4, and that is used here."
        ),
        report.table(["Final precision@10", *curves], rows),
        report.side_by_side(plots),
        *([] if runs.study.quick else claims),
    ]
