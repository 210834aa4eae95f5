"""How `simulate` and `swarm` hand over a result."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peermf.protocol.errors import UserError

if TYPE_CHECKING:
    from peermf.lab.results import Result

Report = Annotated[Path | None, typer.Option(help="Write a self-contained HTML report to this file.")]
MinRatings = Annotated[int, typer.Option(min=1, help="Use only the users with at least this many ratings.")]


def check_outputs(*outputs: Path | None, inputs: tuple[Path | None, ...] = ()) -> None:
    """Before a long run, so that it is not lost to a mistyped path."""
    taken = {path.resolve() for path in inputs if path is not None}
    for path in filter(None, outputs):
        if path.is_dir():
            raise UserError(f"cannot write {path}: it is a folder")
        if not path.parent.is_dir():
            raise UserError(f"cannot write {path}: there is no folder {path.parent}")
        if path.resolve() in taken:
            raise UserError(f"cannot write {path}: this command also reads or writes that file")
        taken.add(path.resolve())


def deliver(
    result: "Result", *, as_json: bool, recommendations: Path | None = None, report: Path | None = None
) -> None:
    from peermf.lab.run_report import write_report

    if recommendations is not None:
        result.write_recommendations(recommendations)
    if report is not None:
        write_report(result, report)
    typer.echo(json.dumps(result.summary(), allow_nan=False) if as_json else describe(result))


def describe(result: "Result") -> str:
    name = f"{result.settings.rule} {result.settings.loss}"
    lines = [
        f"{len(result.rankings):,} agents, {result.split.items:,} items, {result.rounds:.0f} rounds: "
        f"{result.seconds:.1f} s, {result.bytes_per_agent / 1e6:,.2f} MB sent per agent"
    ]
    if isolated := result.details.get("agents_without_edges"):
        lines.append(f"{isolated:,} of them have no edge in the graph and learned from nobody.")
    if result.accuracy is not None:
        titles = "".join(f"{f'{measure}@{result.count}':>15}" for measure in result.accuracy._fields)
        lines.append(f"{'':<14}{titles}")
        for model, measured in {name: result.accuracy, **result.baselines}.items():
            lines.append(f"{model:<14}" + "".join(f"{value:>15.3f}" for value in measured))
    return "\n".join(lines)
