import json
from functools import partial
from typing import Annotated

import typer

from peermf.cli import options
from peermf.protocol.errors import UserError

app = typer.Typer()


@app.command()
def soak(
    minutes: Annotated[float, typer.Option(min=0, max=100_000, help="How long to run.")] = 20,
    agents: Annotated[int, typer.Option(min=2, max=128, help="Daemons, of which a third is spared.")] = 24,
    kill_every: Annotated[float, typer.Option(min=0, max=3600, help="Mean seconds between kills.")] = 5,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Kill real daemons at random while rating, and check that nothing leaks and no rating is lost."""
    from peermf.lab.soak import run

    outcome = run.soak(agents, 60 * minutes, kill_every, seed, partial(typer.echo, err=True))
    figures = outcome._asdict()
    for quarter in ("second_quarter", "last_quarter"):
        for name, values in zip(run.Usage._fields, zip(*figures.pop(quarter), strict=True), strict=True):
            figures[f"{name}_{quarter}"] = values
    lines = (f"{name.replace('_', ' '):<28}{value}" for name, value in figures.items())
    typer.echo(json.dumps(figures) if as_json else "\n".join(lines))
    if outcome.failures:
        raise UserError(f"the soak failed: {', '.join(outcome.failures)}")
