"""Matrix completion on a grid of blocks: in one command, or as one agent for each owner."""

import json
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from peermf.cli import network_options as network
from peermf.cli import options
from peermf.cli.results import check_outputs
from peermf.protocol.errors import UserError

if TYPE_CHECKING:
    from peermf.protocol.grid import GridSettings

app = typer.Typer()

Blocks = Annotated[str, typer.Option(metavar="PxQ", help="Rows of users by columns of items, such as 5x5.")]
Method = Annotated[
    Literal["sums", "published"],
    typer.Option(help="sums is as accurate as a central fit; published is the poster's SGD."),
]
Sweeps = Annotated[int | None, typer.Option(help="Stop after this many sweeps, settled or not.")]
Rho = Annotated[float | None, typer.Option(help="published: the weight of agreement.")]
Regularisation = Annotated[float | None, typer.Option(help="published: lambda.")]
Step = Annotated[float | None, typer.Option(help="published: the first step size.")]
Predict = Annotated[Path | None, typer.Option(metavar="PAIRS", help="A CSV file of user,item to predict.")]
Predictions = Annotated[Path | None, typer.Option(metavar="OUT", help="Write user,item,prediction here.")]
Factors = Annotated[Path | None, typer.Option(help="Write U, W and the biases to this .npz file.")]


@app.command()
def grid(
    file: options.RatingsFile,
    blocks: Blocks = "2x2",
    rank: options.Rank = 10,
    method: Method = "sums",
    networked: Annotated[
        bool, typer.Option("--network", help="Run each block as a process, over TLS on loopback.")
    ] = False,
    predict: Predict = None,
    predictions: Predictions = None,
    factors: Factors = None,
    holdout: options.Holdout = 0.2,
    seed: Annotated[int, typer.Option(min=0, max=2**63, help="Fixes the split and the first factors.")] = 0,
    compare: Annotated[bool, typer.Option("--compare", help="Also fit central ALS with biases.")] = False,
    sweeps: Sweeps = None,
    rho: Rho = None,
    regularisation: Regularisation = None,
    step: Step = None,
    as_json: options.Json = False,
) -> None:
    """Predict ratings with one agent for each block of the matrix."""
    settings = _settings(
        blocks, rank=rank, method=method, sweeps=sweeps, rho=rho, regularisation=regularisation, step=step
    )
    check_outputs(predictions, factors, inputs=(file, predict))
    from peermf.grid.files import Outputs, read_ratings

    outputs, data = Outputs(predict, predictions, factors), read_ratings(file)
    from peermf.lab.grid_studies import experiment

    completion, summary = experiment(data, settings, holdout, seed, networked=networked, compare=compare)
    outputs.write(completion)
    _show(summary, as_json)


@app.command("grid-create")
def grid_create(
    folder: Annotated[Path, typer.Argument(help="Gets a subfolder for each block, and one for the service.")],
    bootstrap: Annotated[list[str], typer.Option(help="HOST or HOST:PORT of the bootstrap service.")],
    blocks: Blocks = "2x2",
    rank: options.Rank = 10,
    method: Method = "sums",
    ratings: Annotated[
        Path | None, typer.Option(help="Also cut this file into a file for each block.")
    ] = None,
    generate: Annotated[
        bool, typer.Option("--generate", help="Cut generated ratings if --ratings is empty or not given.")
    ] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="Do nothing if FOLDER already holds this grid.")
    ] = False,
    sweeps: Sweeps = None,
    rho: Rho = None,
    regularisation: Regularisation = None,
    step: Step = None,
) -> None:
    """Make the invitations for a grid whose blocks run apart."""
    from peermf.grid import plan
    from peermf.grid.files import cut, ratings_to_cut

    settings = _settings(
        blocks, rank=rank, method=method, sweeps=sweeps, rho=rho, regularisation=regularisation, step=step
    )
    if not (keep and plan.is_laid_out(folder, settings)):
        data = ratings_to_cut(ratings, generate)
        plan.lay_out(folder, settings, bootstrap, {} if data is None else cut(data, settings))
    typer.echo(
        f"Give each subfolder of {folder} to its owner, then start:\n"
        "  peermf bootstrap bootstrap/invitation\n"
        "  peermf grid-block block-ROW-COLUMN/invitation RATINGS"
    )


@app.command("grid-block")
def grid_block(
    invitation: Annotated[Path, typer.Argument(help="This block's invitation, made by `grid-create`.")],
    file: Annotated[
        Path, typer.Argument(help="This block's own ratings; a file of no bytes if it has none.")
    ],
    state: Annotated[
        Path | None,
        typer.Option(envvar="PEERMF_STATE", help="The folder to resume from. By default, the invitation's."),
    ] = None,
    predict: Predict = None,
    predictions: Predictions = None,
    factors: Factors = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=2**63, help="Fixes the first factors, which are best kept secret."),
    ] = None,
    linger: Annotated[
        int, typer.Option(min=0, help="Seconds to go on serving neighbours that have not finished.")
    ] = 600,
    host: network.Host = "0.0.0.0",
    port: network.Port = None,
    advertise: network.Advertise = None,
    join: network.Join = None,
    health_port: network.HealthPort = None,
    health_host: network.HealthHost = "127.0.0.1",
    log_format: network.LogFormat = "auto",
    log_level: network.LogLevel = "info",
    config: network.Config = None,
    as_json: options.Json = False,
) -> None:
    """Run one block's agent until the grid has settled. Started again, it resumes."""
    check_outputs(predictions, factors, inputs=(invitation, file, predict))
    from peermf.grid.agent import BlockAgent, serve
    from peermf.grid.block import Block
    from peermf.grid.files import Outputs, read_block
    from peermf.node import logs, service
    from peermf.node.invitation import Invitation
    from peermf.node.settings import NetworkSettings

    settings = NetworkSettings(
        host=host,
        port=port,
        advertise=advertise,
        join=tuple(join or ()),
        health_port=health_port,
        health_host=health_host,
    )
    outputs, started = Outputs(predict, predictions, factors), time.monotonic()
    agent = BlockAgent(
        Invitation.read(invitation), settings, read_block(file), state or invitation.parent, seed
    )

    def deliver(block: Block) -> None:
        outputs.write(block.completion())
        _show(block.summary() | {"seconds": round(time.monotonic() - started, 2)}, as_json)

    logs.configure(log_format, log_level)
    service.run(serve(agent, deliver, linger))


def _settings(blocks: str, **fields: object) -> "GridSettings":
    from peermf.protocol.grid import MAX_GRID_SIDE, GridSettings

    shape = re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", blocks)
    if shape is None or not all(1 <= int(side) <= MAX_GRID_SIDE for side in shape.groups()):
        raise UserError(f"--blocks takes PxQ, each from 1 to {MAX_GRID_SIDE}, such as 3x4; not {blocks!r}")
    return GridSettings.model_validate({"rows": int(shape[1]), "columns": int(shape[2]), **fields})


def _show(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return typer.echo(json.dumps(summary, allow_nan=False))
    for name, value in summary.items():
        if value is not None:
            typer.echo(f"{name.replace('_', ' '):<20}{f'{value:.4g}' if isinstance(value, float) else value}")
