"""`peermf faults`."""

import json
from fnmatch import fnmatch
from typing import Annotated

import typer

from peermf.cli import options
from peermf.protocol.errors import UserError

app = typer.Typer()


@app.command()
def faults(
    file: options.RatingsFile,
    only: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Play only such faults, as in 'crash*'.")
    ] = None,
    agents: options.Agents = None,
    loss: options.Loss = "wmf",
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Play crashes, splits and bad members in the simulator, and compare precision with a clean run."""
    from peermf.lab.datasets import read_split
    from peermf.lab.faults.scenarios import SCENARIOS, Trial
    from peermf.protocol.settings import ModelSettings

    names = [name for name in SCENARIOS if any(fnmatch(name, pattern) for pattern in only or ["*"])]
    if not names:
        raise UserError(f"--only matches none of the faults: {', '.join(SCENARIOS)}")
    trial = Trial(
        read_split(file, agents=agents, seed=seed), ModelSettings(loss=loss, initial_seed=seed), seed
    )
    results = {}
    for name in names:
        results[name] = SCENARIOS[name](trial)
        measures = ", ".join(f"{measure} {value:.3g}" for measure, value in results[name].items())
        typer.echo(f"{name:<24}{measures}", err=as_json)
    if as_json:
        typer.echo(json.dumps(results))
