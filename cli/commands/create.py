from pathlib import Path
from typing import Annotated

import typer

from peermf.cli import options

app = typer.Typer()


@app.command()
def create(
    folder: Annotated[Path, typer.Argument(help="A new folder for the swarm's root key. Keep it private.")],
    catalogue: Annotated[Path, typer.Option(help="A table of the items, such as MovieLens' movies.csv.")],
    bootstrap: Annotated[
        list[str], typer.Option(help="HOST or HOST:PORT at which members will reach the bootstrap service.")
    ],
    name: Annotated[str | None, typer.Option(help="The swarm's name; by default the folder's.")] = None,
    loss: options.Loss = "wmf",
    rule: options.Rule = "pooled",
    rank: options.Rank = 20,
    epsilon: options.Epsilon = None,
    mask_noise: Annotated[float | None, typer.Option(help="A share's noise over its bound.")] = None,
    start_from: Annotated[
        Path | None,
        typer.Option(metavar="RATINGS", help="Begin from a model trained on these public ratings."),
    ] = None,
    interval: Annotated[float, typer.Option(help="Seconds from an exchange to an agent's next call.")] = 1.0,
    rest: Annotated[float, typer.Option(help="The longest pause between cycles, in seconds.")] = 21600.0,
) -> None:
    """Make a swarm: its root key, its signed description and the bootstrap service's invitation."""
    from peermf.data.catalogue_files import read_catalogue
    from peermf.node.creator import Creator
    from peermf.node.creator_folder import CreatorFolder
    from peermf.protocol.settings import ModelSettings

    noise = {} if mask_noise is None else {"mask_noise": mask_noise}
    settings = ModelSettings.model_validate(
        {"loss": loss, "rule": rule, "rank": rank, "epsilon": epsilon} | noise
    )
    home = CreatorFolder(folder)
    home.check_unused()
    items = read_catalogue(catalogue)
    creator = Creator.new(
        name or folder.resolve().name,
        catalogue=items.to_bytes(),
        items=len(items),
        settings=settings,
        bootstrap=bootstrap,
        interval=interval,
        rest=rest,
    )
    if start_from is not None:
        from peermf.data.datasets import read_interactions
        from peermf.lab.start import train_start

        creator.begin_from(train_start(read_interactions(start_from), items, settings))
    home.create(creator)
    typer.echo(f"Created {creator.swarm.description.name} with {len(items):,} items.")
    if rule == "direct":
        typer.echo("Under the direct rule every member can read every other member's history.")
    typer.echo(f"Keep {home.key_file} private and backed up. Next:")
    typer.echo(f"  peermf bootstrap {home.bootstrap_file}")
    typer.echo(f"  peermf invite {folder} NAME.invitation")
