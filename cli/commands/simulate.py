"""`peermf simulate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from peermf.cli import options, results

app = typer.Typer()


def _in(panel: str, text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel=panel, **more)


SPLIT, NETWORK, DIRECT, OUTPUT = "Test set", "Network", "The direct rule", "Output"


@app.command()
def simulate(
    file: options.RatingsFile,
    agents: options.Agents = None,
    min_ratings: results.MinRatings = 1,
    loss: options.Loss = "wmf",
    rule: options.Rule = "pooled",
    rank: options.Rank = 20,
    rounds: Annotated[
        int | None,
        typer.Option(min=1, help="Exchanges per agent. Default: 150; 180 with epsilon; 400 with direct."),
    ] = None,
    seed: options.Seed = 0,
    epsilon: options.Epsilon = None,
    holdout: options.Holdout = 0.2,
    split: Annotated[Literal["random", "temporal"], _in(SPLIT, "Which ratings are held out.")] = "random",
    test: Annotated[Path | None, _in(SPLIT, "Test on this file and train on all of FILE.")] = None,
    validate: Annotated[
        bool, _in(SPLIT, "For tuning: score a tenth of the training set and leave the test set unused.")
    ] = False,
    top: Annotated[int, _in(SPLIT, "The N of precision, recall and NDCG at N.", min=1)] = 10,
    crash: Annotated[float, _in(NETWORK, "Chance per agent and round to crash for 20 rounds.")] = 0.0,
    drop: Annotated[float, _in(NETWORK, "Chance that a message is lost.")] = 0.0,
    density: Annotated[float | None, _in(NETWORK, "Use a random graph with this share of all edges.")] = None,
    edges: Annotated[Path | None, _in(NETWORK, "Use the graph in this file of user id pairs.")] = None,
    consensus: Annotated[float | None, _in(DIRECT, "1 averages factors; 0 is cross-loss only.")] = None,
    cross_loss: Annotated[float | None, _in(DIRECT, "The cross-loss's weight; 0 is gossip only.")] = None,
    partners: Annotated[int | None, _in(DIRECT, "Exchanges per local learning phase.")] = None,
    compression: Annotated[int | None, _in(DIRECT, "Share one item in this many.")] = None,
    shared_items: Annotated[
        Literal["random", "rated"] | None, _in(DIRECT, "Which items to share when compressing.")
    ] = None,
    step: Annotated[float | None, _in(DIRECT, "The local step at the start.")] = None,
    regulariser: Annotated[float | None, _in(DIRECT, "Weight decay per sample.")] = None,
    negatives: Annotated[int | None, _in(DIRECT, "Unrated items sampled per rated item.")] = None,
    confidence: Annotated[float | None, _in(DIRECT, "WMF's alpha.")] = None,
    settle_rounds: Annotated[int | None, _in(DIRECT, "When the step reaches its floor.")] = None,
    baseline: Annotated[
        list[str] | None, _in(OUTPUT, "Also score central or dmf. May be repeated.", metavar="NAME")
    ] = None,
    every: Annotated[int | None, _in(OUTPUT, "Measure every this many rounds.", min=1)] = None,
    curve: Annotated[Path | None, _in(OUTPUT, "Write the measures by round to this CSV file.")] = None,
    factors: Annotated[Path | None, _in(OUTPUT, "Write ids, P and the mean Q to this .npz file.")] = None,
    recommendations: options.Recommendations = None,
    report: results.Report = None,
    as_json: options.Json = False,
) -> None:
    """Run one agent per user of FILE, all in this process."""
    from peermf.cli.progress import round_progress
    from peermf.lab import api

    results.check_outputs(curve, factors, recommendations, report, inputs=(file, test, edges))
    direct = {
        "consensus": consensus,
        "cross_loss": cross_loss,
        "partners": partners,
        "compression": compression,
        "shared_items": shared_items,
        "step": step,
        "regulariser": regulariser,
        "negatives": negatives,
        "confidence": confidence,
        "settle_rounds": settle_rounds,
    }
    with round_progress() as progress:
        result = api.simulate(
            file,
            loss=loss,
            rule=rule,
            rank=rank,
            rounds=rounds,
            seed=seed,
            epsilon=epsilon,
            direct={name: value for name, value in direct.items() if value is not None},
            agents=agents,
            min_ratings=min_ratings,
            holdout=holdout,
            split=split,
            test=test,
            validate=validate,
            top=top,
            crash=crash,
            drop=drop,
            density=density,
            edges=edges,
            baselines=baseline or (),
            every=every or ("auto" if curve or report else None),
            on_round=progress.on_round,
        )
    if curve is not None:
        result.write_curve(curve)
    if factors is not None:
        result.write_factors(factors)
    results.deliver(result, as_json=as_json, recommendations=recommendations, report=report)
