import json
from functools import partial
from typing import Annotated

import typer

from peermf.cli import options

app = typer.Typer()

GLIMPSES = 40


@app.command()
def demo(
    agents: Annotated[int, typer.Option(min=12, max=128, help="Made-up users, each with a process.")] = 60,
    rounds: options.Rounds = 150,
    loss: options.Loss = "wmf",
    rule: options.Rule = "pooled",
    rank: options.Rank = 4,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Watch a real swarm on this machine learn made-up film tastes. Needs no download."""
    from peermf.cli.demo_view import live_view, show_portrait
    from peermf.cli.results import describe
    from peermf.lab.demo import Demo
    from peermf.protocol.settings import ModelSettings

    say = partial(typer.echo, err=True)
    settings = ModelSettings(loss=loss, rule=rule, rank=rank, initial_seed=seed)
    say(f"{agents} made-up people each like one genre. An agent holds only its own person's history.")
    show = Demo(agents, settings, seed)
    with live_view(rounds, show.levels) as on_glimpse:
        result = show.swarm.run(rounds, every=rounds / GLIMPSES, announce=say, on_glimpse=on_glimpse)
    portrait = show.conclude(result)
    if as_json:
        typer.echo(json.dumps(result.summary()))
    else:
        show_portrait(portrait)
        typer.echo(describe(result))
