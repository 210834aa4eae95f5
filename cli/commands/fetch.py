"""`peermf fetch`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from peermf.cli.options import Json

app = typer.Typer()


@app.command()
def fetch(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="ml-100k, ml-1m, ml-10m, ml-20m, ml-25m, ml-latest-small or lastfm."
        ),
    ],
    to: Annotated[Path, typer.Option(help="The files go into a folder NAME in this folder.")] = Path(),
    mirror: Annotated[str | None, typer.Option(help="A site laid out like the makers' own.")] = None,
    as_json: Json = False,
) -> None:
    """Download a public data set from its makers, show its licence and check its contents."""
    from rich.console import Console
    from rich.progress import Progress

    from peermf.data import fetch as fetching

    data_set, folder = fetching.find(name), to / name.lower()
    terms = data_set.terms
    typer.echo(f"Licence: {terms.licence} The data set's README has the full terms.", err=as_json)
    typer.echo(f"Cite: {terms.citation}", err=as_json)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Downloading", total=None)
        downloaded = fetching.fetch(
            data_set,
            folder,
            mirror or fetching.MAKERS_SITE,
            lambda done, size: bar.update(task, completed=done, total=size),
        )
    files = {
        "ratings": str(folder / data_set.ratings_file),
        "catalogue": str(folder / data_set.catalogue_file),
    }
    if as_json:
        typer.echo(json.dumps({"name": name, "downloaded": downloaded, **files, **terms._asdict()}))
        return
    outcome = "Downloaded" if downloaded else "Already here"
    typer.echo(f"{outcome} and checked: {data_set.contents.ratings:,} ratings.")
    typer.echo("\n".join(f"{role}: {path}" for role, path in files.items()))
