"""`peermf bench`."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from peermf.cli import options
from peermf.protocol.errors import UserError

app = typer.Typer()


@app.command()
def bench(
    data: Annotated[
        Path | None,
        typer.Option(help="A folder with ml-100k and ml-1m, as fetch leaves them. Default: generated data."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART",
            help="Run only this part; may be repeated: training, ml-1m, exchange, memory, serving, personal, "
            "lab, files, users, items, large, refusals.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the generated data and the splits.")] = 0,
    quick: Annotated[bool, typer.Option("--quick", help="Tiny inputs, only to see that it runs.")] = False,
    as_json: options.Json = False,
) -> None:
    """Time every feature against a yardstick from the same run, and measure how cost grows."""
    if sys.platform != "linux":
        raise UserError("the benchmark reads memory as Linux reports it, so it needs Linux")
    from peermf.lab.bench.run import run_bench

    summary = run_bench(only or (), data, seed, quick, partial(typer.echo, err=as_json))
    if as_json:
        typer.echo(json.dumps(summary))
