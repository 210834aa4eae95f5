"""The commands by which a creator admits, lists and revokes members, and publishes changes."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peermf.cli import options

if TYPE_CHECKING:
    from peermf.node.creator import Creator

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(help="The folder that `peermf create` made.")]
Via = Annotated[
    list[str] | None, typer.Option(help="HOST:PORT of a member to tell, beside the bootstrap service.")
]


@app.command()
def invite(
    folder: Folder,
    files: Annotated[list[Path], typer.Argument(help="A new file for each member, such as ana.invitation.")],
    public_key: Annotated[
        str | None, typer.Option(help="Admit the key that the joiner made with `peermf keygen`.")
    ] = None,
    bootstrap: Annotated[bool, typer.Option("--bootstrap", help="Admit a bootstrap service.")] = False,
) -> None:
    """Admit members. Each invitation holds one member's key: send it to that person alone."""
    from peermf.node.creator_folder import CreatorFolder
    from peermf.node.own_key import parse_public_key

    key = None if public_key is None else parse_public_key(public_key)
    admitted = CreatorFolder(folder).invite(files, service=bootstrap, public_key=key)
    for file, peer in zip(files, admitted, strict=True):
        typer.echo(f"{file}: {'a bootstrap service' if bootstrap else f'member {peer.number}'}, id {peer.id}")


@app.command()
def members(folder: Folder, as_json: options.Json = False) -> None:
    """List everyone whom the creator has invited."""
    from peermf.node.creator_folder import CreatorFolder

    creator = CreatorFolder(folder).read()
    revoked = creator.swarm.description.revoked
    if as_json:
        rows = [entry._asdict() | {"revoked": entry.id in revoked} for entry in creator.admitted]
        typer.echo(json.dumps({"version": creator.swarm.description.version, "members": rows}))
        return
    for entry in creator.admitted:
        note = " (revoked)" if entry.id in revoked else ""
        typer.echo(f"{entry.number or 'service':>7}  {entry.id}  {entry.name}{note}")


@app.command()
def revoke(
    folder: Folder,
    who: Annotated[list[str], typer.Argument(help="Names, ids or numbers, as `peermf members` lists them.")],
    via: Via = None,
) -> None:
    """Shut members out. The revocation spreads by gossip."""
    from peermf.node.creator_folder import CreatorFolder

    def change(creator: "Creator") -> None:
        for member in who:
            creator.revoke(creator.find(member).id)

    reached = CreatorFolder(folder).publish(change, via or ())
    typer.echo(f"Revoked {', '.join(who)}. It spreads from {', '.join(reached)}.")


@app.command()
def publish(
    folder: Folder,
    catalogue: Annotated[
        Path | None, typer.Option(help="A table of items to add. Present items keep their place.")
    ] = None,
    bootstrap: Annotated[list[str] | None, typer.Option(help="Replace the bootstrap addresses.")] = None,
    interval: Annotated[float | None, typer.Option(help="Change the seconds between exchanges.")] = None,
    via: Via = None,
) -> None:
    """Sign and spread a longer catalogue or new addresses. With no option, spread the latest again."""
    from peermf.data.catalogue import Catalogue
    from peermf.data.catalogue_files import read_catalogue
    from peermf.node.creator_folder import CreatorFolder

    def change(creator: "Creator") -> None:
        if catalogue is not None:
            longer = Catalogue.from_bytes(creator.swarm.catalogue).extended(read_catalogue(catalogue))
            creator.publish(longer.to_bytes(), len(longer))
        if bootstrap:
            creator.amend(bootstrap=bootstrap)
        if interval is not None:
            creator.amend(interval=interval)

    home = CreatorFolder(folder)
    reached = home.publish(change, via or ())
    description = home.read().swarm.description
    typer.echo(
        f"Version {description.version}, with {description.items:,} items, spreads from {', '.join(reached)}."
    )


@app.command()
def keygen(key: Annotated[Path, typer.Argument(help="A new file for the private key.")]) -> None:
    """Make your own key, and print the public half for the creator's `invite --public-key`."""
    from peermf.node.own_key import make_key

    typer.echo(make_key(key))


@app.command()
def accept(
    invitation: Annotated[Path, typer.Argument(help="The invitation made for your public key.")],
    key: Annotated[Path, typer.Argument(help="The file that `peermf keygen` made.")],
) -> None:
    """Complete an invitation with your own key."""
    from peermf.node import own_key

    own_key.accept(invitation, key)
    typer.echo(f"{invitation} now holds your key. Next: peermf agent {invitation}")
