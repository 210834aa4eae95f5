from typing import Annotated

import typer

from peermf.cli import options, results

app = typer.Typer()


@app.command()
def swarm(
    file: options.RatingsFile,
    agents: options.Agents = None,
    processes: Annotated[
        int | None, typer.Option(min=1, help="By default one per agent, if the machine can take it.")
    ] = None,
    loss: options.Loss = "wmf",
    rule: options.Rule = "pooled",
    rank: options.Rank = 20,
    epsilon: options.Epsilon = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="Exchanges per agent, on average.")] = None,
    seed: options.Seed = 0,
    holdout: options.Holdout = 0.2,
    min_ratings: results.MinRatings = 1,
    interval: Annotated[
        float | None,
        typer.Option(help="Seconds between an agent's exchanges. By default it follows the load."),
    ] = None,
    recommendations: options.Recommendations = None,
    report: results.Report = None,
    as_json: options.Json = False,
) -> None:
    """Run a bootstrap service and one networked agent per user of FILE, over loopback."""
    from peermf.cli.progress import round_progress
    from peermf.lab.datasets import read_split
    from peermf.lab.experiment import CURVE_POINTS, default_rounds
    from peermf.lab.swarm import LocalSwarm
    from peermf.protocol.settings import ModelSettings

    settings = ModelSettings(loss=loss, rule=rule, rank=rank, epsilon=epsilon, initial_seed=seed)
    results.check_outputs(recommendations, report, inputs=(file,))
    split = read_split(file, agents=agents, min_ratings=min_ratings, holdout=holdout, seed=seed)
    rounds = rounds or default_rounds(settings)
    with round_progress() as progress:
        result = LocalSwarm(split, settings, processes, interval).run(
            rounds,
            every=rounds / CURVE_POINTS if report else None,
            announce=progress.announce,
            on_round=progress.on_round,
        )
    result.details["seed"] = seed
    results.deliver(result, as_json=as_json, recommendations=recommendations, report=report)
