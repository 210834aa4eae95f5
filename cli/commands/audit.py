import json
from typing import Annotated

import typer

from peermf.cli import options, results

app = typer.Typer()


@app.command()
def audit(
    file: options.RatingsFile,
    case: Annotated[
        list[int] | None,
        typer.Option(
            help="Run only this case; may be repeated. 1 a curious neighbour, 2 one who stays, "
            "3 members who compare notes, 4 one who probes or lies, 5 sums before and after a change, "
            "6 ten items known."
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="REMEDY",
            help="Turn a remedy off; may be repeated: masks, growing-masks, lasting-noise, spacing, "
            "own-picks, bounds, no-hand-over.",
        ),
    ] = None,
    beyond: Annotated[
        bool, typer.Option("--beyond", help="Also run observers who are stronger than the bounds assume.")
    ] = False,
    agents: options.Agents = None,
    loss: options.Loss = "wmf",
    rule: options.Rule = "pooled",
    rank: options.Rank = 20,
    mask_noise: Annotated[float | None, typer.Option(help="Audit a swarm created with this noise.")] = None,
    rounds: options.Rounds = 200,
    cycles: Annotated[
        int | None,
        typer.Option(min=1, help="How long the neighbour of case 2 stays; by default as many as --rounds."),
    ] = None,
    seed: options.Seed = 0,
    holdout: options.Holdout = 0.2,
    min_ratings: results.MinRatings = 1,
    processes: Annotated[int | None, typer.Option(min=1, help="By default one per core, up to four.")] = None,
    report: results.Report = None,
    as_json: options.Json = False,
) -> None:
    """Measure what members of a simulated swarm can learn of each other's histories."""
    from peermf.lab.audit.plan import Plan
    from peermf.lab.audit.report import describe, write_report
    from peermf.lab.audit.run import run_audit
    from peermf.lab.datasets import read_split
    from peermf.protocol.settings import ModelSettings

    chosen = {"loss": loss, "rule": rule, "rank": rank, "initial_seed": seed, "mask_noise": mask_noise}
    settings = ModelSettings.model_validate(
        {name: value for name, value in chosen.items() if value is not None}
    )
    results.check_outputs(report, inputs=(file,))
    split = read_split(file, agents=agents, min_ratings=min_ratings, holdout=holdout, seed=seed)
    plan = Plan(
        split.histories, split.items, settings, seed, rounds, cycles or rounds, frozenset(without or ())
    )
    result = run_audit(
        plan, case or (), beyond=beyond, processes=processes, announce=lambda text: typer.echo(text, err=True)
    )
    if report is not None:
        write_report(result, report)
    typer.echo(json.dumps(result.summary(), allow_nan=False) if as_json else describe(result))
