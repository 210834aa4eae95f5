"""`peermf reproduce`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from peermf.cli import options, results

app = typer.Typer()


@app.command()
def reproduce(
    data: Annotated[
        Path, typer.Option(help="The folder that holds ml-100k, ml-1m and lastfm, as fetch leaves them.")
    ] = Path(),
    fetch: Annotated[bool, typer.Option("--fetch", help="First download the missing data sets.")] = False,
    mirror: Annotated[
        str | None, typer.Option(help="With --fetch: a site laid out like the makers'.")
    ] = None,
    report: Annotated[Path, typer.Option(help="The HTML file to write.")] = Path("reproduction.html"),
    cells: Annotated[
        Path | None, typer.Option(help="Where finished runs are kept. Default: beside the report.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Few users and rounds: minutes, not hours.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Run only such cells, as in 'table1/ml-100k/*'."),
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Do not run such cells, as in '*ml-1m*'.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run the two papers' experiments again and write one report. Run it again to resume."""
    from peermf.cli.progress import round_progress
    from peermf.lab.reproduce import document
    from peermf.lab.reproduce.study import Study

    results.check_outputs(report)
    with round_progress() as progress:
        folder = cells or report.with_name(f"{report.stem}-cells")
        study = Study(data, folder, quick, only or ("*",), skip or (), progress.announce, progress.on_round)
        if fetch:
            study.fetch_missing(mirror)
        document.reproduce(study, report)
    missing = document.not_run(study)
    if as_json:
        typer.echo(json.dumps({"report": str(report), "cells": study.outcomes}))
    else:
        typer.echo(
            f"Wrote {report}: {len(study.outcomes) - len(missing)} cells done, {len(missing)} not run."
        )
