"""Taking your data out, erasing it and moving it."""

from pathlib import Path
from typing import Annotated

import typer

from peermf.cli.options import Json
from peermf.cli.personal import State, ask, counted, folder_at, show
from peermf.protocol.errors import UserError

app = typer.Typer()


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new CSV file.")],
    state: State = None,
    as_json: Json = False,
) -> None:
    """Write your history to a CSV file that `peermf import` reads back."""
    from peermf.node.files import check_new, write_private

    check_new(file)
    write_private(file, ask(state, "export")["csv"].encode())
    show({"file": str(file)}, as_json, lambda _: [f"Wrote your history to {file}."])


@app.command()
def delete(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Erase your whole history. You stay a member."""
    if not (yes or typer.confirm("Erase your whole history? This cannot be undone.", err=True)):
        raise UserError("nothing was erased")
    show(
        ask(state, "delete", confirm=True),
        as_json,
        lambda gone: [
            f"Erased {counted(gone['items'], 'item')} and {counted(gone['unmatched'], 'unmatched row')}."
        ],
    )


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file.")],
    state: State = None,
    as_json: Json = False,
) -> None:
    """Write your identity, history and model to one file."""
    from peermf.agent.store.backup import back_up

    back_up(folder_at(state), file)
    show(
        {"file": str(file)},
        as_json,
        lambda _: [f"Wrote {file}. It holds your key and history: keep it private."],
    )


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `peermf backup`.")],
    state: State = None,
    as_json: Json = False,
) -> None:
    """Set this machine up from a backup."""
    from peermf.agent.store import backup

    folder = folder_at(state)
    swarm = backup.restore(folder, file).swarm.description.name
    show(
        {"state": str(folder.path), "swarm": swarm},
        as_json,
        lambda _: [
            f"Restored your membership of {swarm}. Start it with `peermf agent`, on one machine only."
        ],
    )
