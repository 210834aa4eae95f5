"""Figure 2: what the cross-loss adds to gossip, and DMF."""

from collections.abc import Mapping

from peermf.lab import report
from peermf.lab.report import Html
from peermf.lab.reproduce.runs import TITLES, Curve, Runs, precision_at, present
from peermf.lab.run_report import curve_plot

DENSITY = 0.02
# DMF learns only from direct neighbours, and does much worse on the sparser graph.
DMF_DENSITY = 0.2
# Chosen on ML-100K's validation split, so that gossip is not beaten merely for moving less in a round.
GOSSIP_STEP = 1.3
VARIANTS = {
    "both": {},
    "gossip": {"cross_loss": 0, "step": GOSSIP_STEP},
    "cross-loss-s1": {"consensus": 0, "cross_loss": 2.3},
    "cross-loss-s2": {"consensus": 0, "cross_loss": 2.5},
}
PAPER = {
    "ml-100k": {
        "both": "fastest",
        "gossip": "slower",
        "cross-loss-s1": "diverges after 238 rounds",
        "cross-loss-s2": "0.23",
        "dmf": "0.197 at round 100, 0.217 at 400",
    },
    "ml-1m": {"both": "fastest", "gossip": "trapped at 0.18"},
}
MEASURES = {"precision": "Precision@10", "q_norm": "Q-norm", "loss": "Training loss"}


def section(runs: Runs) -> list[Html]:
    parts = [
        report.heading("Figure 2: gossip and the cross-loss"),
        report.paragraph(
            "BPR on a random graph of density 0.02. Gossip only averages factors, with a step tuned for it; "
            "S1 and S2 use only the cross-loss, at weights 2.3 and 2.5. DMF has a squared loss and sends a "
            "gradient to 20 neighbours after every update, on a graph of density 0.2, which suits it better. "
            "The Q-norm is the agents' disagreement on the factors."
        ),
    ]
    for data, published in PAPER.items():
        curves = {variant: _run(runs, data, variant) for variant in [*published, "pooled"]}
        early = runs.rounds // 4
        rows = [
            [variant, published.get(variant), precision_at(curve, early), *_end(curve)]
            for variant, curve in curves.items()
        ]
        header = ["Setting", "Paper", f"Round {early}", "End", "Messages", "MB per agent"]
        parts += [report.heading(TITLES[data], 3), report.table(header, rows)]
        if present(curves):
            plots = [curve_plot(measure, present(curves), title) for measure, title in MEASURES.items()]
            parts.append(report.side_by_side(plots))
        if not runs.study.quick:
            parts += _claims(data, curves)
    return parts


def _run(runs: Runs, data: str, variant: str) -> Curve | None:
    name = f"figure2/{data}/{variant}"
    if variant == "dmf":
        return runs.dmf(name, data, DMF_DENSITY)
    rule = "pooled" if variant == "pooled" else "direct"
    return runs.swarm(name, data, "bpr", rule, density=DENSITY, direct=VARIANTS.get(variant))


def _end(curve: Curve | None) -> list[object]:
    if curve is None:
        return ["not run", None, None]
    return [curve[-1].precision, curve[-1].messages, f"{(curve[-1].bytes_per_agent or 0) / 1e6:.1f}"]


def _claims(data: str, curves: Mapping[str, Curve | None]) -> list[Html]:
    rivals = {"gossip": "gossip alone", "cross-loss-s2": "the cross-loss alone", "dmf": "DMF"}
    ends = {variant: precision_at(curve) for variant, curve in curves.items()}
    both, gossip = ends["both"], ends["gossip"]
    claims = []
    for variant in (variant for variant in rivals if variant in curves):
        statement, end = f"Gossip with the cross-loss beats {rivals[variant]}.", ends[variant]
        if both is None or end is None:
            claims.append(report.claim(statement, None, ""))
        else:
            claims.append(report.claim(statement, both > end, f"{both:.3f} against {end:.3f}."))
    if data == "ml-1m":
        holds, evidence = (None, "") if gossip is None else (gossip < 0.2, f"It ends at {gossip:.3f}.")
        return [*claims, report.claim("Gossip alone is trapped near 0.18.", holds, evidence)]
    statement = "The cross-loss alone diverges at weight 2.3, and converges at 2.5."
    first, second = (_kept(curves[variant]) for variant in ("cross-loss-s1", "cross-loss-s2"))
    if first is None or second is None:
        return [*claims, report.claim(statement, None, "")]
    evidence = f"They end at {first:.0%} and {second:.0%} of their best precision."
    return [*claims, report.claim(statement, first < 0.5 and second > 0.9, evidence)]


def _kept(curve: Curve | None) -> float | None:
    precisions = [point.precision or 0 for point in curve or []]
    return precisions[-1] / max(precisions) if any(precisions) else None
