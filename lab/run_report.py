"""The report on one run of `simulate` or `swarm`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from peermf.lab import report
from peermf.lab.report import Html, Line
from peermf.lab.results import Point, Result

TITLES = {
    "precision": "Precision@{count}",
    "recall": "Recall@{count}",
    "ndcg": "NDCG@{count}",
    "loss": "Training loss",
    "q_norm": "Q-norm",
    "bytes_per_agent": "Bytes sent per agent",
}


def curve_plot(
    measure: str,
    curves: Mapping[str, Sequence[Point]],
    title: str,
    levels: Mapping[str, float] | None = None,
    marks: Sequence[Line] = (),
) -> Html:
    lines = []
    for label, curve in curves.items():
        known = [point for point in curve if getattr(point, measure) is not None]
        x, y = [point.round for point in known], [getattr(point, measure) for point in known]
        lines.append(Line(label, x, y, "-" if len(known) > 1 else "o"))
    return report.plot(title, "round", [*lines, *marks], levels=levels, log_y=measure == "q_norm")


def write_report(result: Result, path: Path, title: str = "peermf run") -> None:
    name = f"{result.settings.rule} {result.settings.loss.upper()}"
    titles = {measure: text.format(count=result.count) for measure, text in TITLES.items()}
    parts = []
    if result.accuracy is not None:
        models = {name: result.accuracy, **result.baselines}
        header = ["Model", *(titles[measure] for measure in result.accuracy._fields)]
        parts += [
            report.heading("Accuracy"),
            report.paragraph("Each agent ranks with its own vector and its own item factors."),
            report.table(header, [(model, *measured) for model, measured in models.items()]),
        ]
    plots = []
    for measure, text in titles.items():
        if any(getattr(point, measure) is not None for point in result.curve):
            levels = {
                model: getattr(measured, measure)
                for model, measured in result.baselines.items()
                if measure in measured._fields
            }
            plots.append(curve_plot(measure, {name: result.curve}, text, levels))
    if plots:
        parts += [report.heading("By round"), report.side_by_side(plots)]
    facts = {
        key.replace("_", " "): f"{value:,g}" if isinstance(value, float) else value
        for key, value in result.summary().items()
        if "_at_" not in key and not isinstance(value, dict | list)
    }
    facts |= {"training interactions": len(result.split.train), "test interactions": len(result.split.test)}
    if result.settings.rule == "direct":
        changed = result.settings.direct.model_dump(exclude_defaults=True)
        facts |= {key.replace("_", " "): str(value) for key, value in changed.items()}
    parts += [report.heading("The run"), report.table(["Field", "Value"], facts.items())]
    report.write_page(path, title, parts)
